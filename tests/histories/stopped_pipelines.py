"""Stops a pipeline in each kind of stage, by a cancellation and by a failure. Only `record` collects this file."""

import threading
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from temporalio.api.enums.v1 import EventType

from tests.support.cli import eventually
from tests.support.pipelines import cluster, ended, failing, progress, request, run, stage, start, wait, web_server
from tests.support.pipelines import variables as evaluate
from tests.support.resources import example
from tests.support.shop import deploy, serving, succeeded

WHERE = {"account": "local", "regions": ["us-east-1"], "cluster": "shop-main"}
SOURCE = {"region": "us-east-1", "asgName": "shop-main-v000"}
CANARY = {
    "amiName": "shop-1.1",
    "deployments": {"baseline": {"account": "local", "cluster": "shop-main", "region": "us-east-1"}},
    "canaryConfig": {"lifetimeHours": 1, "metrics": [{"name": "m", "query": {"namespace": "S", "metricName": "L"}}]},
}
LIST = "autoscaling:DescribeAutoScalingGroups"
CREATE = "autoscaling:CreateAutoScalingGroup"
# As (the stage's type, its fields, a call that it makes).
CLOUD_STAGES = [
    ("deploy", {"clusters": [cluster(amiName="shop-1.1")]}, CREATE),
    ("createServerGroup", deploy(), "autoscaling:SuspendProcesses"),
    ("cloneServerGroup", {"account": "local", "source": SOURCE}, CREATE),
    ("findImage", WHERE, LIST),
    ("findImageFromTags", example("findImageFromTags"), "ec2:DescribeImages"),
    ("upsertImageTags", example("upsertImageTags"), "ec2:CreateTags"),
    ("upsertLoadBalancers", {"loadBalancers": [example("upsertLoadBalancer")]}, "elasticloadbalancing:CreateListener"),
    ("resizeServerGroup", WHERE | {"target": "current_asg_dynamic", "capacity": {"desired": 3}}, "autoscaling:Update*"),
    ("checkPreconditions", {"preconditions": [{"type": "clusterSize", "context": WHERE}]}, LIST),
    ("kayentaCanary", CANARY, CREATE),
]


def cancelled(stack, id, release=lambda: None):
    stack.call(stack.client.cancel(id))
    eventually(
        lambda: any(
            each.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED for each in events(stack, id)
        )
    )
    release()
    return ended(stack, id)


def events(stack, id):
    return stack.call(stack._temporal.get_workflow_handle(id).fetch_history()).events


def until_doing(stack, id, text):
    eventually(lambda: text in (progress(stack, id).current or ""))


@pytest.mark.parametrize(("type", "fields", "action"), CLOUD_STAGES, ids=[each[0] for each in CLOUD_STAGES])
def test_a_cloud_stage(local_stack, type, fields, action):
    succeeded(local_stack.run("createServerGroup", deploy()))
    stages = [stage("s", type, **fields), wait("after", "s")]
    local_stack.faults.refuse(action)
    assert run(local_stack, *stages).status == "FAILED"
    local_stack.faults.clear()
    held = local_stack.faults.hold(action)
    id = start(local_stack, request(*stages))
    held.wait()
    assert cancelled(local_stack, id, held.release).status == "CANCELLED"


def test_a_canary_that_is_measuring(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    id = start(local_stack, request(stage("s", "kayentaCanary", **CANARY)))
    eventually(lambda: len(serving(local_stack)) == 3)
    eventually(lambda: len(local_stack.call(local_stack.client.list(status="RUNNING"))) <= 2)
    assert cancelled(local_stack, id).status == "CANCELLED"


def test_stages_that_wait(local_stack):
    in_three_days = (datetime.now(ZoneInfo("America/Los_Angeles")).isoweekday() + 3) % 7 + 1
    closed = {"restrictExecutionDuringTimeWindow": True, "restrictedExecutionWindow": {"days": [in_three_days]}}
    waiting = [
        (wait("s", seconds=9999), "s"),
        (wait("s", **closed), "window"),
        (stage("s", "manualJudgment"), "approve"),
    ]
    for each, text in waiting:
        id = start(local_stack, request(each, wait("after", "s")))
        until_doing(local_stack, id, text)
        assert cancelled(local_stack, id).status == "CANCELLED"
    assert run(local_stack, stage("s", "manualJudgment", stageTimeoutMs=1500)).status == "FAILED"


def test_stages_that_end_at_once(local_stack):
    for each in (failing("s"), evaluate("s", x="${1 / 0}"), stage("s", "bake", regions=["us-east-1"])):
        assert run(local_stack, each, wait("after", "s")).status == "FAILED"


def test_a_webhook(local_stack):
    answered = threading.Event()
    polled = {"waitForCompletion": True, "statusUrlResolution": "getMethod", "statusJsonPath": "$.state"}
    with web_server(lambda _: answered.wait() and (200, {"state": "running"})) as server:
        hook = stage("s", "webhook", url=server.url, cancelEndpoint=server.url, successStatuses="passed", **polled)
        id = start(local_stack, request(hook))
        eventually(lambda: server.received)
        assert cancelled(local_stack, id, answered.set).status == "CANCELLED"
        server.received.clear()
        id = start(local_stack, request(hook))
        eventually(lambda: len(server.received) > 1)
        assert cancelled(local_stack, id).status == "CANCELLED"
        assert run(local_stack, hook | {"stageTimeoutMs": 1500}).status == "FAILED"


def test_a_queue(local_stack):
    header = {"limitConcurrent": True, "keepWaitingPipelines": True}
    first = start(local_stack, request(wait("s", seconds=9999), header=header))
    until_doing(local_stack, first, "s")
    waiters = [start(local_stack, request(wait("s"), header=header)) for _ in range(2)]
    for id in waiters:
        eventually(
            lambda id=id: any(
                each.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED for each in events(local_stack, id)
            )
        )
    assert cancelled(local_stack, waiters[0]).status == cancelled(local_stack, first).status == "CANCELLED"
    succeeded(ended(local_stack, waiters[1]))
