"""Notes that someone has dealt with what a run left behind.

Nothing about a run can be changed once it has ended, so the note is a workflow of its own. It ends later than the
run, and so Temporal keeps it for longer.
"""

from typing import Annotated

from pydantic import Field
from temporalio import workflow
from temporalio.client import Client as Temporal
from temporalio.client import WorkflowExecution
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.client.runs import start_run
from orchestrator.client.transport import Arguments
from orchestrator.client.views import RunSummary
from orchestrator.errors import Refused
from runner.contract import MAX_JUSTIFICATION, MEMO_KEY, RunMemo
from runner.identity import Identity, identity_of

ACKNOWLEDGEMENT_WORKFLOW = "cloudops.Acknowledgement"


class Acknowledgement(Arguments):
    id: str
    actor: Annotated[str | None, Field(max_length=200)] = None
    reason: Annotated[str | None, Field(max_length=MAX_JUSTIFICATION)] = None
    # Set by `cloudops serve`, for a caller who has signed in.
    identity: Identity | None = None


@workflow.defn(name=ACKNOWLEDGEMENT_WORKFLOW)
class Acknowledged:
    @workflow.run
    async def run(self, note: dict[str, str]) -> None:
        """Its id and its memo say everything."""


async def acknowledge(temporal: Temporal, given: Acknowledgement) -> None:
    """A second acknowledgement of the same run changes nothing."""
    run = await temporal.get_workflow_handle(given.id).describe()
    if not (await RunSummary.of(run)).needs_attention:
        raise Refused("NOTHING_LEFT", f"{given.id} has left nothing behind, or is still running.")
    actor = identity_of(given.identity, given.actor).name
    memo = RunMemo(summary=f"Acknowledge {given.id}", actor=actor, reason=given.reason)
    await start_run(temporal, ACKNOWLEDGEMENT_WORKFLOW, {"id": given.id}, _note_id(run), memo)


async def summary_of(temporal: Temporal, run: WorkflowExecution) -> RunSummary:
    """What a listing says of the run. It costs a call only for one that left something behind."""
    summary = await RunSummary.of(run)
    if summary.needs_attention:
        try:
            note = await temporal.get_workflow_handle(_note_id(run)).describe()
        except RPCError as error:
            if error.status is not RPCStatusCode.NOT_FOUND:
                raise
        else:
            memo = await note.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)
            summary.needs_attention, summary.acknowledged_by = False, memo.actor
    return summary


def _note_id(run: WorkflowExecution) -> str:
    # By the run's own id, so that a retry which leaves something behind is listed again.
    return f"acknowledged/{run.run_id}"
