"""Gathers what a run's outcome is made of: its attempts, their operations and, where those cannot say, the cloud."""

import asyncio
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowExecutionDescription, WorkflowFailureError

from runner.contract import (
    CANARY_WORKFLOW,
    CLUSTERS_WORKFLOW,
    FOLLOWS_KEY,
    MEMO_KEY,
    RUNNER_WORKFLOW,
    TASK_QUEUE,
    ClusterQuery,
    Deployed,
    RunMemo,
    WorkflowResult,
)
from runner.lock.activities import unless_gone
from runner.outcome.model import Attempt, RunOutcome, ServiceOutcome
from runner.outcome.summing_up import ANY_REGION, Part, as_read, sum_up
from runner.results import result_of_run, started_with

ACKNOWLEDGEMENT_WORKFLOW = "cloudops.Acknowledgement"
# Someone is waiting for the answer, and can do without this part of it.
READ_SECONDS = 20


@dataclass(frozen=True)
class Child:
    id: str
    run_id: str
    workflow: str
    stage_context: dict[str, Any]
    # None while it runs.
    result: WorkflowResult | None


async def read_outcome(temporal: Temporal, id: str, run_id: str | None = None) -> RunOutcome:
    """Of the attempt and all before it. It waits for a run that has not ended."""
    ending = await result_of_run(temporal, id, run_id)
    attempts, parts, undoing = [], [], False
    for run, argument in await attempts_of(temporal, id, run_id):
        result = ending if run.run_id == run_id else await result_of_run(temporal, id, run.run_id)
        by = await acknowledger_of(temporal, run.run_id) if result.needs_attention else None
        attempts.append(
            Attempt(
                attempt_id=run.run_id,
                status=result.status,
                started=run.start_time,
                needs_attention=result.needs_attention and by is None,
                acknowledged_by=by,
            )
        )
        if run.workflow_type in (RUNNER_WORKFLOW, CANARY_WORKFLOW):
            parts.append(Part(result, _stage_context(argument)))
        else:
            children = await children_of(temporal, id, run.run_id)
            parts += [Part(each.result, each.stage_context) for each in children if each.result]
            undoing |= any(each.result is None for each in children)
    outcome = sum_up(result, parts, attempts, undoing=undoing)
    await _read_unknown(temporal, outcome)
    return outcome


async def attempts_of(
    temporal: Temporal, id: str, run_id: str | None = None
) -> list[tuple[WorkflowExecutionDescription, Any]]:
    """The attempt and those before it that Temporal still has, oldest first, each with its argument."""

    async def read(run_id: str | None) -> str | None:
        run = await temporal.get_workflow_handle(id, run_id=run_id).describe()
        _, argument = await started_with(temporal, temporal.get_workflow_handle(id, run_id=run.run_id))
        found.insert(0, (run, argument))
        # A pipeline that an earlier release resumed says so only in its request.
        resumes = argument.get("resumes") if isinstance(argument, dict) else None
        earlier = await run.memo_value(FOLLOWS_KEY, resumes)
        return earlier if isinstance(earlier, str) and not any(earlier == each.run_id for each, _ in found) else None

    found: list[tuple[WorkflowExecutionDescription, Any]] = []
    earlier = await read(run_id)
    with unless_gone():
        while earlier and is_run_id(earlier):
            earlier = await read(earlier)
    return found


async def children_of(temporal: Temporal, id: str, run_id: str) -> list[Child]:
    """The operations and canaries that a run started, in order. Its history has them even if it was terminated."""
    asked: dict[int, Any] = {}
    started, results = [], {}
    async for event in temporal.get_workflow_handle(id, run_id=run_id).fetch_history_events():
        if event.HasField("start_child_workflow_execution_initiated_event_attributes"):
            asked[event.event_id] = event.start_child_workflow_execution_initiated_event_attributes.input.payloads
        elif event.HasField("child_workflow_execution_started_event_attributes"):
            started.append(event.child_workflow_execution_started_event_attributes)
        elif event.HasField("child_workflow_execution_completed_event_attributes"):
            completed = event.child_workflow_execution_completed_event_attributes
            results[completed.initiated_event_id] = completed.result.payloads
    children = []
    for each in started:
        if each.workflow_type.name not in (RUNNER_WORKFLOW, CANARY_WORKFLOW):
            continue
        child, result = each.workflow_execution, None
        (argument,) = await temporal.data_converter.decode(asked[each.initiated_event_id])
        with unless_gone():
            if each.initiated_event_id in results:
                (result,) = await temporal.data_converter.decode(results[each.initiated_event_id], [WorkflowResult])
            elif (await temporal.get_workflow_handle(child.workflow_id, run_id=child.run_id).describe()).close_time:
                result = await result_of_run(temporal, child.workflow_id, child.run_id)
            children.append(
                Child(child.workflow_id, child.run_id, each.workflow_type.name, _stage_context(argument), result)
            )
    return children


def acknowledgement_id(run_id: str) -> str:
    # By the attempt, so that a retry which leaves something behind is listed again.
    return f"acknowledged/{run_id}"


async def acknowledger_of(temporal: Temporal, run_id: str) -> str | None:
    """Who said that what the attempt left has been dealt with."""
    with unless_gone():
        note = await temporal.get_workflow_handle(acknowledgement_id(run_id)).describe()
        return (await note.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)).actor or "someone"
    return None


async def _read_unknown(temporal: Temporal, outcome: RunOutcome) -> None:
    async def read(each: ServiceOutcome) -> list[ServiceOutcome]:
        if each.serving is not None:
            return [each]
        at = datetime.now(UTC)  # noqa: TID251 (no workflow runs this)
        region = None if each.region == ANY_REGION else each.region
        try:
            deployed: Deployed = await temporal.execute_workflow(
                CLUSTERS_WORKFLOW,
                ClusterQuery(application=each.service, account=each.account, region=region),
                id=f"{CLUSTERS_WORKFLOW}-{uuid.uuid4().hex[:12]}",  # noqa: TID251
                task_queue=TASK_QUEUE,
                result_type=Deployed,
                execution_timeout=timedelta(seconds=READ_SECONDS),
            )
        except WorkflowFailureError:
            outcome.unread.append(f"No worker read what serves {each.service} in time.")
            return [each]
        unlisted = deployed.errors + [one for one in deployed.warnings if each.cloud_provider in (None, one.field)]
        outcome.unread += [one.message for one in unlisted]
        missed = unlisted and not any(group.cluster == each.service for group in deployed.server_groups)
        return [each] if missed else as_read(each, deployed.server_groups, at)

    # A later entry for the same place is from a later operation.
    read_again = await asyncio.gather(*map(read, outcome.services))
    outcome.services = list({(e.account, e.service, e.region): e for some in read_again for e in some}.values())


def _stage_context(argument: Any) -> dict[str, Any]:
    """A run may have been started with anything."""
    bag = argument.get("stageContext") if isinstance(argument, dict) else None
    return bag if isinstance(bag, dict) else {}


def is_run_id(text: str) -> bool:
    try:
        uuid.UUID(text)
    except ValueError:
        return False
    return True
