"""Reads from Temporal what a run is doing just now."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio.api.common.v1 import WorkflowExecution as Execution
from temporalio.api.enums.v1 import PendingActivityState, WorkflowTaskFailedCause
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import Client as Temporal
from temporalio.client import (
    WorkflowExecutionDescription,
    WorkflowHandle,
    WorkflowQueryFailedError,
)
from temporalio.service import RPCError

from orchestrator.client.views import Activity, RunStatus
from orchestrator.pipelines.contract import PipelineProgress
from providers.watching import WatchProgress
from runner.contract import PROGRESS_QUERY, RUNNER_WORKFLOW

QUERY_TIMEOUT = timedelta(seconds=5)
# Temporal fails a task with this when a signal arrives just as the run ends. Nothing is wrong.
OVERTAKEN_BY_AN_EVENT = WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND
MAX_FAILURE_LENGTH = 500


async def progress_of(handle: WorkflowHandle[Any, Any]) -> PipelineProgress | None:
    try:
        progress: PipelineProgress = await handle.query(
            PROGRESS_QUERY, result_type=PipelineProgress, rpc_timeout=QUERY_TIMEOUT
        )
    except (RPCError, WorkflowQueryFailedError):
        return None
    return progress


async def workflow_task_failure_of(temporal: Temporal, run: WorkflowExecutionDescription) -> str | None:
    """The last failure of a workflow task, unless the run has got any further since.

    The count of attempts cannot tell: a query makes a worker complete the task with nothing done, which resets it.
    """
    if not run.raw_description.HasField("pending_workflow_task"):
        return None
    request = GetWorkflowExecutionHistoryReverseRequest(
        namespace=temporal.namespace, execution=Execution(workflow_id=run.id, run_id=run.run_id), maximum_page_size=50
    )
    more_happened = False
    for event in (await temporal.workflow_service.get_workflow_execution_history_reverse(request)).history.events:
        more_happened |= not (event.WhichOneof("attributes") or "").startswith("workflow_task_")
        if more_happened and event.HasField("workflow_task_completed_event_attributes"):
            break
        failed = event.workflow_task_failed_event_attributes
        if failed.HasField("failure") and failed.cause != OVERTAKEN_BY_AN_EVENT:
            return str(await temporal.data_converter.decode_failure(failed.failure))[:MAX_FAILURE_LENGTH]
    return None


def activities_of(run: WorkflowExecutionDescription) -> list[PendingActivityInfo]:
    """Temporal goes on listing a wait that the run has given up, until its worker has heard of that."""
    given_up = PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED
    return [each for each in run.raw_description.pending_activities if each.state != given_up]


async def activity_of(temporal: Temporal, pending: PendingActivityInfo) -> Activity:
    beats = await temporal.data_converter.decode(pending.heartbeat_details.payloads)
    failed = pending.HasField("last_failure")
    return Activity(
        name=pending.activity_type.name,
        attempt=pending.attempt,
        last_error=str(await temporal.data_converter.decode_failure(pending.last_failure)) if failed else None,
        detail=beats[0].get("detail") or None if beats and isinstance(beats[0], dict) else None,
    )


async def add_holds_of_operations(temporal: Temporal, run: WorkflowExecutionDescription, status: RunStatus) -> None:
    """For a pipeline. A held release is being watched, so its operations are asked only while one is."""
    if status.progress and status.watches:
        ids = running_operations(run)
        for each in filter(None, await asyncio.gather(*(progress_of(temporal.get_workflow_handle(id)) for id in ids))):
            status.progress.holds += each.holds
            status.progress.can_pause |= each.can_pause


def running_operations(pipeline: WorkflowExecutionDescription) -> list[str]:
    children = pipeline.raw_description.pending_children
    return sorted(each.workflow_id for each in children if each.workflow_type_name == RUNNER_WORKFLOW)


async def watches_of(temporal: Temporal, run: WorkflowExecutionDescription) -> list[WatchProgress]:
    """Reads them from the heartbeats of the run's activities, and of its operations if it is a pipeline."""
    pending = activities_of(run)
    for id in running_operations(run):
        with suppress(RPCError):
            pending += activities_of(await temporal.get_workflow_handle(id).describe())
    beats = [beat for each in pending for beat in await temporal.data_converter.decode(each.heartbeat_details.payloads)]
    shown = [(beat.get("watch") or {}).get("progress") for beat in beats if isinstance(beat, dict)]
    return sorted(map(WatchProgress.model_validate, filter(None, shown)), key=lambda each: each.region)
