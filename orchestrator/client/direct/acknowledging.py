"""Notes that someone has dealt with what a run left behind.

Nothing about a run can be changed once it has ended, so the note is a workflow of its own. It ends later than the
run, and so Temporal keeps it for longer.
"""

from typing import TypeVar

from temporalio import workflow
from temporalio.client import Client as Temporal
from temporalio.client import WorkflowExecution

from orchestrator.client.calls.runs import Acknowledgement
from orchestrator.client.direct.starting import start_run
from orchestrator.client.views import RunSummary
from orchestrator.errors import Refused
from runner.contract import RUNNER_WORKFLOW, RunMemo
from runner.identity import identity_of
from runner.lock.activities import unless_gone
from runner.outcome.reading import (
    ACKNOWLEDGEMENT_WORKFLOW,
    acknowledgement_id,
    acknowledger_of,
    attempts_of,
    children_of,
)
from runner.results import result_of_run

Summary = TypeVar("Summary", bound=RunSummary)


@workflow.defn(name=ACKNOWLEDGEMENT_WORKFLOW)
class Acknowledged:
    @workflow.run
    async def run(self, note: dict[str, str]) -> None:
        """Its id and its memo say everything."""


async def acknowledge(temporal: Temporal, given: Acknowledgement) -> None:
    """It covers every attempt of the run, and their operations. A second acknowledgement changes nothing."""
    owed = [each for run, _ in await attempts_of(temporal, given.id) for each in await _owed(temporal, run)]
    if not owed:
        raise Refused("NOTHING_LEFT", f"{given.id} has left nothing behind, or is still running.")
    actor = identity_of(given.identity, given.actor).name
    memo = RunMemo(summary=f"Acknowledge {given.id}", actor=actor, reason=given.reason)
    for run_id in owed:
        await start_run(temporal, ACKNOWLEDGEMENT_WORKFLOW, {"id": given.id}, acknowledgement_id(run_id), memo)


async def as_acknowledged(temporal: Temporal, summary: Summary) -> Summary:
    """It costs a call only for a run that left something behind."""
    if summary.needs_attention and summary.attempt_id:
        summary.acknowledged_by = await acknowledger_of(temporal, summary.attempt_id)
        summary.needs_attention = summary.acknowledged_by is None
    return summary


async def _owed(temporal: Temporal, run: WorkflowExecution) -> list[str]:
    """The ids of the attempt and of its operations, as far as they left something behind. Its own comes last."""
    if run.close_time is None:
        return []
    listed = (await RunSummary.of(run)).needs_attention
    if not (listed or (await result_of_run(temporal, run.id, run.run_id)).needs_attention):
        return []
    owed = []
    for child in await children_of(temporal, run.id, run.run_id) if run.workflow_type != RUNNER_WORKFLOW else []:
        if child.result and child.result.needs_attention:
            with unless_gone():
                described = await temporal.get_workflow_handle(child.id, run_id=child.run_id).describe()
                owed += await _owed(temporal, described)
    return [*owed, run.run_id]
