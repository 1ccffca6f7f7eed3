"""A pipeline in an account that needs an approval."""

import pytest

from tests.support.cli import cloudops, eventually
from tests.support.hook import Hook
from tests.support.pipelines import cluster, ended, request, resumed, stage, start, statuses, wait
from tests.support.policy import decide, freeze, governed, pending, recorded
from tests.support.shop import codes, deploy, groups, serving, succeeded, target

ONE = {"min": 1, "max": 1, "desired": 1}


@pytest.fixture
def stack(idle_stack, tmp_path):
    with Hook() as hook, idle_stack._worker(governed(hook, f"sqlite:///{tmp_path}/h.db", approvers=["ana"])):
        idle_stack.hook = hook
        yield idle_stack


def release(*after, **options):
    deploys = stage("Ship", "deploy", "Promote", clusters=[cluster(capacity=ONE)])
    return request(stage("Promote", "manualJudgment"), deploys, *after, images={"*": "shop-1.1"}, **options)


def approvals(stack):
    return stack.call(stack.client.approvals(ended_too=True))


def test_skipping_the_judgment_leaves_the_policy_to_ask_once_and_everyone_is_told(stack):
    second = stage("Again", "deploy", "Ship", clusters=[cluster("us-east-2", capacity=ONE)])
    made = {"account": "local", "region": "us-east-1", "serverGroupName": "${deployedServerGroups[0].serverGroup}"}
    tidy = stage("Cap", "resizeServerGroup", "Again", **made, capacity={"min": 0})
    id = start(stack, release(second, tidy, skip=["Promote"]))
    approval = pending(stack, id)
    for words in (
        "Image: shop-1.1",
        "Skipped stages: Promote",
        "- Again: deploy shop-main in local",
        "1. launchTemplate",
    ):
        assert words in approval.instructions
    assert groups(stack) == {}
    decide(stack, approval)

    succeeded(ended(stack, id))
    assert serving(stack) == serving(stack, "us-east-2") == {"shop-main-v000": 1}
    assert len(approvals(stack)) == 1
    assert "Skipped on request: Promote." in stack.hook.heard(f"succeeded ({id})")[0]
    rows = {(row.region, row.approved_by, *row.skipped_stages, row.pipeline_id) for row in recorded(stack, 3)}
    assert rows == {(region, "ana", "Promote", id) for region in ("us-east-1", "us-east-2")}


def test_a_judgment_counts_only_from_an_approver_and_for_the_image_that_it_showed(stack):
    hidden = [
        stage("v", "evaluateVariables", "Ship", variables=[{"key": "next", "value": "shop-1.0"}]),
        stage("Other", "deploy", "v", clusters=[cluster(amiName="${next}", capacity=ONE)]),
    ]
    id = start(stack, release(*hidden))
    judgment = pending(stack, id)
    assert "Image: shop-1.1" in judgment.instructions and "shop-1.0" not in judgment.instructions
    decide(stack, judgment)
    assert "Image: shop-1.0" in pending(stack, id).instructions
    assert serving(stack) == {"shop-main-v000": 1}
    stack.call(stack.client.cancel(id))
    ended(stack, id)

    # Nor does it count twice.
    stack.call(stack.client.resume_pipeline(id, rerun=["Ship"]))
    assert pending(stack, id).scope.required
    stack.call(stack.client.cancel(id))
    ended(stack, id)

    id = start(stack, release())
    decide(stack, pending(stack, id), by="bob")
    decide(stack, pending(stack, id), approved=False)
    assert codes(ended(stack, id).errors) == ["APPROVAL_DENIED"]
    # The policy's own denial is final.
    assert codes(resumed(stack, id).errors) == ["APPROVAL_DENIED"]
    assert list(groups(stack)) == ["shop-main-v000"]


@pytest.mark.parametrize(("hidden", "judged"), [("account", False), ("serverGroupName", True), ("force", False)])
def test_a_yes_does_not_cover_what_an_expression_hid_from_the_approver(stack, hidden, judged):
    succeeded(stack.run("createServerGroup", deploy(capacity=ONE), break_glass="set-up"))
    cut = target("shop-main-v000", capacity={"max": 0, "min": 0, "desired": 0}) | {"force": True}
    shown = target("shop-main-v000", capacity={"min": 0})
    if hidden == "serverGroupName":
        shown = {"account": "local", "region": "us-east-1", "securityGroupName": "new", "description": "new"}
    stages = [
        stage("Promote", "manualJudgment") if judged else stage("Promote", "wait", waitTime=0),
        stage("Shown", "upsertSecurityGroup" if "description" in shown else "resizeServerGroup", "Promote", **shown),
        stage("v", "evaluateVariables", "Shown", variables=[{"key": "later", "value": cut[hidden]}]),
        stage("Cut", "resizeServerGroup", "v", **cut | {hidden: "${later}"}),
    ]
    id = start(stack, request(*stages))
    decide(stack, pending(stack, id))

    again = pending(stack, id)
    assert "- Cut: resizeServerGroup shop-main-v000 in local, force, us-east-1, min 0" in again.instructions
    decide(stack, again, approved=False)
    assert statuses(ended(stack, id))["Shown"] == "SUCCEEDED"
    assert serving(stack) == {"shop-main-v000": 1}


def test_a_denial_survives_a_resumption_that_skips_the_judgment(stack):
    id = start(stack, release())
    decide(stack, pending(stack, id), approved=False, reason="it leaks")
    assert codes(ended(stack, id).errors) == ["NOT_APPROVED"]

    for how in ({"outputs": {"Promote": {"judgmentStatus": "continue"}}}, {"skip": ["Promote"]}, {"rerun": ["Ship"]}):
        result = resumed(stack, id, **how)
        assert (codes(result.errors), statuses(result)["Promote"]) == (["APPROVAL_DENIED"], "SKIPPED")
        assert "DENIED_EARLIER" in codes(result.warnings)
    assert groups(stack) == {}
    assert len(approvals(stack)) == 1
    shown = cloudops("status", id, env=stack.environment).out
    assert "was denied by ana" in shown and "it leaks" in shown


def test_a_canary_is_approved_once_and_cleans_up_in_a_freeze(stack):
    succeeded(stack.run("createServerGroup", deploy(), break_glass="set-up"))
    config = {"lifetimeHours": 1, "metrics": [{"name": "m", "query": {"namespace": "Shop", "metricName": "Latency"}}]}
    baseline = {"account": "local", "cluster": "shop-main", "region": "us-east-1"}
    canary = stage("c", "kayentaCanary", deployments={"baseline": baseline}, canaryConfig=config, amiName="shop-1.1")
    id = start(stack, request(canary, wait("w", "c")))
    decide(stack, pending(stack, id))
    eventually(lambda: len(recorded(stack, 1)) == 3)
    assert len(serving(stack)) == 3
    freeze(stack)
    stack.call(stack.client.cancel(id))

    assert ended(stack, id).left_behind == []
    assert list(groups(stack)) == ["shop-main-v000"]
    assert len(approvals(stack)) == 1
