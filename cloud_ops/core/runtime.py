"""The little that an operation needs from whatever runs it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from providers.steps import Step, WriteStep

# A wait step that begins while this is set is given up, with no error, as soon as the condition holds.
WAITS_END_WHEN: ContextVar[Callable[[], bool]] = ContextVar("waits_end_when", default=lambda: False)


class Interrupted(Exception):
    """Someone asked the operation to stop."""

    def __init__(self, preempted_by: str | None = None, *, by_rollback: str | None = None) -> None:
        cancelled = f"Cancelled by the rollback {by_rollback}." if by_rollback else "Cancelled on request."
        super().__init__(f"Preempted by {preempted_by}." if preempted_by else cancelled)
        self.preempted_by = preempted_by


class RetriesExhausted(Exception):
    """A step was still failing when its retry window closed."""


class Runtime(Protocol):
    async def perform(self, step: Step) -> Any:
        """Retries the step until it is done, or raises OperationFailed, RetriesExhausted or Interrupted.

        When it raises, no attempt will start another AWS call.
        """

    def went_unanswered(self, step: WriteStep[Any]) -> bool:
        """Whether any attempt at the write that has just ended got no answer, so that it may yet take effect."""

    async def sleep(self, seconds: float, why: str) -> None: ...

    def now(self) -> datetime: ...

    def patched(self, change: str) -> bool:
        """False only in the replay of a run that passed this point before the change was made."""

    def raise_if_interrupted(self) -> None: ...

    def begin_undo(self) -> None:
        """Starts the undo: from here on only preemption interrupts, and all steps share one retry window."""

    def branch(self) -> Runtime:
        """The same runtime for one part of the operation, except that its undo begins when that part's does."""

    def report(self, progress: str) -> None: ...
