"""Starts a workflow at most once for each id. Operations and pipelines share this."""

from typing import Any

from temporalio.client import Client as Temporal
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from cloud_ops.core.earlier_run import EarlierRun
from orchestrator.client.direct.liveness import worker_is_polling
from orchestrator.client.runs import wait_for_worker
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from runner.contract import FOLLOWS_KEY, MEMO_KEY, TASK_QUEUE, OperationRequest, RunMemo, WorkflowResult
from runner.results import result_of_run, started_with
from runner.retrying import left_to_retry
from runner.workflow_support.naming import clipped

# Who asked and why does not make it another request, nor does having been resumed.
INCIDENTAL_KEYS = (
    "actor",
    "identity",
    "reason",
    "breakGlass",
    "resumes",
    "alsoSkip",
    "alsoOutputs",
    "rerun",
    "earlier",
)


async def require_worker(temporal: Temporal, id: str | None = None) -> None:
    """Refuses to queue new work that would start, unwatched, whenever a worker next came along."""

    async def may_go_on() -> bool:
        return await worker_is_polling(temporal) or bool(id and await run_exists(temporal, id))

    await wait_for_worker(may_go_on)


async def run_exists(temporal: Temporal, id: str) -> bool:
    try:
        with translate_rpc_errors(temporal, id):
            await temporal.get_workflow_handle(id).describe()
    except Refused:
        return False
    return True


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
        if last and last.close_time and not (result := await result_of_run(temporal, id)).succeeded:
            lasting = left_to_retry(EarlierRun.model_validate(earlier.get("earlier") or {}), result, last.start_time)
            argument = OperationRequest.model_validate(argument).model_copy(update={"earlier": lasting}).to_wire()
            engine = (await last.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)).engine
            memo = memo.model_copy(update={"engine": engine})
            await start_run(temporal, workflow, argument, id, memo, follows=last.run_id)


async def start_run(
    temporal: Temporal, workflow: str, argument: dict[str, Any], id: str, memo: RunMemo, follows: str | None = None
) -> bool:
    """Starts a workflow, and says whether it did.

    It does not if the id is taken: by any earlier run, or, where it `follows` that run, by one that has not ended.
    """
    try:
        await temporal.start_workflow(
            workflow,
            argument,
            id=id,
            task_queue=TASK_QUEUE,
            id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE
            if follows
            else WorkflowIDReusePolicy.REJECT_DUPLICATE,
            memo={MEMO_KEY: memo, **({FOLLOWS_KEY: follows} if follows else {})},
            static_summary=clipped(memo.summary),
        )
    except WorkflowAlreadyStartedError:
        return False
    return True


def _essence(argument: Any) -> Any:
    if not isinstance(argument, dict):
        return argument
    return {key: value for key, value in argument.items() if key not in INCIDENTAL_KEYS and value is not False}
