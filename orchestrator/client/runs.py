"""Starts a workflow at most once for each id, and reads how it ended. Operations and pipelines share this."""

from typing import Any

from temporalio.client import Client as Temporal
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from runner.contract import MEMO_KEY, TASK_QUEUE, RunMemo, WorkflowResult
from runner.results import result_of_run, started_with
from runner.workflow_support.naming import clipped

# Who asked and why does not make it another request, nor does having been resumed.
INCIDENTAL_KEYS = ("actor", "identity", "reason", "breakGlass", "resumes", "alsoSkip")


async def start_once(
    temporal: Temporal, workflow: str, argument: dict[str, Any], id: str, memo: RunMemo, retry_failed: bool = False
) -> None:
    with translate_rpc_errors(temporal, id):
        if await start_run(temporal, workflow, argument, id, memo):
            return
        handle = temporal.get_workflow_handle(id, result_type=WorkflowResult)
        earlier_workflow, earlier = await started_with(temporal, handle)
        if earlier_workflow != workflow or _essence(earlier) != _essence(argument):
            raise Refused("ID_IN_USE", f"The id {id!r} belongs to a different request. Choose another id.")
        last = await handle.describe() if retry_failed else None
        if last and last.close_time and not (await result_of_run(temporal, id)).succeeded:
            engine = (await last.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)).engine
            memo = memo.model_copy(update={"engine": engine})
            await start_run(temporal, workflow, argument, id, memo, again=True)


async def start_run(
    temporal: Temporal, workflow: str, argument: dict[str, Any], id: str, memo: RunMemo, again: bool = False
) -> bool:
    """Starts a workflow, and says whether it did.

    It does not if the id is taken: by any earlier run, or with `again` by one that has not ended.
    """
    try:
        await temporal.start_workflow(
            workflow,
            argument,
            id=id,
            task_queue=TASK_QUEUE,
            id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE if again else WorkflowIDReusePolicy.REJECT_DUPLICATE,
            memo={MEMO_KEY: memo},
            static_summary=clipped(memo.summary),
        )
    except WorkflowAlreadyStartedError:
        return False
    return True


def _essence(argument: Any) -> Any:
    if not isinstance(argument, dict):
        return argument
    return {key: value for key, value in argument.items() if key not in INCIDENTAL_KEYS and value is not False}
