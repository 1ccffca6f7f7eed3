"""Stops a worker that wakes from a pause from speaking for a run that has gone on without it.

Such a worker still carries out the tasks that it was holding. Temporal discards their results, but not what they do.
"""

from temporalio import activity
from temporalio.exceptions import ApplicationError

STALE_TASK = "StaleTask"


async def refuse_if_stale(history_length: int | None = None) -> None:
    """Fails the current activity if its run has ended.

    A local activity gives the length of the history that its workflow task saw, and fails too if that has grown:
    Temporal adds nothing while a workflow task is under way. A task that only took long is refused as well, so the
    workflow must then fall back on a regular activity.
    """
    info = activity.info()
    run = await activity.client().get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id).describe()
    if run.close_time or (history_length is not None and run.history_length > history_length):
        raise ApplicationError("The run has gone on without this task.", type=STALE_TASK, non_retryable=True)


def was_stale(error: BaseException) -> bool:
    cause = error.__cause__ or error
    return isinstance(cause, ApplicationError) and cause.type == STALE_TASK
