"""Starts a workflow at most once for each id, and reads how it ended. Operations and pipelines share this."""

from typing import Any

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, CancelledError, WorkflowAlreadyStartedError

from cloud_ops.execution import Status
from orchestrator.client.connection import translate_rpc_errors
from orchestrator.errors import Refused
from providers.outcomes import Notice
from runner.contract import MEMO_KEY, RESULT_FAILURE, STATE_UNKNOWN, TASK_QUEUE, RunMemo, WorkflowResult
from runner.workflow_support.naming import clipped

# Who asked and why does not make it another request, nor does having been resumed.
INCIDENTAL_KEYS = ("actor", "reason", "resumes", "alsoSkip")


async def start_once(
    temporal: Temporal, workflow: str, argument: dict[str, Any], id: str, digest: RunMemo, retry_failed: bool = False
) -> None:
    with translate_rpc_errors(temporal, id):
        if await start_run(temporal, workflow, argument, id, digest):
            return
        handle = temporal.get_workflow_handle(id, result_type=WorkflowResult)
        earlier_workflow, earlier = await started_with(temporal, handle)
        if earlier_workflow != workflow or _essence(earlier) != _essence(argument):
            raise Refused("ID_IN_USE", f"The id {id!r} belongs to a different request. Choose another id.")
        last = await handle.describe() if retry_failed else None
        if last and last.close_time and not (await result_of_run(temporal, id)).succeeded:
            engine = (await last.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)).engine
            digest = digest.model_copy(update={"engine": engine})
            await start_run(temporal, workflow, argument, id, digest, again=True)


async def start_run(
    temporal: Temporal, workflow: str, argument: dict[str, Any], id: str, digest: RunMemo, again: bool = False
) -> bool:
    """False if the id is taken: by any earlier run, or with `again` by one that has not ended."""
    try:
        await temporal.start_workflow(
            workflow,
            argument,
            id=id,
            task_queue=TASK_QUEUE,
            id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE if again else WorkflowIDReusePolicy.REJECT_DUPLICATE,
            memo={MEMO_KEY: digest},
            static_summary=clipped(digest.summary),
        )
    except WorkflowAlreadyStartedError:
        return False
    return True


async def started_with(temporal: Temporal, handle: WorkflowHandle[Any, Any]) -> tuple[str, Any]:
    """A run's workflow type and argument."""
    first = await anext(handle.fetch_history_events(page_size=1))
    started = first.workflow_execution_started_event_attributes
    arguments = await temporal.data_converter.decode(started.input.payloads)
    return started.workflow_type.name, arguments[0] if arguments else None


async def result_of_run(temporal: Temporal, id: str, run_id: str | None = None) -> WorkflowResult:
    handle = temporal.get_workflow_handle(id, run_id=run_id, result_type=WorkflowResult)
    try:
        result: WorkflowResult = await handle.result()
    except WorkflowFailureError as failure:
        cause = failure.cause
    else:
        return result
    if isinstance(cause, ApplicationError) and cause.type == RESULT_FAILURE:
        return WorkflowResult.model_validate(cause.details[0])
    workflow, argument = await started_with(temporal, handle)
    message = f"The run ended without a result ({cause}), so nothing was undone. Check `cloudops clusters`."
    return WorkflowResult(
        status=Status.CANCELLED if isinstance(cause, CancelledError) else Status.WORKFLOW_FAILED,
        operation_id=id,
        operation_type=str(argument.get("operationType", workflow)) if isinstance(argument, dict) else workflow,
        errors=[Notice(code=STATE_UNKNOWN, message=message)],
    )


def _essence(argument: Any) -> Any:
    if not isinstance(argument, dict):
        return argument
    return {key: value for key, value in argument.items() if key not in INCIDENTAL_KEYS and value is not False}
