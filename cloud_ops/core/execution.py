"""Runs an operation to one of its four endings."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from cloud_ops.core.runtime import Interrupted, RetriesExhausted
from cloud_ops.core.shown import Shown
from providers.outcomes import Change, Notice, OperationFailed

# Every client needs the endings, and none needs the engine.
if TYPE_CHECKING:
    from cloud_ops.core.context import Context
    from cloud_ops.core.inputs import OperationInput
    from cloud_ops.core.operation import CloudOperation, Credentials


class Status(StrEnum):
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    WORKFLOW_FAILED = "WORKFLOW_FAILED"


@dataclass
class Outcome:
    """How an operation ended, before it is given its id and becomes a `WorkflowResult`."""

    status: Status
    output: dict[str, Any] = field(default_factory=dict)
    errors: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    rolled_back: list[Change] = field(default_factory=list)
    left_behind: list[Change] = field(default_factory=list)


def outcome_from_exception(error: Exception) -> Outcome:
    """What an exception means for the result."""
    if isinstance(error, OperationFailed):
        return Outcome(Status.FAILED, errors=list(error.notices))
    if isinstance(error, Interrupted):
        status, code, message = Status.CANCELLED, "PREEMPTED" if error.preempted_by else "CANCELLED", str(error)
    elif isinstance(error, RetriesExhausted):
        status, code, message = Status.WORKFLOW_FAILED, "RETRIES_EXHAUSTED", str(error)
    else:
        status, code = Status.WORKFLOW_FAILED, "INTERNAL_ERROR"
        message = f"The operation has a bug: {type(error).__name__}: {error}"
    return Outcome(status, errors=[Notice(code=code, message=message)])


async def execute(operation: CloudOperation[Any, Any], input: OperationInput, credentials: Credentials) -> Outcome:
    context: Context = operation.context
    try:
        context.output = await operation.operate(input, credentials)
        outcome = Outcome(Status.SUCCEEDED)
    except Exception as error:
        outcome = outcome_from_exception(error)
        outcome.errors += [each for each in dict.fromkeys(context.errors) if each not in outcome.errors]
        outcome.errors += await context.unwind(isinstance(error, Interrupted) and error.preempted_by is not None)
    if context.planning:
        succeeded = outcome.status is Status.SUCCEEDED
        outcome.output = {"plan": [write.model_dump() for write in context.plan]} if succeeded else {}
        for key in ("differences", "approach", "waits"):
            if succeeded and (listed := getattr(context, key)):
                outcome.output[key] = [each.model_dump() for each in listed]
        if succeeded and (context.intents or context.shipped):
            shown = Shown(at=context.asked_at, intents=context.intents, images=sorted(set(context.shipped)))
            outcome.output["shown"] = shown.model_dump(mode="json")
    elif context.output is not None:
        outcome.output = context.output.model_dump(mode="json", by_alias=True)
    outcome.warnings = context.warnings
    outcome.changes = context.saga.changes()
    outcome.rolled_back = context.saga.rolled_back
    outcome.left_behind = context.saga.left_behind
    return outcome
