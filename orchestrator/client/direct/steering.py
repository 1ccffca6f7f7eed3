"""Takes `pause` and `continue` to an operation, or to those of a pipeline's operations that they concern."""

import asyncio

from temporalio.client import Client as Temporal
from temporalio.client import (
    WorkflowExecutionDescription,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from cloud_ops.core.holds import NOTHING_TO_CONTINUE, NOTHING_TO_PAUSE
from orchestrator.client.direct.progress import progress_of, running_operations
from orchestrator.errors import CloudOpsError, Refused, Unavailable
from providers.outcomes import INVALID_INPUT
from runner.contract import RUNNER_WORKFLOW, Progress
from runner.holds import CONTINUE_UPDATE, PAUSE_UPDATE, Continue, Pause, Steered

ANSWER_SECONDS = 45


async def steer(temporal: Temporal, request: Pause) -> Steered:
    run = await temporal.get_workflow_handle(request.id).describe()
    if run.close_time:
        raise _nothing(request, "It has ended.")
    # Asked first, so that no request is left lying with Temporal for a worker that comes much later.
    progress = await _progress(temporal, request.id)
    if progress.waiting_for:
        raise _nothing(request, f"It is still queued behind {progress.waiting_for}. `cloudops cancel` withdraws it.")
    if run.workflow_type == RUNNER_WORKFLOW:
        return await _send(temporal, request)
    done, failures = Steered(), list[CloudOpsError]()
    for each in await _requests_in(temporal, run, request):
        try:
            answer = await _send(temporal, each)
        except CloudOpsError as error:
            failures.append(error)
        else:
            done = Steered(lines=done.lines + answer.lines, holds=done.holds + answer.holds)
    if failures:
        raise type(failures[0])(failures[0].code, " ".join([*map(str, failures), *done.lines]))
    return done


async def _requests_in(temporal: Temporal, pipeline: WorkflowExecutionDescription, request: Pause) -> list[Pause]:
    ids = running_operations(pipeline)
    seen = dict(zip(ids, await asyncio.gather(*(_progress(temporal, id) for id in ids)), strict=True))
    needs_hold = isinstance(request, Continue) and not request.all
    concerned = {id: each for id, each in seen.items() if each.holds or (each.can_pause and not needs_hold)}
    if not concerned:
        raise _nothing(request, f"None of its operations {'is held' if needs_hold else 'has a step to come'} just now.")
    if isinstance(request, Continue) and request.hold is not None:
        raise Refused(
            INVALID_INPUT, f"A hold's number goes with its operation's id. See `cloudops status {request.id}`."
        )
    return [request.model_copy(update={"id": id}) for id in concerned]


async def _progress(temporal: Temporal, id: str) -> Progress:
    if progress := await progress_of(temporal.get_workflow_handle(id)):
        return progress
    raise Unavailable("NO_WORKER", f"No worker is answering for {id}, so nothing was changed. Try again once one is.")


async def _send(temporal: Temporal, request: Pause) -> Steered:
    name = CONTINUE_UPDATE if isinstance(request, Continue) else PAUSE_UPDATE
    unknown = f"No worker answered the {name}. `cloudops status {request.id}` shows whether it took effect."
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            handle = temporal.get_workflow_handle(request.id)
            answer: Steered = await handle.execute_update(name, request, result_type=Steered)
    except WorkflowUpdateFailedError as failure:
        if isinstance(cause := failure.cause, ApplicationError) and cause.type and cause.type.isupper():
            raise Refused(cause.type, f"{_not_done(request)} {cause.message}") from None
        raise Unavailable("NO_WORKER", unknown) from None
    except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
        raise Unavailable("NO_WORKER", unknown) from None
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            raise _nothing(request, "It has ended.") from None
        raise
    return answer


def _nothing(request: Pause, why: str) -> Refused:
    code = NOTHING_TO_CONTINUE if isinstance(request, Continue) else NOTHING_TO_PAUSE
    return Refused(code, f"{_not_done(request)} {why}")


def _not_done(request: Pause) -> str:
    return f"{request.id} was not {'continued' if isinstance(request, Continue) else 'paused'}."
