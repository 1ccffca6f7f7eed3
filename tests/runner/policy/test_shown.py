"""What was shown is what runs."""

from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from cloud_ops.core.shown import Shown
from tests.support import pipelines
from tests.support.cli import cloudops, eventually
from tests.support.policy import decide, governed, pending
from tests.support.runs import start, wait
from tests.support.services import EAST
from tests.support.shop import codes, succeeded
from tests.support.subjects import Subject

GLASS = {"flags": {"break_glass": "meanwhile"}}


@pytest.fixture
def guarded(idle_stack):
    with idle_stack._worker(governed(approvers=["ana"])):
        yield idle_stack


def serving(stack, name):
    subject = Subject(stack, name)
    eventually(subject.serving)
    return subject


def ask(subject, operation_type, **fields):
    """Returns what approves the run and gives its result."""
    stack = subject.stack
    approval = pending(stack, id := start(stack, operation_type, subject.stage(**fields)))
    return lambda: decide(stack, approval) and wait(stack, id)


def assert_refused(result, words):
    assert (codes(result.errors), result.changes, result.rolled_back) == (["PLAN_CHANGED"], [], [])
    assert words in result.errors[0].message


@pytest.mark.parametrize("operation_type", ["scaleService", "resizeServerGroup"])
def test_an_approval_of_a_small_cut_does_not_make_a_large_one(guarded, operation_type):
    subject = serving(guarded, "plain-ec2")
    group = {"region": EAST, "serverGroupName": subject.name, "capacity": {"desired": 1}}
    approve = ask(subject, operation_type, **{"desired": 1} if operation_type == "scaleService" else group)
    succeeded(subject.run("scaleService", desired=6))

    assert_refused(approve(), "take 5 out of service in us-east-1, not 1")
    assert subject.sizes() == ["1/6/6"]


@pytest.mark.parametrize("in_order", [True, False])
def test_an_earlier_request_does_not_replace_a_later_one(guarded, in_order):
    subject = serving(guarded, "plain-ecs")
    first, second = (ask(subject, "deployService", image=subject.site.publish(each)) for each in ("1.1", "1.2"))
    if in_order:
        succeeded(first())
    succeeded(second())
    if not in_order:
        assert_refused(first(), "since this was asked for")
        assert codes(subject.rollback().errors) == ["ALREADY_ROLLED_BACK"]
    assert subject.serving() == ["1.2"]


def test_an_approval_holds_for_the_digest_that_the_tag_stood_for(guarded):
    subject = serving(guarded, "latest-ecs")
    approve = ask(subject, "deployService", image=subject.site.publish("1.1"))
    subject.site.publish("1.2")

    assert_refused(approve(), "would now get")
    assert subject.serving() == ["1.0"]


def test_an_approval_holds_for_the_settings_too(guarded):
    subject = serving(guarded, "plain-ecs")
    approve = ask(subject, "deployService", image=subject.site.publish("1.1"))
    subject.another_tool_puts("1.0", "c5.large")

    assert codes(approve().errors) == ["PLAN_CHANGED"]
    eventually(lambda: subject.serving() == ["1.0 with c5.large"])


def test_growth_meanwhile_does_not_stop_an_approved_deploy(guarded):
    subject = serving(guarded, "numbered-ec2")
    approve = ask(subject, "deployService", image="shop-1.1")
    succeeded(subject.run("scaleService", desired=3))

    succeeded(approve())
    assert (subject.serving(), subject.sizes()) == (["1.1"], ["1/3/3"])


@pytest.mark.parametrize("meanwhile", [True, False])
def test_a_plan_that_was_confirmed_at_a_terminal_binds_its_run(local_stack, meanwhile):
    subject = serving(local_stack, "plain-ec2")

    def agree(_):
        if meanwhile:
            subject.site.set_desired(subject.name, 3)
        return True

    with patch("orchestrator.cli.submitting.on_terminal"), patch("orchestrator.cli.submitting.agrees", agree):
        ran = cloudops("scale", subject.name, 1, "--json", env=local_stack.environment)

    assert [each["code"] for each in ran.json["errors"]] == ["PLAN_CHANGED"] * meanwhile
    assert subject.sizes() == ["1/3/3" if meanwhile else "1/1/3"]


def test_a_confirmed_deploy_does_not_take_its_own_first_region_for_a_later_request(local_stack):
    subject = serving(local_stack, "regional-ecs")
    stage = subject.stage(image=subject.site.publish("1.1"))
    planned_at = datetime.now(UTC)
    shown = Shown.in_plan(succeeded(local_stack.run("deployService", stage, plan=True)).output, planned_at)

    succeeded(wait(local_stack, start(local_stack, "deployService", stage, shown=shown)))

    assert [subject.serving(region) for region in (0, 1)] == [["1.1"]] * 2


def test_a_run_is_held_to_what_was_shown_though_it_cannot_be_planned_again(guarded):
    subject = serving(guarded, "plain-ec2")
    approve = ask(subject, "scaleService", desired=1)
    succeeded(subject.run("scaleService", desired=3))
    guarded.faults.refuse("elasticloadbalancing:DescribeTargetHealth", times=1)

    assert_refused(approve(), "take 2 out of service in us-east-1, not 1")


def test_an_approval_to_destroy_one_group_does_not_destroy_another(guarded):
    subject = serving(guarded, "numbered-ec2").ship("1.1", **GLASS)
    stage = {"account": "local", "region": EAST, "cluster": subject.name, "target": "ancestor_asg_dynamic"}
    approval = pending(guarded, id := start(guarded, "destroyServerGroup", stage))
    subject.ship("1.2", **GLASS)

    decide(guarded, approval)

    assert_refused(wait(guarded, id), f"now change {subject.name}-v008")


@pytest.mark.parametrize("judged", [True, False])
@pytest.mark.parametrize("moved", [True, False])
def test_a_pipelines_later_stage_is_held_to_what_its_tag_stood_for(guarded, judged, moved):
    subject = serving(guarded, "latest-ecs")
    group = {"account": "local", "region": EAST, "securityGroupName": "new", "description": "new"}
    first = (
        pipelines.stage("first", "manualJudgment")
        if judged
        else pipelines.stage("first", "upsertSecurityGroup") | group
    )
    ship = pipelines.stage("ship", "deployService", "first", **subject.stage(image=subject.site.publish("1.1")))
    approval = pending(guarded, id := pipelines.start(guarded, pipelines.request(first, ship)))
    if moved:
        subject.site.publish("1.2")

    decide(guarded, approval)

    assert codes(pipelines.ended(guarded, id).errors) == ["PLAN_CHANGED"] * moved
    assert subject.serving() == ["1.0" if moved else "1.1"]
