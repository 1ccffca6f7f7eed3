"""Capacity arithmetic."""

from typing import Self

from pydantic import model_validator

from cloud_ops.inputs import Count, Fields
from providers.server_groups import Capacity


class CapacityFields(Fields):
    min: Count | None = None
    max: Count | None = None
    desired: Count | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for low, high in (("min", "max"), ("min", "desired"), ("desired", "max")):
            below, above = getattr(self, low), getattr(self, high)
            if below is not None and above is not None and below > above:
                raise ValueError(f"{low} ({below}) is above {high} ({above})")
        return self

    def is_empty(self) -> bool:
        return self.min is None and self.max is None and self.desired is None

    def over(self, current: Capacity) -> Capacity:
        """The given numbers, with the current ones for the rest, moved no further than they must be to fit."""
        given = [number for number in (self.min, self.desired, self.max) if number is not None]
        low = min([current.min, *given]) if self.min is None else self.min
        high = max([current.max, *given]) if self.max is None else self.max
        desired = current.desired if self.desired is None else self.desired
        return Capacity(min=low, max=high, desired=min(max(desired, low), high))


def healthy_needed(desired: int, percentage: int) -> int:
    """Rounds half up, and never to nothing."""
    return max((desired * percentage + 50) // 100, 1) if desired and percentage else 0
