"""Behaviour on which AWS's documents are silent. Each default is the reading that is worse for a deploy."""

from dataclasses import dataclass, fields
from typing import Self


@dataclass(frozen=True)
class Unknowns:
    # With ELB health checks, a group marks an instance unhealthy for being out of one of its load balancers.
    marks_deregistered: bool = True
    # It also marks one that has been registered again, and is waiting for its first check.
    marks_initial: bool = True
    # Terminating an instance that is already terminating lowers the desired size once more.
    decrements_again: bool = True
    # A recurring action with no start time is refused if its first occurrence is another action's start.
    recurrences_collide: bool = True
    # StopTask stops a task's containers at once, without waiting for its targets to drain.
    stops_undrained: bool = True

    @classmethod
    def kindest(cls) -> Self:
        """The other reading of each."""
        return cls(**{each.name: False for each in fields(cls)})
