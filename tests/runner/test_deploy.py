import asyncio

import pytest

from orchestrator import OperationRequest, Refused
from providers.local.clock import Delays
from tests.support.runs import cancel, history, start, until_doing, wait
from tests.support.shop import codes, deploy, groups, serving, size, succeeded, suspended, templates

ELASTIC = {"min": 1, "desired": 2, "max": 4}


def test_red_black_moves_the_traffic_in_one_workflow_that_explains_itself(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    result = succeeded(local_stack.run("createServerGroup", deploy(amiName="shop-1.1")))

    assert result.output["serverGroupNameByRegion"] == {"us-east-1": "shop-main-v001"}
    assert serving(local_stack) == {"shop-main-v001": 2}
    assert suspended(groups(local_stack)["shop-main-v000"]) == ["AddToLoadBalancer", "Launch", "Terminate"]
    events = history(local_stack, result.operation_id).events
    assert not any(event.HasField("start_child_workflow_execution_initiated_event_attributes") for event in events)
    scheduled = [event for event in events if event.HasField("activity_task_scheduled_event_attributes")]
    assert scheduled
    assert all(b"shop-main" in event.user_metadata.summary.data for event in [events[0], *scheduled])


def test_an_image_that_never_turns_healthy_is_rolled_back(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    before = templates(local_stack)

    result = local_stack.run("createServerGroup", deploy(amiName="shop-unhealthy", stageTimeoutMs=500))

    assert (result.status, codes(result.errors), result.exit_code) == ("FAILED", ["UNHEALTHY"], 1)
    assert [change.type for change in result.rolled_back] == ["serverGroup", "launchTemplate"]
    assert (result.changes, result.left_behind) == ([], [])
    assert (list(groups(local_stack)), templates(local_stack)) == (["shop-main-v000"], before)
    assert serving(local_stack) == {"shop-main-v000": 2}


def test_ten_submissions_with_one_id_make_one_group(local_stack):
    def request(**changes):
        return OperationRequest(operation_type="createServerGroup", stage_context=deploy(), **changes)

    async def submit_ten():
        return await asyncio.gather(*(local_stack.client.run(request(actor=f"ci-{n}"), id="once") for n in range(10)))

    results = local_stack.call(submit_ten())
    late = local_stack.call(local_stack.client.run(request(reason="again"), id="once", retry_failed=True))

    assert all(result == succeeded(late) for result in results)
    assert (list(groups(local_stack)), len(templates(local_stack))) == (["shop-main-v000"], 1)
    with pytest.raises(Refused, match="different request"):
        local_stack.call(local_stack.client.run(request(force=True), id="once"))


def test_a_failed_id_runs_again_only_when_asked(local_stack):
    request = OperationRequest(operation_type="createServerGroup", stage_context=deploy(amiName="baked-later"))
    assert local_stack.call(local_stack.client.run(request, id="ci")).status == "FAILED"
    local_stack.aws("ec2").register_image(Name="baked-later")

    assert local_stack.call(local_stack.client.run(request, id="ci")).status == "FAILED"
    succeeded(local_stack.call(local_stack.client.run(request, id="ci", retry_failed=True)))
    assert serving(local_stack) == {"shop-main-v000": 2}


def test_cancel_before_the_commit_undoes_the_deploy(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    id = start(local_stack, "createServerGroup", deploy(delayBeforeDisableSec=600))
    until_doing(local_stack, id, "Serve from both groups")
    assert serving(local_stack) == {"shop-main-v000": 2, "shop-main-v001": 2}

    result = cancel(local_stack, id)

    assert (result.status, result.exit_code, result.changes, result.left_behind) == ("CANCELLED", 1, [], [])
    assert (list(groups(local_stack)), len(templates(local_stack))) == (["shop-main-v000"], 1)
    assert serving(local_stack) == {"shop-main-v000": 2}


def test_cancel_after_the_commit_keeps_the_new_group_serving(local_stack):
    succeeded(local_stack.run("createServerGroup", deploy()))
    id = start(local_stack, "createServerGroup", deploy(capacity=ELASTIC, scaleDown=True, delayBeforeScaleDownSec=600))
    until_doing(local_stack, id, "Keep the old groups warm")

    result = cancel(local_stack, id)

    assert (result.status, result.exit_code, result.rolled_back) == ("CANCELLED", 3, [])
    assert result.output["serverGroupNameByRegion"] == {"us-east-1": "shop-main-v001"}
    assert [change.name for change in result.left_behind] == ["shop-main-v000"]
    assert serving(local_stack) == {"shop-main-v001": 2}
    assert [size(group) for _, group in sorted(groups(local_stack).items())] == [(2, 2, 4), (1, 2, 4)]
    assert wait(local_stack, id) == result


@pytest.mark.parametrize(("minimum", "desired", "calls"), [(2, 3, 35), (2, 50, 35), (50, 50, 33)])
def test_a_red_blacks_calls_do_not_grow_with_its_size(inline, minimum, desired, calls):
    inline.cloud.delays = Delays(boot=0, health_check=0, drain=0)
    stage = deploy(capacity={"min": minimum, "desired": desired, "max": 50})
    succeeded(inline.run("createServerGroup", stage))
    inline.cloud.calls.clear()

    succeeded(inline.run("createServerGroup", stage))

    # A worker checks its identity once, not for each deploy.
    assert len([call for call in inline.cloud.calls if not call.action.startswith("sts:")]) == calls


def test_a_forced_red_black_that_deserts_a_load_balancer_says_so(inline):
    succeeded(inline.run("createServerGroup", deploy(loadBalancers=["shop-classic"])))

    [warning] = succeeded(inline.run("createServerGroup", deploy(), force=True)).warnings

    assert (warning.code, "behind shop-classic," in warning.message) == ("BALANCER_DESERTED", True)
    assert succeeded(inline.run("createServerGroup", deploy())).warnings == []
