"""Reads the record of changes, and says how long Temporal keeps runs."""

from datetime import timedelta

from temporalio.client import Client as Temporal

from orchestrator.client.calls.workers import ask_worker
from orchestrator.client.transport import Empty, call
from orchestrator.connection import translate_rpc_errors
from orchestrator.history.paging import position_of
from orchestrator.history.retention import retention_of
from runner.contract import Wire
from runner.history.contract import READ_WORKFLOW, HistoryPage, HistoryQuery


class Retention(Wire):
    period: timedelta


@call("GET", "/history")
async def history(temporal: Temporal, query: HistoryQuery) -> HistoryPage:
    """A page of changes and freezes, newest first."""
    if query.cursor:
        # A bad one is the caller's mistake, not the worker's failure.
        position_of(query.cursor)
    return await ask_worker(temporal, READ_WORKFLOW, query, HistoryPage, "read the history")


@call("GET", "/retention")
async def retention(temporal: Temporal, _: Empty) -> Retention:
    """How long Temporal keeps a run after it has ended."""
    with translate_rpc_errors(temporal):
        return Retention(period=await retention_of(temporal))
