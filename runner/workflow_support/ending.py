"""How a workflow records what it is for, and ends with a `WorkflowResult`."""

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from cloud_ops.core.execution import Status
from runner import search_attributes
from runner.contract import MEMO_KEY, RESULT_FAILURE, RunMemo, WorkflowResult

# Earlier releases wrote none of these, so a run that they began must replay with no update for their sake.
UNCOMPARED = {"accounts", "services", "regions", "images"}


def recorded_memo() -> RunMemo:
    """The run's memo, or an empty one: another client may have put anything under that key."""
    try:
        memo: RunMemo = workflow.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)
    except (ValueError, RuntimeError):
        return RunMemo()
    return memo


def record_memo(memo: RunMemo, *, searchable: bool = False, if_changed: bool = False) -> None:
    """Sets what a listing says of this run."""
    if not if_changed or memo.model_dump(exclude=UNCOMPARED) != recorded_memo().model_dump(exclude=UNCOMPARED):
        workflow.upsert_memo({MEMO_KEY: memo})
    if searchable:
        search_attributes.publish(memo)


def finish_run(result: WorkflowResult, memo: RunMemo, *, searchable: bool = False) -> WorkflowResult:
    """Records the status for listings, and gives what the workflow returns."""
    left = len(result.left_behind) or int(result.needs_attention)
    ended = memo.model_copy(update={"status": result.status, "left_behind": left})
    record_memo(ended, searchable=searchable)
    return fail_unless_decided(result)


def fail_unless_decided(result: WorkflowResult) -> WorkflowResult:
    """Makes WORKFLOW_FAILED a failure in Temporal too, carrying the result. Any other status completes the run."""
    if result.status is Status.WORKFLOW_FAILED:
        raise ApplicationError(result.errors[0].message, result, type=RESULT_FAILURE, non_retryable=True)
    return result
