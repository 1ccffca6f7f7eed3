"""Lets the long waits of one account and region poll in rounds, so that many of them cost little more than a few."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from providers.attempts import Transient
from providers.outcomes import OperationFailed
from providers.steps import Location, SharedRead

# As many names as Auto Scaling takes in one call.
ROUND_SIZE = 50
# For the whole worker: past it, each wait polls less often, and new operations keep their share of the CPU.
POLLS_PER_SECOND = 20

Line = tuple[Location, type[SharedRead] | None]
Answers = dict[str, Any]


class PollRounds:
    def __init__(self, read: Callable[[SharedRead], Awaitable[Answers]], gap_seconds: float) -> None:
        self._read = read
        self._gap = gap_seconds
        self._lines: dict[Line, deque[tuple[str, asyncio.Future[Answers]]]] = {}
        self._booked_until = 0.0
        self._servers: set[asyncio.Task[None]] = set()

    async def turn(self, at: Location, read_type: type[SharedRead] | None, name: str) -> Answers:
        """Answers come from a read that starts after this call, so none is older than its question."""
        line = (at, read_type)
        if line not in self._lines:
            self._lines[line] = deque()
            self._servers.add(server := asyncio.create_task(self._serve(line)))
            server.add_done_callback(self._servers.discard)
        answered: asyncio.Future[Answers] = asyncio.get_running_loop().create_future()
        self._lines[line].append((name, answered))
        return await answered

    async def _serve(self, line: Line) -> None:
        at, read_type = line
        waiting = self._lines[line]
        while waiting:
            served = [waiting.popleft() for _ in range(min(len(waiting), ROUND_SIZE))]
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
            self._booked_until = max(self._booked_until, now) + len(served) / POLLS_PER_SECOND
            await asyncio.sleep(max(self._gap, self._booked_until - now))
        del self._lines[line]
