"""Keeps track of when AWS's reads are sure to show a run's writes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from providers.settings import Timing


@dataclass
class ReadLag:
    """Each branch has a copy, and all the copies share `noted_at`."""

    timing: Timing
    now: Callable[[], datetime]
    fresh_at: datetime | None = None
    noted_at: list[datetime] = field(default_factory=list)

    def wrote(self, *, answered: bool) -> None:
        lag = self.timing.stale_read_seconds + (0 if answered else self.timing.late_write_seconds)
        self.fresh_at = self.now() + timedelta(seconds=lag)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """For a write that is meant for later runs. No read of this run's depends on it, so none need wait for it."""
        fresh_at = self.fresh_at
        try:
            yield
        finally:
            self.fresh_at = fresh_at
            self.noted_at.append(self.now())

    def include(self, other: "ReadLag") -> None:
        self.fresh_at = max(filter(None, [self.fresh_at, other.fresh_at]), default=None)

    def seconds_left(self, *, beyond: float = 0) -> float:
        return max(0.0, (self.fresh_at - self.now()).total_seconds() + beyond) if self.fresh_at else 0.0

    def seconds_left_for_later_runs(self) -> float:
        notes = [self.timing.stale_read_seconds - (self.now() - at).total_seconds() for at in self.noted_at[-1:]]
        return max([self.seconds_left(), *notes])
