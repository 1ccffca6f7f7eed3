"""While traffic shifts, the old side cannot scale in but can scale out, and it ends with its own minimum."""

import pytest

from tests.support.delivery import once, watching
from tests.support.meanwhile import named
from tests.support.shop import codes, succeeded
from tests.support.subjects import stopping_at
from tests.support.twins import PLAIN, Shifted
from tests.sweep.interference.outside_changes import make_change

QUICK = {"percentages": [5, 25], "pause": "3m", "compareErrors": False}


@pytest.mark.parametrize("name", ["numbered-ecs", "numbered-ec2"])
@pytest.mark.parametrize(("way", "expected"), [("out", 4), ("in", 2)])
def test_a_policy_grows_the_old_side_of_a_numbered_cluster_and_cannot_shrink_it(inline, name, way, expected):
    subject = Shifted(inline, name, size=(1, 2, 4))
    old, seen = subject.service.first_group, []

    def before_step(runtime, step):
        load_changes(runtime, step)
        if watching("25%")(step):
            seen.append(sum(each.serving and each.group == old for each in subject.site.look().members))

    load_changes = once(watching("5%"), lambda: make_change(inline.cloud, f"scale_{way}_alarm", old))
    succeeded(subject.shift("1.1", before_step, shift=QUICK | {"targetGroups": subject.sides.names}))

    assert seen[0] == expected
    assert (subject.sizes(), subject.serving()) == ([f"1/{expected}/4"], ["1.1"])
    assert round(subject.requests().dropped) == 0


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("preempted", [False, True])
def test_a_run_that_stops_just_before_it_raises_the_minimum_again_leaves_none_raised(inline, name, preempted):
    subject = Shifted(inline, name, size=(1, 2, 4))
    load_rises = once(watching("5%"), lambda: subject.site.set_desired(subject.name, 3))
    stop = stopping_at(
        lambda step: '"pinned":3' in "".join(getattr(each, "record", "") for each in inline.steps[-1:]),
        preempt=preempted,
    )

    result = subject.shift("1.1", lambda *both: (load_rises(*both), stop(*both)), shift=QUICK)
    assert codes(result.errors) == ["PREEMPTED" if preempted else "CANCELLED"]
    if preempted:
        succeeded(subject.rollback())

    assert (subject.sizes(), subject.serving()) == (["1/3/4"], ["1.0"])


def test_a_shift_does_not_take_a_stopped_runs_extra_instances_for_the_groups_own(inline):
    subject = Shifted(inline, "plain-ec2", size=(1, 2, 3))
    stopped = subject.deploy("1.1", stopping_at(named("TerminateSurplus")))
    assert codes(stopped.errors) == ["PREEMPTED"] and subject.sizes() == ["2/4/4"]

    succeeded(subject.shift("1.2", shift=QUICK))

    subject.ends_with("1.2")
