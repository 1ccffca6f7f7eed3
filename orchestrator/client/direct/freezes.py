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

from orchestrator.client.direct.starting import require_worker
from orchestrator.client.direct.workers import ask_worker, clusters
from orchestrator.client.transport import Empty
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused, Unavailable
from providers.outcomes import INVALID_INPUT
from runner.contract import TASK_QUEUE, ClusterQuery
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
from runner.policy.freezes import spelling_of, unknown_service

T = TypeVar("T")
ANSWER_SECONDS = 45


async def list_freezes(temporal: Temporal, _: Empty) -> FreezeList:
    """The freezes that hold now, scheduled ones included."""
    return await ask_worker(temporal, LIST_WORKFLOW, {}, FreezeList, "listed the freezes")


async def freeze(temporal: Temporal, request: FreezeRequest) -> Freeze:
    """Freezes an account or a service. It holds by the time that this answers."""
    if request.service:
        request = request.model_copy(update={"service": await _existing(temporal, request.account, request.service)})
    return await _update(temporal, "freeze", request, Freeze)


async def unfreeze(temporal: Temporal, request: UnfreezeRequest) -> Unfrozen:
    """Lifts the freezes that people have set in an account, or those of one service."""
    return await _update(temporal, "unfreeze", request, Unfrozen)


async def _existing(temporal: Temporal, account: str, service: str) -> str:
    """The service's name as the cloud spells it. A freeze of any other name would hold, and stop nothing."""
    deployed = await clusters(temporal, ClusterQuery(account=account, brief=True))
    if any(error.code == INVALID_INPUT for error in deployed.errors):
        raise Refused(INVALID_INPUT, f"The worker's settings have no account {account!r}.")
    names = {group.cluster for group in deployed.server_groups}
    if found := spelling_of(service, names):
        return found
    if deployed.errors:
        advice = "Try again, or freeze the whole account."
        raise Unavailable(
            "NOT_LISTED", f"{service} was not found, so nothing was frozen. {deployed.errors[0].message} {advice}"
        )
    unread = [warning.message for warning in deployed.warnings[:1]]
    raise Refused("NOT_FOUND", " ".join([unknown_service(service, account, names), *unread]))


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
