"""`deploy || rollback` takes nothing back when the deploy was refused before it read the service."""

import pytest

from tests.support.cli import eventually
from tests.support.policy import decide, freeze, governed, pending
from tests.support.runs import start, wait
from tests.support.shop import codes, succeeded
from tests.support.subjects import Subject


@pytest.fixture
def subject(local_stack):
    subject = Subject(local_stack, "plain-ecs")
    eventually(subject.serving)
    return subject.ship("1.1")


def test_a_freeze_holds_back_only_the_rollback_of_whoever_was_refused(subject):
    freeze(subject.stack)
    assert codes(subject.deploy("1.2", flags={"actor": "ci"}).errors) == ["FROZEN"]

    for flags in ({"actor": "ci"}, {"actor": "ci", "plan": True}):
        [error] = subject.rollback(flags=flags).errors
        assert (error.code, subject.serving()) == ("ALREADY_ROLLED_BACK", ["1.1"])
        assert "--further" in error.message

    succeeded(subject.rollback(flags={"actor": "on-call"}))
    assert subject.serving() == ["1.0"]


def test_further_goes_back_after_a_mistyped_key(subject):
    assert codes(subject.deploy("1.2", stratgy="redblack").errors) == ["INVALID_INPUT"]
    assert (codes(subject.rollback().errors), subject.serving()) == (["ALREADY_ROLLED_BACK"], ["1.1"])

    succeeded(subject.rollback(further=True))
    assert subject.serving() == ["1.0"]


@pytest.mark.parametrize(
    ("refused_in", "rolled_back_in", "serving"),
    [("other", "shop", "1.0"), ("shop", "shop", "1.1"), ("shop", None, "1.1"), (None, "shop", "1.1")],
)
def test_a_namesake_in_another_ecs_cluster_is_another_service(subject, refused_in, rolled_back_in, serving):
    def naming(ecs_cluster):
        return {"ecsCluster": ecs_cluster} if ecs_cluster else {}

    assert codes(subject.deploy("1.2", stratgy="redblack", **naming(refused_in)).errors) == ["INVALID_INPUT"]

    subject.rollback(**naming(rolled_back_in))

    assert subject.serving() == [serving]


def test_a_later_deploy_can_be_rolled_back(subject):
    assert codes(subject.deploy("1.2", stratgy="redblack").errors) == ["INVALID_INPUT"]

    succeeded(subject.ship("1.2").rollback())

    assert subject.serving() == ["1.1"]


def test_a_denied_deploy_counts_too(idle_stack):
    stack, subject = idle_stack, Subject(idle_stack, "numbered-ec2")
    with stack._worker(governed()):
        eventually(subject.serving)
        subject.ship("1.1")
    with stack._worker(governed(approvers=["ana"])):
        id = start(stack, "deployService", subject.stage(image=subject.site.publish("1.2")))
        decide(stack, pending(stack, id), approved=False)
        assert codes(wait(stack, id).errors) == ["APPROVAL_DENIED"]

        for rollback in (subject.rollback, subject.rollback_cluster):
            assert (codes(rollback().errors), subject.serving()) == (["ALREADY_ROLLED_BACK"], ["1.1"])
