"""Spaces out a worker's calls to a service once AWS throttles them, and speeds up again while it does not."""

import heapq
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# In calls a second. Below the floor, Temporal's backoff does the slowing.
FLOOR = 4.0
GAIN_PER_SECOND = 1.5
# A throttle within this many calls of the last cut says that the pace is still far too high.
FEW_CALLS = 4
CUT, DEEP_CUT = 0.8, 0.5
WINDOW_SECONDS = 2.0
FORGET_SECONDS = 120.0
# An operation younger than this gives way to older ones. Otherwise those that start together stay in step, and all
# queue for one service while the others' limits go unused.
GIVES_WAY_SECONDS = 20.0


class PriorityLock:
    """A lock that passes to the waiter with the lowest place."""

    def __init__(self) -> None:
        self._waiters: list[tuple[float, int, threading.Event]] = []
        self._arrivals = itertools.count()
        self._taken = False
        self._state = threading.Lock()

    @contextmanager
    def front(self, place: float) -> Iterator[None]:
        called = threading.Event()
        with self._state:
            heapq.heappush(self._waiters, (place, next(self._arrivals), called))
            if not self._taken:
                self._call_next()
        called.wait()
        try:
            yield
        finally:
            with self._state:
                self._call_next()

    def _call_next(self) -> None:
        self._taken = bool(self._waiters)
        if self._waiters:
            heapq.heappop(self._waiters)[2].set()


class AdaptiveRateLimiter:
    """AWS does not say what the limit is or who else draws on it, so the pace is found by probing."""

    def __init__(self, now: Callable[[], float] = time.monotonic, sleep: Callable[[float], None] = time.sleep) -> None:
        self._now, self._sleep = now, sleep
        self._cut_at = float("-inf")
        self._rate_after_cut = 0.0
        self._calls_since_cut = 0
        self._recent: deque[float] = deque(maxlen=1000)
        self._line = PriorityLock()
        self._state = threading.Lock()

    def wait_turn(self, operation_began: float = float("-inf")) -> float:
        """Returns the time of the turn, to be handed to `throttled` if it comes to that."""
        with self._line.front(max(operation_began, self._now() - GIVES_WAY_SECONDS)):
            if (rate := self._rate()) and (pause := self._recent[-1] + 1 / rate - self._now()) > 0:
                self._sleep(pause)
            with self._state:
                self._recent.append(turn := self._now())
                self._calls_since_cut += 1
            return turn

    def throttled(self, turn: float) -> None:
        with self._state:
            # A call sent before the last cut says nothing about the pace since.
            if turn < self._cut_at:
                return
            now, allowed = self._now(), self._rate()
            actual = sum(now - each <= WINDOW_SECONDS for each in self._recent) / WINDOW_SECONDS
            cut = DEEP_CUT if allowed and self._calls_since_cut <= FEW_CALLS else CUT
            self._rate_after_cut = max(FLOOR, min(allowed or actual, actual) * cut)
            self._cut_at, self._calls_since_cut = now, 0

    def _rate(self) -> float | None:
        """The calls a second now allowed, or None when there is no need to hold back."""
        calm = self._now() - self._cut_at
        return self._rate_after_cut + GAIN_PER_SECOND * calm if calm < FORGET_SECONDS else None
