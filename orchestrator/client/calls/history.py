"""The calls on the record of changes."""

from datetime import timedelta

from orchestrator.client.transport import Empty, call
from runner.contract import Wire
from runner.history.contract import HistoryPage, HistoryQuery


class Retention(Wire):
    period: timedelta


history = call("GET", "/history", HistoryQuery, HistoryPage, "history:history")
retention = call("GET", "/retention", Empty, Retention, "history:retention")
