"""Lets one read serve every check of the same moment."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from cloud_ops.core.context_variables import set_for_block
from cloud_ops.core.formats import began_before_v3
from providers.steps import ReadStep


class Moment:
    """What a run has just read, on any of its branches. A write or a wait ends the moment.

    An answer counts for `seconds`, which is no longer than AWS's own answers may be out of date.
    """

    def __init__(self, seconds: float, now: Callable[[], datetime]) -> None:
        self._seconds, self._now = seconds, now
        self._reads: list[tuple[datetime, ReadStep[Any], Any]] = []
        self._reusing: ContextVar[bool] = ContextVar("reusing", default=False)

    def reusing_reads(self) -> AbstractContextManager[None]:
        """A read in the block is not made if the same has just been. It must not be one that justifies a write."""
        return set_for_block(self._reusing, not began_before_v3())

    async def read(self, step: ReadStep[Any], perform: Callable[[ReadStep[Any]], Awaitable[Any]]) -> Any:
        asked = self._now()
        self._reads[:] = [each for each in self._reads if (asked - each[0]).total_seconds() < self._seconds]
        for _, earlier, answer in reversed(self._reads) if self._reusing.get() else ():
            if earlier == step:
                return answer
        # If the moment ends during the read, the answer goes with it.
        reads, answer = self._reads, await perform(step)
        reads.append((asked, step, answer))
        return answer

    def end(self) -> None:
        self._reads = []
