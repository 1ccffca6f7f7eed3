"""How an activity, which may be repeated, starts a workflow that outlives the run."""

from collections.abc import Mapping
from contextlib import suppress

from temporalio import activity
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from runner.contract import TASK_QUEUE


async def start_once_only(workflow: str, argument: object, id: str, memo: Mapping[str, object] | None = None) -> None:
    once = WorkflowIDReusePolicy.REJECT_DUPLICATE
    with suppress(WorkflowAlreadyStartedError):
        await activity.client().start_workflow(
            workflow, argument, id=id, task_queue=TASK_QUEUE, id_reuse_policy=once, memo=memo
        )
