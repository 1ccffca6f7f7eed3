"""The three places that hold a service's size, and what they mean together."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict

from providers.server_groups import Capacity

SCALING_KINDS = ("DynamicScalingIn", "DynamicScalingOut", "ScheduledScaling")
# Disabling a service sets its desired count to 0, so the size to come back to is kept on the service itself.
PARKED_TAG = "cloudops:enabled-size"


class Bounds(BaseModel):
    """The service's scalable target in Application Auto Scaling."""

    model_config = ConfigDict(frozen=True)

    min: int
    max: int
    suspended: tuple[str, ...] = ()

    def __str__(self) -> str:
        paused = "scaling" if self.suspended == SCALING_KINDS else ", ".join(self.suspended)
        return f"min {self.min}, max {self.max}" + (f", {paused} suspended" if paused else "")


class Parked(BaseModel):
    """What enabling the service restores."""

    model_config = ConfigDict(frozen=True)

    capacity: Capacity
    suspended: tuple[str, ...] = ()

    def tag(self) -> str:
        size = self.capacity
        return " ".join([f"min={size.min} desired={size.desired} max={size.max}", *self.suspended])

    @classmethod
    def from_tag(cls, text: str) -> Self | None:
        found = re.fullmatch(r"min=(\d+) desired=(\d+) max=(\d+)((?: \w+)*)", text)
        if found is None:
            return None
        capacity = Capacity(min=int(found[1]), desired=int(found[2]), max=int(found[3]))
        return cls(capacity=capacity, suspended=tuple(kind for kind in SCALING_KINDS if kind in found[4].split()))


class Sizing(BaseModel):
    model_config = ConfigDict(frozen=True)

    count: int
    bounds: Bounds | None = None
    parked: Parked | None = None

    @property
    def frozen(self) -> bool:
        """Whether auto scaling is barred from starting a task."""
        return self.bounds is None or self.bounds.suspended == SCALING_KINDS

    @property
    def held_back(self) -> bool:
        """Whether the service is wholly or partly disabled.

        The tag alone does not say so: Spinnaker enables without removing it.
        """
        by_spinnaker = self.bounds is not None and self.count == 0
        return self.frozen and (self.parked is not None or by_spinnaker)

    @property
    def disabled(self) -> bool:
        return self.held_back and self.count == 0

    @property
    def capacity(self) -> Capacity:
        """The service's size or, if it is disabled, the size that it comes back at."""
        if self.held_back and self.parked:
            size = self.parked.capacity
            return Capacity(min=size.min, desired=max(size.desired, self.count), max=max(size.max, self.count))
        if self.bounds is None:
            return Capacity(min=self.count, desired=self.count, max=self.count)
        # Spinnaker does not record the former size, and enables at the maximum.
        desired = self.bounds.max if self.held_back else self.count
        return Capacity(min=self.bounds.min, desired=desired, max=self.bounds.max)

    def enabled(self, capacity: Capacity) -> "Sizing":
        if self.bounds is None and capacity.min == capacity.max:
            return Sizing(count=capacity.desired)
        bounds = Bounds(min=capacity.min, max=capacity.max, suspended=self._suspended_when_enabled())
        return Sizing(count=capacity.desired, bounds=bounds)

    def held_at(self, count: int, capacity: Capacity) -> "Sizing":
        # The minimum must go too: any later change to the target pulls the count into range, suspended or not.
        bounds = Bounds(min=0, max=capacity.max, suspended=SCALING_KINDS) if self.bounds else None
        parked = Parked(capacity=capacity, suspended=self._suspended_when_enabled())
        return Sizing(count=count, bounds=bounds, parked=parked)

    def with_count(self, count: int) -> "Sizing":
        """This sizing with another count, or as near to it as the bounds allow."""
        fitted = min(max(count, self.bounds.min), self.bounds.max) if self.bounds else count
        return self.model_copy(update={"count": fitted})

    def lies_between(self, one: "Sizing", other: "Sizing") -> bool:
        """Whether moving from one to the other, however far that got, explains this."""
        count_explained = self.count in (one.count, other.count) or (
            one.count == other.count and self.bounds is not None
        )
        return (
            count_explained and self.bounds in (one.bounds, other.bounds) and self.parked in (one.parked, other.parked)
        )

    def _suspended_when_enabled(self) -> tuple[str, ...]:
        if self.held_back:
            return self.parked.suspended if self.parked else ()
        return self.bounds.suspended if self.bounds else ()
