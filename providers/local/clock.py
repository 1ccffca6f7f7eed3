"""The local cloud's time, and how long things take in it."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Delays:
    """In seconds. The defaults suit tests on a wall clock."""

    # From an instance's launch until it is InService.
    boot: float = 0.1
    # From a target's registration until its first verdict.
    health_check: float = 0.1
    # From a target's deregistration until the load balancer forgets it.
    drain: float = 0.1
    # From the end of draining until an instance is gone, and from its last instance until a group is.
    delete: float = 0.1
    # Between a group's tries at a launch that fails, or at replacing an instance that fails its checks.
    relaunch: float = 5
    # From a launch that fails in one zone until the try in another.
    zone_retry: float = 0.1
    # From a change in an instance's health until its group notices, and between its looks while in doubt.
    group_check: float = 0.05
    # From an instance's launch until it can pass a health check, if its image is named "sluggish".
    sluggish: float = 1
    # From an instance's entering service until it shuts itself down, if its image is named "crashing".
    crash: float = 30
    # From the start of a lifecycle hook's action until it is completed.
    hook: float = 0.1
    # From the making of an instance profile until Auto Scaling knows it.
    iam: float = 0.1
    # Between evaluations of the alarms. On AWS it is a minute.
    alarm: float = 1
    # From a change to a listener's rule until the requests follow it.
    weight: float = 0.1
    # From the end of a period until CloudWatch has a load balancer's counts for it. With 0, it has them as they grow.
    metric: float = 0
    # How far a stale read lags, and how late a late write lands. A worker's `Timing` must allow at least as much.
    stale_read: float = 0.2
    late_write: float = 0.3


class WallClock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def tick(self) -> None:
        """A call takes its own time."""


class VirtualClock:
    """Moves only when told to."""

    def __init__(self, start: datetime | None = None) -> None:
        self._now = start or datetime.now(UTC)

    def now(self) -> datetime:
        return self._now

    def sleep(self, seconds: float) -> None:
        self._now += timedelta(seconds=seconds)

    def tick(self) -> None:
        """No two calls happen at the same instant."""
        self.sleep(0.005)


Clock = WallClock | VirtualClock
