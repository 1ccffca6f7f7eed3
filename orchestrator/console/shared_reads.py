"""Lets every viewer share one read, and keeps its last answer for when the next one fails or is slow."""

import asyncio
import logging
import math
import time
from collections import OrderedDict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from orchestrator.client.calls import freezes, history, runs, workers
from orchestrator.client.transport import Call, Transport
from orchestrator.client.views import RUNNING, RunStatus
from orchestrator.errors import CloudOpsError, Refused, Unavailable
from runner.contract import Deployed

log = logging.getLogger(__name__)
# How long an answer is used before it is read again.
USUAL_SECONDS = 3.0
FRESH_SECONDS: dict[Call[Any, Any], float] = {
    runs.status: 0.8,
    # A worker answers these, at the cost of a workflow each.
    workers.workers: 10,
    history.history: 10,
    freezes.list_freezes: 10,
    workers.clusters: 30,
    workers.versions: 30,
    # It reads the cloud for a run that ended unfinished.
    runs.outcome: 30,
}
# For an account in which a run has started or ended since the last read, and after a read that failed.
CHANGING_SECONDS = 5.0
# Reading the cloud takes at most a fifth of the time, so a large or throttled account is read less often.
REST_FACTOR = 4
# How long a page waits for a read: with an earlier answer to show instead, and with none.
PATIENCE_SECONDS, FIRST_PATIENCE_SECONDS = 1.0, 3.0
# A read that takes longer than this is worth a word on the page.
SLOW_SECONDS = 10
SLOW = "The answer is slow in coming."
MAX_ENTRIES = 1000


@dataclass
class Entry:
    answer: Any = None
    # When the read that gave the answer began.
    at: datetime | None = None
    # Of the latest read, if that failed.
    error: CloudOpsError | None = None
    reading: asyncio.Task[None] | None = None
    began: float = -math.inf
    ended: float = -math.inf

    @property
    def problem(self) -> str | None:
        """Why the answer is missing or old, if that is more than a read under way."""
        slow = self.reading and time.monotonic() - self.began > SLOW_SECONDS
        return str(self.error) if self.error else SLOW if slow else None


class SharedReads:
    """It holds whole answers. What one viewer may see is taken from them afterwards, by the API's rules."""

    def __init__(self, onward: Transport) -> None:
        self._onward = onward
        self._entries: OrderedDict[tuple[Call[Any, Any], str], Entry] = OrderedDict()
        self._changed = -math.inf

    async def entry(self, call: Call[Any, Any], argument: BaseModel, changed: datetime | None = None) -> Entry:
        """`changed` is when the part of the cloud that it reads last changed, as far as the caller knows."""
        key = (call, argument.model_dump_json())
        entry = self._entries[key] = self._entries.pop(key, Entry())
        if len(self._entries) > MAX_ENTRIES:
            self._entries.popitem(last=False)
        if entry.reading is None and self._is_due(call, entry, changed):
            entry.began = time.monotonic()
            entry.reading = asyncio.create_task(self._read(entry, call, argument))
        if entry.reading:
            patience = FIRST_PATIENCE_SECONDS if entry.at is None else PATIENCE_SECONDS
            # Counted from the start of the read, so that one which hangs does not hold up every page.
            await asyncio.wait([entry.reading], timeout=max(0, entry.began + patience - time.monotonic()))
        return entry

    def note_change(self) -> None:
        """Someone has pressed a button, and the next page should show what came of it."""
        self._changed = time.monotonic()

    def _is_due(self, call: Call[Any, Any], entry: Entry, changed: datetime | None) -> bool:
        if entry.ended == -math.inf:
            return True
        age, fresh = time.monotonic() - entry.ended, FRESH_SECONDS.get(call, USUAL_SECONDS)
        if call not in (workers.clusters, workers.versions):
            return age >= fresh or entry.began <= self._changed
        if entry.error or (changed and entry.at and changed >= entry.at):
            fresh = CHANGING_SECONDS
        return age >= max(fresh, min(REST_FACTOR * (entry.ended - entry.began), 300))

    async def _read(self, entry: Entry, call: Call[Any, Any], argument: BaseModel) -> None:
        began = datetime.now(UTC)
        try:
            answer = await self._onward.send(call, argument)
            if isinstance(answer, Deployed) and answer.errors:
                raise Unavailable(answer.errors[0].code, answer.errors[0].message)
            if _lost_sight(answer, entry.answer):
                raise Unavailable("NO_WORKER", "No worker is answering. The run goes on once one does.")
            entry.answer, entry.at, entry.error = answer, began, None
        except Refused as refusal:
            entry.answer, entry.at, entry.error = None, None, refusal
        except CloudOpsError as error:
            entry.error = error
        except Exception:
            log.exception("Cannot read %s", call.path)
            entry.error = Unavailable("UNEXPECTED", "The read failed unexpectedly. The log of `serve` has the cause.")
        finally:
            entry.reading, entry.ended = None, time.monotonic()


def _lost_sight(answer: Any, earlier: Any) -> bool:
    """Only a worker knows how far a run has got. What one last said, with its age, is better than nothing."""
    if not (isinstance(answer, RunStatus) and earlier and earlier.progress and earlier.attempt_id == answer.attempt_id):
        return False
    return answer.status == RUNNING and not (answer.progress or answer.workflow_task_failure)
