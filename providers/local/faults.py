"""Which calls to the local cloud go wrong, and how."""

import random
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fnmatch import fnmatchcase

# The call has no effect.
REFUSALS = ("throttle", "server_error", "reset", "expired_credentials")
READ_FAULTS = (*REFUSALS, "lost_reply", "stale_read")
WRITE_FAULTS = (*REFUSALS, "lost_reply", "late_write")
KINDS = (*READ_FAULTS, "late_write")
# Random faults are drawn this many calls ahead, so that the past is kept only when a stale read is coming.
LOOK_AHEAD = 16


def kinds_for(write: bool) -> tuple[str, ...]:
    return WRITE_FAULTS if write else READ_FAULTS


@dataclass(frozen=True)
class Refusal:
    """An error of the caller's choosing."""

    code: str | None
    message: str | None


class Hold:
    """A call that waits, before it has any effect, until it is released."""

    def __init__(self) -> None:
        self._reached = threading.Event()
        self._released = threading.Event()

    def wait(self, timeout: float = 60) -> None:
        """Returns once the call has arrived."""
        if not self._reached.wait(timeout):
            raise TimeoutError(f"The held call did not arrive within {timeout} s.")

    def release(self) -> None:
        self._released.set()

    def _block(self) -> None:
        self._reached.set()
        self._released.wait()


Fault = str | Refusal | Hold


@dataclass
class _Rule:
    fault: Fault
    action: str
    first: int
    times: int | None
    until: datetime | None = None
    seen: int = 0

    def strikes(self, action: str, write: bool, now: datetime) -> bool:
        if not fnmatchcase(action, self.action) or (self.until and now >= self.until):
            return False
        self.seen += 1
        fits = not isinstance(self.fault, str) or self.fault in kinds_for(write)
        return fits and self.seen >= self.first and not self.past(self.seen)

    def past(self, number: int) -> bool:
        return self.times is not None and number >= self.first + self.times


@dataclass
class _Chance:
    rate: float
    kinds: tuple[str, ...]
    source: random.Random
    # For each coming call, its fault if it is a read and if it is a write.
    coming: deque[tuple[str | None, str | None]] = field(default_factory=deque)

    def draw(self, write: bool) -> str | None:
        while len(self.coming) <= LOOK_AHEAD:
            struck = self.source.random() < self.rate
            self.coming.append((self._pick(False), self._pick(True)) if struck else (None, None))
        return self.coming.popleft()[write]

    def _pick(self, write: bool) -> str | None:
        return self.source.choice([kind for kind in kinds_for(write) if kind in self.kinds] or [""]) or None


@dataclass
class _RateLimit:
    per_second: float
    burst: int
    # By service and region: the tokens left, and when.
    buckets: dict[tuple[str, str], tuple[float, datetime]] = field(default_factory=dict)

    def admits(self, key: tuple[str, str], now: datetime) -> bool:
        tokens, then = self.buckets.get(key, (self.burst, now))
        tokens = min(self.burst, tokens + (now - then).total_seconds() * self.per_second)
        self.buckets[key] = (tokens - 1 if tokens >= 1 else tokens, now)
        return tokens >= 1


class Faults:
    """`action` is an IAM name such as "autoscaling:CreateAutoScalingGroup", and may hold `*`.

    `call` counts the matching calls from now on, starting at 1. `times=None` means for good.
    """

    def __init__(self, now: Callable[[], datetime]) -> None:
        self._now = now
        self._rules: list[_Rule] = []
        self._chance: _Chance | None = None
        self._limit: _RateLimit | None = None

    def random(self, rate: float, *, seed: int = 0, kinds: Iterable[str] = KINDS) -> None:
        """Strikes each call with this probability, with one of the kinds that fit it."""
        if not 0 <= rate <= 1:
            raise ValueError(f"A fault rate is between 0 and 1, not {rate}.")
        self._chance = _Chance(rate, tuple(map(_known, kinds)), random.Random(seed))

    def inject(self, kind: str, action: str = "*", *, call: int = 1, times: int | None = 1) -> None:
        """A transient fault. Only a read can be stale, and only a write late."""
        self._rules.append(_Rule(_known(kind), action, call, times))

    def refuse(
        self,
        action: str,
        code: str | None = None,
        message: str | None = None,
        *,
        call: int = 1,
        times: int | None = None,
    ) -> None:
        """Answers with this error code; by default, with the service's own for a missing permission."""
        self._rules.append(_Rule(Refusal(code, message), action, call, times))

    def hold(self, action: str, *, call: int = 1) -> Hold:
        hold = Hold()
        self._rules.append(_Rule(hold, action, call, 1))
        return hold

    def outage(self, seconds: float, action: str = "*") -> None:
        """Every matching call gets a 5xx, starting now."""
        self._rules.append(_Rule("server_error", action, 1, None, self._now() + timedelta(seconds=seconds)))

    def rate_limit(self, per_second: float, burst: int) -> None:
        """Throttles as AWS does: a bucket of tokens for each service and region."""
        self._limit = _RateLimit(per_second, burst)

    def clear(self) -> None:
        """Ends every fault, and releases held calls."""
        rules, self._rules, self._chance, self._limit = self._rules, [], None, None
        for rule in rules:
            if isinstance(rule.fault, Hold):
                rule.fault.release()

    def _choose(self, action: str, region: str, write: bool) -> Fault | None:
        now = self._now()
        chosen = [rule.fault for rule in self._rules if rule.strikes(action, write, now)]
        drawn = self._chance.draw(write) if self._chance else None
        if self._limit and not self._limit.admits((action.partition(":")[0], region), now):
            drawn = "throttle"
        return chosen[0] if chosen else drawn

    def _expects_stale_read(self) -> bool:
        if self._chance and any(on_read == "stale_read" for on_read, _ in self._chance.coming):
            return True
        return any(rule.fault == "stale_read" and not rule.past(rule.seen + 1) for rule in self._rules)


def _known(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"There is no fault {kind!r}. Choose from {', '.join(KINDS)}.")
    return kind
