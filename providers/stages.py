"""A deployment that the platform takes through its own steps, for any provider."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel


class Sides(BaseModel):
    """By ARN: the target group that the traffic leaves, the one that it goes to, and the rule that shares it."""

    old: str
    new: str
    rule: str


class Stage(BaseModel):
    """Where the deployment stands. It has moved on as soon as any of this differs."""

    deployment: str
    # These three are in the platform's own words.
    status: str
    name: str = ""
    reason: str = ""
    # By rule, then by target group: as the load balancer has them, not as the platform asked for them.
    weights: dict[str, dict[str, int]] = {}
    # The percentage that the platform says it has asked for. It is read only where there is no rule.
    requested: float = 0
    # The hooks that wait for an answer, and when the first of them stops waiting.
    pauses: list[str] = []
    pause_ends: datetime | None = None
    # Until when a hook that runs by itself may take.
    busy_until: datetime | None = None

    def shares(self, sides: Sequence[Sides]) -> list[float]:
        """The percentage that each new side gets."""
        rules = [(self.weights.get(each.rule, {}), each.new) for each in sides]
        return [round(100 * weights.get(new, 0) / (sum(weights.values()) or 1), 1) for weights, new in rules]
