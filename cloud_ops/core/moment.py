"""Lets one read serve every check of the same moment."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any, TypeVar

from cloud_ops.core.context_variables import set_for_block
from cloud_ops.core.formats import began_before_v3
from providers.steps import LookingStep, ReadStep, WaitStep

S = TypeVar("S", bound=LookingStep)


class Moment:
    """What a run has just read, on any of its branches. A write or a wait ends the moment.

    An answer counts for `seconds`, which is no longer than AWS's own answers may be out of date. A step that
    has just been taken is not taken again, and one that differs is handed the calls' answers by `providers.answers`.
    """

    def __init__(self, seconds: float, now: Callable[[], datetime]) -> None:
        self._seconds, self._now = seconds, now
        self._reads: list[tuple[datetime, ReadStep[Any], Any]] = []
        self._reusing: ContextVar[bool] = ContextVar("reusing", default=False)
        self._looks = 0
        # The latest look, if nothing has been written or waited for since it ended.
        self._last_look: int | None = None
        # How often the run has slept, or has taken so long over a step that it may have.
        self.pauses = 0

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
        reads, answer = self._reads, await self._look(step, perform)
        reads.append((asked, step, answer))
        return answer

    async def wait(self, step: WaitStep, perform: Callable[[WaitStep], Awaitable[Any]]) -> None:
        """Its first look is of this moment, and its last begins the next."""
        self._reads = []
        await self._look(step, perform)

    async def _look(self, step: S, perform: Callable[[S], Awaitable[Any]]) -> Any:
        if began_before_v3():
            return await perform(step)
        self._looks += 1
        number, reads, follows = self._looks, self._reads, self._last_look if self._reusing.get() else None
        self._last_look = None
        answer = await perform(step.model_copy(update={"look_number": number, "follows_look": follows}))
        # Another branch may have written, or looked, meanwhile.
        self._last_look = number if reads is self._reads and number == self._looks else None
        return answer

    @contextmanager
    def pausing(self, if_it_takes: float = 0) -> Iterator[None]:
        """The workflow is not told whether a step polled or was retried, but it knows how long the step took."""
        began, may_have = self._now(), True
        try:
            yield
            may_have = (self._now() - began).total_seconds() >= if_it_takes
        finally:
            if may_have:
                self.pauses, self._last_look = self.pauses + 1, None

    def end(self) -> None:
        self._reads, self._last_look = [], None
