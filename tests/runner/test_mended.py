"""A stopped run needs no person once a later one has put right all that it touched."""

import pytest

from cloud_ops.core.execution import Status
from providers.outcomes import Change, Notice
from runner.contract import OperationRequest, WorkflowResult
from runner.outcome.mended import Mended
from tests.support import runs
from tests.support.cli import eventually
from tests.support.services import EAST, OTHER, PLAIN_ECS
from tests.support.shop import succeeded


def test_a_preempted_deploy_is_acknowledged_by_the_rollback_that_mends_it_and_not_by_a_resize(local_stack):
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    id = runs.start(stack, "deployService", service.deploy("1.1", watch={"duration": "1h"}))
    eventually(lambda: runs.status(stack, id).watches)
    succeeded(stack.run("scaleService", service.stage(desired=3), preempt=True))
    assert runs.wait(stack, id).left_behind
    assert runs.status(stack, id).needs_attention

    back = succeeded(stack.run("rollbackService", service.stage()))

    assert set(service.serving(stack)) == {"1.0"}
    stopped = runs.status(stack, id)
    assert (stopped.needs_attention, stopped.acknowledged_by) == (False, back.operation_id)


@pytest.mark.parametrize(
    ("asked", "code", "left_in", "everywhere", "covered"),
    [
        ({}, "PREEMPTED", [EAST], False, True),
        ({}, "PREEMPTED", [EAST, OTHER], True, False),
        ({}, "UNDO_FAILED", [EAST], True, False),
        ({}, "STATE_UNKNOWN", [], True, True),
        ({}, "STATE_UNKNOWN", [], False, False),
        ({"regions": [EAST]}, "STATE_UNKNOWN", [], False, True),
        ({"regions": [[EAST, OTHER]]}, "STATE_UNKNOWN", [], False, False),
        ({"before": [{"command": ["migrate"]}]}, "STATE_UNKNOWN", [], True, False),
        ({"service": None, "services": ["shop", "cart"]}, "STATE_UNKNOWN", [], True, False),
    ],
)
def test_only_a_run_whose_every_service_and_region_was_put_right_counts(asked, code, left_in, everywhere, covered):
    request = OperationRequest(operation_type="deployService", stage_context={"service": "shop"} | asked)
    result = WorkflowResult(
        status=Status.CANCELLED,
        operation_id="stopped",
        operation_type="deployService",
        errors=[Notice(code=code, message="")],
        left_behind=[Change(type="service", account="local", region=each, name="shop", detail="") for each in left_in],
    )
    assert Mended(run_ids=[], places=[("shop", EAST)], everywhere=everywhere).covers(request, result) is covered


def test_a_terminated_deploy_is_acknowledged_by_the_next(local_stack):
    stack, service = local_stack, PLAIN_ECS.make(local_stack)
    id = runs.start(stack, "deployService", service.deploy("1.1", watch={"duration": "1h"}))
    eventually(lambda: runs.status(stack, id).watches)
    stack.call(stack._temporal.get_workflow_handle(id).terminate())

    later = succeeded(stack.run("deployService", service.deploy("1.2")))

    assert set(service.serving(stack)) == {"1.2"}
    assert runs.status(stack, id).acknowledged_by == later.operation_id
