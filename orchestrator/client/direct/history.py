"""Reads the record of changes, and says how long Temporal keeps runs."""

from temporalio.client import Client as Temporal

from orchestrator.client.calls.history import Retention
from orchestrator.client.direct.workers import ask_worker
from orchestrator.client.transport import Empty
from orchestrator.connection import translate_rpc_errors
from orchestrator.history.paging import position_of
from orchestrator.history.retention import retention_of
from runner.history.contract import READ_WORKFLOW, HistoryPage, HistoryQuery


async def history(temporal: Temporal, query: HistoryQuery) -> HistoryPage:
    """A page of changes and freezes, newest first."""
    if query.cursor:
        # A bad one is the caller's mistake, not the worker's failure.
        position_of(query.cursor)
    return await ask_worker(temporal, READ_WORKFLOW, query, HistoryPage, "read the history")


async def retention(temporal: Temporal, _: Empty) -> Retention:
    """How long Temporal keeps a run after it has ended."""
    with translate_rpc_errors(temporal):
        return Retention(period=await retention_of(temporal))
