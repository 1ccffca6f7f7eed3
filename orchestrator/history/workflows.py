"""Writes and reads the record. Each write is a workflow of its own, so a database outage holds up nothing else."""

from datetime import timedelta

from pydantic import BaseModel
from temporalio import workflow
from temporalio.common import RetryPolicy

from orchestrator.history.entries import announcement, is_trouble
from orchestrator.notifications.delivery import announce
from orchestrator.notifications.message import EndedRun, run_page
from runner.contract import TASK_QUEUE
from runner.history.contract import (
    ENTRY_MEMO,
    READ_WORKFLOW,
    RECORD_FREEZE_WORKFLOW,
    FreezeRecording,
    HistoryEntry,
    HistoryPage,
    HistoryQuery,
)
from runner.history.notes import RECORD_WORKFLOW, Recording
from runner.identity import asker
from runner.workflow_support.naming import wait_queue

AWAIT_ACTIVITY = "AwaitChangeEnd"
WRITE_ACTIVITY = "WriteHistoryEntries"
READ_ACTIVITY = "ReadHistoryPage"
# A database that hangs must not use up the slots that cloud writes need.
QUEUE = wait_queue(TASK_QUEUE)
FOR_EVER = RetryPolicy(maximum_interval=timedelta(seconds=30))


class Entries(BaseModel):
    entries: list[HistoryEntry]


@workflow.defn(name=RECORD_WORKFLOW)
class RecordChange:
    """Follows one run from outside, so that it is recorded even if it is terminated."""

    @workflow.run
    async def run(self, recording: Recording) -> None:
        note, page = recording.note, run_page(recording.operation_id)
        if recording.breaks_glass:
            what = " ".join(dict.fromkeys([note.operation_type, *(each.service or "" for each in note.targets)]))
            heading = f"{asker(note.actor, note.verified)} is breaking glass in {note.account}: {note.break_glass}"
            await announce([heading, f"{what.strip()} ({recording.operation_id})"], page=page)
        ended: Entries = await workflow.execute_activity(
            AWAIT_ACTIVITY,
            recording,
            result_type=Entries,
            task_queue=QUEUE,
            start_to_close_timeout=timedelta(days=30),
            heartbeat_timeout=timedelta(seconds=30),
            retry_policy=FOR_EVER,
        )
        if recording.announce or (recording.announce_trouble and is_trouble(ended.entries[0])):
            about = EndedRun(id=recording.operation_id, run_id=recording.run_id)
            await announce(announcement(ended.entries), page=page, about=about)
        if recording.store:
            await _store(ended)


@workflow.defn(name=RECORD_FREEZE_WORKFLOW)
class RecordFreeze:
    """Records one row that is no operation's: a freeze, its lifting, a pause, a continue, or a judgment's denial."""

    @workflow.run
    async def run(self, recording: FreezeRecording) -> None:
        if recording.announcement:
            await announce([recording.announcement], page="/freezes")
        if recording.lines:
            await announce(recording.lines, page=run_page(recording.operation_id))
        if recording.store and recording.entry:
            await _store(Entries(entries=[recording.entry]))


@workflow.defn(name=READ_WORKFLOW)
class ReadHistory:
    """A worker does the reading, so that a client needs no access to the database."""

    @workflow.run
    async def run(self, query: HistoryQuery) -> HistoryPage:
        page: HistoryPage = await workflow.execute_activity(
            READ_ACTIVITY,
            query,
            result_type=HistoryPage,
            task_queue=QUEUE,
            start_to_close_timeout=timedelta(minutes=1),
            retry_policy=RetryPolicy(maximum_attempts=2),
        )
        return page


async def record_entry(entry: HistoryEntry, *, store: bool, announcement: str = "") -> None:
    """Hands the row to a workflow that outlives the caller's."""
    await workflow.start_child_workflow(
        RecordFreeze.run,
        FreezeRecording(entry=entry, store=store, announcement=announcement),
        id=f"record/{entry.id}",
        memo={ENTRY_MEMO: entry},
        parent_close_policy=workflow.ParentClosePolicy.ABANDON,
    )


async def _store(entries: Entries) -> None:
    await workflow.execute_activity(
        WRITE_ACTIVITY, entries, task_queue=QUEUE, start_to_close_timeout=timedelta(minutes=1), retry_policy=FOR_EVER
    )
