"""Carries our failures through Temporal's, and reads them back."""

from contextlib import suppress

from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from cloud_ops.core.execution import Status
from providers.outcomes import Notice, OperationFailed
from runner.contract import PIPELINE_WORKFLOW, RESULT_FAILURE, STATE_UNKNOWN, WorkflowResult


def as_activity_failure(failure: OperationFailed) -> ApplicationError:
    details = {"notices": [notice.model_dump() for notice in failure.notices], "untouched": failure.untouched}
    details |= {"evidence": failure.evidence} if failure.evidence else {}
    return ApplicationError(str(failure), details, type=OperationFailed.__name__, non_retryable=True)


def business_failure(error: BaseException) -> OperationFailed | None:
    """The failure that `as_activity_failure` wrapped, if this is one."""
    cause = error.cause if isinstance(error, ActivityError) else error
    if not (isinstance(cause, ApplicationError) and cause.type == OperationFailed.__name__):
        return None
    failure = OperationFailed.of(Notice.model_validate(notice) for notice in cause.details[0]["notices"])
    failure.untouched = cause.details[0]["untouched"]
    failure.evidence = cause.details[0].get("evidence")
    return failure


def result_from_failure(cause: BaseException | None, id: str, operation_type: str) -> WorkflowResult:
    """The result of a workflow that did not complete: the one that it carries, or else STATE_UNKNOWN."""
    if isinstance(cause, ApplicationError) and cause.type == RESULT_FAILURE:
        with suppress(ValueError, IndexError):
            return WorkflowResult.model_validate(cause.details[0])
    # A pipeline's operations are workflows of their own, which are cancelled when it ends.
    undone = (
        ". Its running operations undo themselves, and its finished stages stay done"
        if operation_type == PIPELINE_WORKFLOW
        else ", so nothing was undone"
    )
    message = f"{id} ended without a result ({cause}){undone}. Check `cloudops clusters`."
    return WorkflowResult(
        status=Status.CANCELLED if isinstance(cause, CancelledError) else Status.WORKFLOW_FAILED,
        operation_id=id,
        operation_type=operation_type,
        errors=[Notice(code=STATE_UNKNOWN, message=message)],
    )
