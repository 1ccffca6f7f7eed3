"""Starts operations, and reads and stops runs of either kind."""

from temporalio.client import Client as Temporal

from orchestrator.client.calls.runs import (
    Acknowledgement,
    Cancellation,
    Ending,
    RunAttempt,
    RunExists,
    RunId,
    StartOperation,
)
from orchestrator.client.direct import acknowledging
from orchestrator.client.direct.finding import find_runs
from orchestrator.client.direct.progress import (
    activities_of,
    activity_of,
    add_holds_of_operations,
    progress_of,
    watches_of,
    workflow_task_failure_of,
)
from orchestrator.client.direct.starting import run_exists, start_once
from orchestrator.client.direct.steering import steer
from orchestrator.client.listing import RunPage, RunQuery
from orchestrator.client.runs import check_size, new_id
from orchestrator.client.views import RUNNING, RunStatus
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from runner.contract import RUNNER_WORKFLOW
from runner.holds import Continue, Pause, Steered
from runner.outcome.model import RunOutcome
from runner.outcome.reading import read_outcome
from runner.results import result_of_run
from runner.stage_context import memo_of


async def start_operation(temporal: Temporal, start: StartOperation) -> RunId:
    """Starts an operation. The same id and request attach to the earlier run, unless it failed and `retryFailed`."""
    # Only Temporal's own record says what an earlier run did.
    request = start.request.model_copy(update={"earlier": None})
    check_size(request)
    id = new_id(request.operation_type) if start.id is None else start.id
    await start_once(temporal, RUNNER_WORKFLOW, request.to_wire(), id, memo_of(request), start.retry_failed)
    return RunId(id=id)


async def list_runs(temporal: Temporal, query: RunQuery) -> RunPage:
    """A page of operations and pipelines. A page may be short, or empty, and still have a `nextCursor`."""
    with translate_rpc_errors(temporal):
        return await find_runs(temporal, query)


async def exists(temporal: Temporal, run: RunId) -> RunExists:
    """Whether a run has this id."""
    return RunExists(exists=await run_exists(temporal, run.id))


async def status(temporal: Temporal, run: RunAttempt) -> RunStatus:
    """What a run is doing, or how it ended."""
    handle = temporal.get_workflow_handle(run.id, run_id=run.attempt)
    with translate_rpc_errors(temporal, run.id):
        description = await handle.describe()
        status = await RunStatus.of(description)
        if status.status != RUNNING:
            status.result = result = await result_of_run(temporal, run.id, description.run_id)
            # The result decides: some runs of earlier releases recorded no status in their memo.
            status.status = result.status
            status.needs_attention = result.needs_attention
            return await acknowledging.as_acknowledged(temporal, status)
        status.workflow_task_failure = await workflow_task_failure_of(temporal, description)
        # Each query of a run that workers fail on would add to its history.
        status.progress = None if status.workflow_task_failure else await progress_of(handle)
        for pending in activities_of(description)[:1]:
            status.activity = await activity_of(temporal, pending)
        status.watches = await watches_of(temporal, description)
        await add_holds_of_operations(temporal, description, status)
        return status


async def outcome(temporal: Temporal, run: RunAttempt) -> RunOutcome:
    """What came of a run that has ended, with its earlier attempts. Where it cannot say what serves, that is read."""
    with translate_rpc_errors(temporal, run.id):
        described = await temporal.get_workflow_handle(run.id, run_id=run.attempt).describe()
        if described.close_time is None:
            raise Refused("STILL_RUNNING", f"{run.id} has not ended. Ask for its status.")
        return await read_outcome(temporal, run.id, described.run_id)


async def result(temporal: Temporal, run: RunId) -> Ending:
    """Waits for a run's result. Over HTTP the answer comes within a few seconds: ask again while it is null."""
    with translate_rpc_errors(temporal, run.id):
        return Ending(result=await result_of_run(temporal, run.id))


async def cancel(temporal: Temporal, run: RunId) -> Cancellation:
    """Asks a run to stop and undo itself."""
    handle = temporal.get_workflow_handle(run.id)
    with translate_rpc_errors(temporal, run.id):
        if running := (await handle.describe()).close_time is None:
            await handle.cancel()
    return Cancellation(cancel_requested=running)


async def pause(temporal: Temporal, request: Pause) -> Steered:
    """Holds a release before it next moves traffic. Its watch goes on."""
    with translate_rpc_errors(temporal, request.id):
        return await steer(temporal, request)


async def continue_run(temporal: Temporal, request: Continue) -> Steered:
    """Lets what is held go on. With the `operationId` and `number` of one of `progress.holds`, it is safe to repeat."""
    with translate_rpc_errors(temporal, request.id):
        return await steer(temporal, request)


async def acknowledge(temporal: Temporal, given: Acknowledgement) -> RunId:
    """Says that what a run left behind has been dealt with, so that listings stop asking for attention."""
    with translate_rpc_errors(temporal, given.id):
        await acknowledging.acknowledge(temporal, given)
    return RunId(id=given.id)
