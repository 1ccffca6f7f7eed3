"""Reads from Temporal what a run was asked, and how it ended."""

from typing import Any

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowFailureError, WorkflowHandle

from runner.contract import WorkflowResult
from runner.workflow_support.failures import result_from_failure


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
    workflow, argument = await started_with(temporal, handle)
    operation_type = str(argument.get("operationType", workflow)) if isinstance(argument, dict) else workflow
    return result_from_failure(cause, id, operation_type)
