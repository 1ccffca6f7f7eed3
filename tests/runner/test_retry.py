"""A retry, or a resumed pipeline, finishes what the run before it committed, and never repeats that."""

from orchestrator import OperationRequest
from tests.support import pipelines
from tests.support.cli import eventually
from tests.support.providers import V0, V1, V2, capacity
from tests.support.shop import deploy, groups, serving, size, succeeded


def test_a_rollback_whose_last_write_was_denied_is_finished_however_often_it_is_retried(local_stack):
    for _ in range(3):
        succeeded(local_stack.run("createServerGroup", deploy(capacity=capacity(0, 1, 2))))
    stage = {"account": "local", "cluster": "shop-main", "region": "us-east-1"}
    request = OperationRequest(operation_type="rollbackCluster", stage_context=stage)

    def retry():
        return local_stack.call(local_stack.client.run(request, id="back", retry_failed=True))

    local_stack.faults.refuse("autoscaling:UpdateAutoScalingGroup", call=2)
    assert (retry().status, serving(local_stack), size(groups(local_stack)[V1])) == ("FAILED", {V1: 1}, (1, 1, 2))
    assert (retry().status, serving(local_stack)) == ("FAILED", {V1: 1})

    local_stack.faults.clear()
    assert succeeded(retry()).output["rollbacks"][0]["fromServerGroup"] == V2
    assert (serving(local_stack), size(groups(local_stack)[V1])) == ({V1: 1}, (0, 1, 2))


def test_a_deploy_stage_that_was_cancelled_after_its_commit_only_cleans_up_when_resumed(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    cluster = deploy(amiName="shop-1.1", scaleDown=True, delayBeforeScaleDownSec=600, maxRemainingAsgs=2)
    id = pipelines.start(local_stack, pipelines.request(pipelines.stage("ship", "deploy", clusters=[cluster])))

    def is_keeping_warm():
        runs = pipelines.progress(local_stack, id).lines
        children = [line.rpartition(" as ")[2] for line in runs if " as " in line]
        return children and "warm" in (pipelines.progress(local_stack, children[0]).current or "")

    eventually(is_keeping_warm)
    local_stack.call(local_stack.client.cancel(id))
    assert pipelines.ended(local_stack, id).status == "CANCELLED"

    result = succeeded(pipelines.resumed(local_stack, id))
    assert {name: size(group) for name, group in groups(local_stack).items()} == {V0: (0, 0, 0), V1: (2, 2, 4)}
    assert pipelines.stages_of(result)["ship"]["outputs"]["serverGroupNames"] == [f"us-east-1:{V1}"]
