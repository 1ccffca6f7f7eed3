"""Lets the long waits of one account and region poll in batches, so that many of them cost little more than a few."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from providers.attempts import Transient
from providers.aws.steps import SharedRead
from providers.outcomes import OperationFailed
from providers.steps import Location

# As many names as Auto Scaling takes in one call.
BATCH_SIZE = 50
# For the whole worker: past it, each wait polls less often, and new operations keep their share of the CPU.
POLLS_PER_SECOND = 20

BatchKey = tuple[Location, type[SharedRead] | None, bool]
Answers = dict[str, Any]


class PollBatcher:
    """Groups the polls of many waits by account and region, so that one read answers them all."""

    def __init__(self, read: Callable[[SharedRead], Awaitable[Answers]], gap_seconds: float) -> None:
        self._read = read
        self._gap = gap_seconds
        self._waiting: dict[BatchKey, deque[tuple[str, asyncio.Future[Answers]]]] = {}
        self._booked_until = 0.0
        self._servers: set[asyncio.Task[None]] = set()

    async def turn(
        self, at: Location, read_type: type[SharedRead] | None, name: str, *, makes_calls: bool = True
    ) -> Answers:
        """Answers come from a read that starts after this call, so none is older than its question.

        A poll that makes no calls of its own does not count towards the worker's cap.
        """
        key = (at, read_type, makes_calls)
        if key not in self._waiting:
            self._waiting[key] = deque()
            self._servers.add(server := asyncio.create_task(self._serve(key)))
            server.add_done_callback(self._servers.discard)
        answered: asyncio.Future[Answers] = asyncio.get_running_loop().create_future()
        self._waiting[key].append((name, answered))
        return await answered

    async def _serve(self, key: BatchKey) -> None:
        at, read_type, makes_calls = key
        waiting = self._waiting[key]
        while waiting:
            served = [waiting.popleft() for _ in range(min(len(waiting), BATCH_SIZE))]
            names = sorted({name for name, _ in served})
            outcome: Answers | Transient
            try:
                outcome = await self._read(read_type(at=at, names=names)) if read_type else {}
            except OperationFailed:
                # Each wait then reads for itself, and fails in its own right.
                outcome = {}
            except Exception as error:
                outcome = Transient(str(error))
            for _, answered in served:
                if not answered.done():
                    if isinstance(outcome, Transient):
                        answered.set_exception(outcome)
                    else:
                        answered.set_result(outcome)
            now = time.monotonic()
            if makes_calls:
                self._booked_until = max(self._booked_until, now) + len(served) / POLLS_PER_SECOND
            await asyncio.sleep(max(self._gap, self._booked_until - now if makes_calls else 0))
        del self._waiting[key]
