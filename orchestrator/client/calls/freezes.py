"""Sets, lifts and lists freezes."""

import asyncio
from typing import TypeVar

from temporalio.client import Client as Temporal
from temporalio.client import (
    WithStartWorkflowOperation,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError

from orchestrator.client.calls.workers import ask_worker
from orchestrator.client.runs import require_worker
from orchestrator.client.transport import Empty, call
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused, Unavailable
from runner.contract import TASK_QUEUE
from runner.policy.contract import (
    FREEZES_ID,
    FREEZES_WORKFLOW,
    LIST_WORKFLOW,
    Freeze,
    FreezeChange,
    FreezeList,
    FreezeRequest,
    UnfreezeRequest,
    Unfrozen,
)

T = TypeVar("T")
ANSWER_SECONDS = 45


@call("GET", "/freezes")
async def list_freezes(temporal: Temporal, _: Empty) -> FreezeList:
    """The freezes that hold now, scheduled ones included."""
    return await ask_worker(temporal, LIST_WORKFLOW, {}, FreezeList, "listed the freezes")


@call("POST", "/freezes")
async def freeze(temporal: Temporal, request: FreezeRequest) -> Freeze:
    """Freezes an account or a service. It holds by the time that this answers."""
    return await _update(temporal, "freeze", request, Freeze)


@call("POST", "/freezes/lift")
async def unfreeze(temporal: Temporal, request: UnfreezeRequest) -> Unfrozen:
    """Lifts the freezes that people have set in an account, or those of one service."""
    return await _update(temporal, "unfreeze", request, Unfrozen)


async def _update(temporal: Temporal, name: str, request: FreezeChange, gives: type[T]) -> T:
    await require_worker(temporal)
    start: WithStartWorkflowOperation[None, None] = WithStartWorkflowOperation(
        FREEZES_WORKFLOW,
        FreezeList(),
        id=FREEZES_ID,
        task_queue=TASK_QUEUE,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )
    with translate_rpc_errors(temporal):
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                answer: T = await temporal.execute_update_with_start_workflow(
                    name, request, start_workflow_operation=start, result_type=gives
                )
        except WorkflowUpdateFailedError as failure:
            if isinstance(cause := failure.cause, ApplicationError) and cause.type:
                raise Refused(cause.type, cause.message) from None
            raise _unanswered(name) from None
        except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
            raise _unanswered(name) from None
    return answer


def _unanswered(name: str) -> Unavailable:
    return Unavailable("NO_WORKER", f"No worker answered the {name}. `cloudops freeze` shows whether it took effect.")
