"""Reads the record from Temporal, which keeps a run only for the namespace's retention period."""

import asyncio
import re
from datetime import UTC, datetime, timedelta

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowExecution

from cloud_ops.core.execution import Status
from cloud_ops.core.naming import cluster_of
from orchestrator.history.entries import entries_of
from orchestrator.history.paging import page_of, position_of
from orchestrator.history.retention import retention_of
from runner.contract import MEMO_KEY, RUNNER_WORKFLOW, ChangeNote, ChangeTarget, RunMemo, WorkflowResult
from runner.history.contract import ENTRY_MEMO, RECORD_FREEZE_WORKFLOW, HistoryEntry, HistoryPage, HistoryQuery
from runner.identity import person
from runner.lock.activities import unless_gone
from runner.results import result_of_run

SUMMARY = re.compile(r"(?!plan |find)(?P<type>\S+)(?: (?!in )(?P<subject>\S+))?")
RESULTS_AT_ONCE = 10


async def page_from_temporal(temporal: Temporal, query: HistoryQuery) -> HistoryPage:
    """Temporal lists what has ended with the latest ending first, so the search stops once the page is full."""
    position = position_of(query.cursor) if query.cursor else None
    clauses = [f"WorkflowType IN ('{RUNNER_WORKFLOW}', '{RECORD_FREEZE_WORKFLOW}')", "ExecutionStatus != 'Running'"]
    if query.since:
        clauses.append(f"CloseTime >= '{query.since.astimezone(UTC).isoformat()}'")
    if ends := [time for time in (query.until, position and position[0]) if time]:
        # Temporal's own times are finer than ours.
        clauses.append(f"CloseTime <= '{(min(ends) + timedelta(milliseconds=1)).astimezone(UTC).isoformat()}'")
    found: list[tuple[WorkflowExecution, list[HistoryEntry]]] = []
    count = 0
    async for run in temporal.list_workflows(" AND ".join(clauses)):
        if count > query.limit and run.close_time != found[-1][0].close_time:
            break
        if wanted := [each for each in await _outline(run) if _admits(query, position, each)]:
            found.append((run, wanted))
            count += len(wanted)
    slots = asyncio.Semaphore(RESULTS_AT_ONCE)
    parts = await asyncio.gather(*(_completed(temporal, slots, *each) for each in found))
    entries = sorted((each for part in parts for each in part), key=lambda each: (each.time, each.id), reverse=True)
    page = page_of(entries, query.limit)
    page.reaches_back_to = datetime.now(UTC) - await retention_of(temporal)  # noqa: TID251 (it runs in an activity)
    return page


async def _outline(run: WorkflowExecution, result: WorkflowResult | None = None) -> list[HistoryEntry]:
    """The run's rows. Without its result they lack only the error and what was left behind."""
    ended = run.close_time or run.start_time
    if run.workflow_type == RECORD_FREEZE_WORKFLOW:
        entry: HistoryEntry | None = await run.memo_value(ENTRY_MEMO, None, type_hint=HistoryEntry)
        return [entry.model_copy(update={"time": ended})] if entry else []
    memo = await run.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)
    if (note := memo.change or _note_from_summary(memo)) is None:
        return []
    outline = WorkflowResult(status=memo.status or Status.WORKFLOW_FAILED, operation_id=run.id, operation_type="")
    return entries_of(note, result or outline, run.run_id, ended)


def _note_from_summary(memo: RunMemo) -> ChangeNote | None:
    """For a run of format 1, or one that was terminated before it had noted anything."""
    refused_as_input = memo.status is not None and memo.engine is None
    if refused_as_input or not memo.account or not (words := SUMMARY.match(memo.summary)):
        return None
    return ChangeNote(
        operation_type=words["type"],
        account=memo.account,
        actor=memo.actor or "unknown",
        reason=memo.reason,
        targets=[ChangeTarget(service=words["subject"] and cluster_of(words["subject"]))],
    )


async def _completed(
    temporal: Temporal, slots: asyncio.Semaphore, run: WorkflowExecution, outlines: list[HistoryEntry]
) -> list[HistoryEntry]:
    if outlines[0].status != Status.SUCCEEDED:
        async with slots:
            with unless_gone():
                wanted = {each.id for each in outlines}
                entries = await _outline(run, await result_of_run(temporal, run.id, run.run_id))
                return [each for each in entries if each.id in wanted]
    return outlines


def _admits(query: HistoryQuery, position: tuple[datetime, str] | None, entry: HistoryEntry) -> bool:
    return (
        (query.service is None or query.service.lower() == (entry.service or "").lower())
        and (query.accounts is None or entry.account in query.accounts)
        and (query.by is None or person(query.by) in person(entry.actor))
        and (query.until is None or entry.time < query.until)
        and (position is None or (entry.time, entry.id) < position)
    )
