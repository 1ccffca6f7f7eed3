"""A version keeps where it came from, and an older build does not replace a newer one."""

import pytest

from tests.support.shop import codes, succeeded
from tests.support.subjects import Subject

SOURCE = {"build": 102, "commit": "9fceb02d0ae598e95dc970b74767f19372d61af8", "link": "https://ci.example.com/runs/7"}


@pytest.mark.parametrize("name", ["plain-ec2", "numbered-ecs"])
def test_an_older_build_is_refused_until_the_newer_one_is_rolled_back(inline, name):
    subject = Subject(inline, name).ship("1.2", **SOURCE)

    late = subject.deploy("1.1", build=101)

    assert (codes(late.errors), late.changes, subject.serving()) == (["STALE_BUILD"], [], ["1.2"])
    assert SOURCE.items() <= subject.versions()[0].items()
    assert codes(subject.rollback().errors) == ["ALREADY_ROLLED_BACK"]
    succeeded(subject.rollback(further=True))
    assert subject.ship("1.1", build=101).serving() == ["1.1"]


def test_a_change_with_no_number_keeps_the_guard_and_force_starts_the_numbers_again(inline):
    subject = Subject(inline, "plain-ecs").ship("1.2", build=102)
    succeeded(subject.run("deployService", setEnv={"MORE": "1"}))

    assert codes(subject.deploy("1.1", build=101).errors) == ["STALE_BUILD"]

    subject.ship("1.1", build=1, flags={"force": True}).ship("1.3", build=2)
    assert subject.versions()[0]["images"][0]["image"].endswith(":1.3")


def test_a_build_that_changes_nothing_still_outdates_the_one_before_it(inline):
    subject = Subject(inline, "plain-ec2").ship("1.1", build=100)
    assert succeeded(subject.deploy("1.1", build=102)).changes == []

    assert (codes(subject.deploy("1.2", build=101).errors), subject.serving()) == (["STALE_BUILD"], ["1.1"])


@pytest.mark.parametrize(
    "field",
    [
        {"link": "javascript:alert(1)"},
        {"link": "https://me:hunter2@ci.example.com/"},
        {"link": "https://ci.example.com/a b"},
        {"commit": "<b>"},
        {"build": -1},
        {"build": "1.5"},
        {"build": True},
    ],
    ids=str,
)
def test_what_is_no_build_commit_or_link_is_refused(inline, field):
    result = inline.run("deployService", {"account": "local", "service": "shop-main", "image": "shop-1.1"} | field)

    assert ([each.field for each in result.errors], result.changes) == (list(field), [])
