"""One attempt at one step, and what its AWS calls are known to have done."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from providers.answers import Answers
from providers.lease import LEASE_LAPSED, Lease
from providers.polling import Polling
from providers.rate_limit import AdaptiveRateLimiter
from providers.watching import WatchMemory


class HeartbeatState(BaseModel):
    """What one attempt hands to the next, in its heartbeat."""

    detail: str = ""
    stuck_since: datetime | None = None
    # The attempt is under way or ended with a call unanswered, so a write of its may yet take effect.
    may_land: bool = False
    # The workflow has been told of such a write.
    reported: bool = False
    # Digests of the calls that a long write has got through.
    batches_done: list[str] = []
    watch: WatchMemory | None = None


class Abandoned(Exception):
    """The attempt has been cancelled, has run out of time or has lost its lease, so it may call AWS no more."""


class Transient(Exception):
    """A failure that another attempt may get past."""

    def __init__(self, message: str, *, in_doubt: bool = False, is_bug: bool = False) -> None:
        super().__init__(message)
        # A write got no clear answer, and may yet take effect.
        self.in_doubt = in_doubt
        self.is_bug = is_bug


@dataclass
class Attempt:
    """One try at a step: whether it may still make calls, and what its calls are known to have done."""

    operation_id: str = ""
    # The steps of one run share what they have read of things that cannot change.
    run_id: str = ""
    number: int = 1
    memory: HeartbeatState = field(default_factory=HeartbeatState)
    last_call_by: float = float("inf")
    # A write holds one, so that it stops before Temporal can hand its step to another worker.
    lease: Lease | None = None
    wrote: bool = False
    in_doubt: bool = False
    # Gives the rate_limiter for a service and region.
    rate_limiters: Callable[[str, str], AdaptiveRateLimiter] | None = None
    operation_began: float = float("-inf")
    already_read: dict[str, Any] = field(default_factory=dict)
    # Those of the look that is under way. A write has none, and reads anew each time.
    answers: Answers | None = None
    # A wait has paused since the step before it, whose answers are then too old.
    paused: bool = False
    polling: Polling = field(default_factory=Polling)
    # The executor's clock, for a step that judges by the time.
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)

    def abandon(self) -> None:
        self.last_call_by = float("-inf")

    def admit_call(self) -> None:
        # A thread cannot be killed, so this is what keeps it from racing its own retry or undo.
        if time.monotonic() > self.last_call_by:
            raise Abandoned("the attempt was cancelled or ran out of time")
        if self.lease and self.lease.lapsed:
            raise Abandoned(LEASE_LAPSED)


current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")
