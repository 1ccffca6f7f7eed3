"""Tells ECS's own moves of the weights from anyone else's. ECS does not look at the rule before it writes it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from providers.routes import describe_split
from providers.stages import Sides, Stage

NO_TRAFFIC_YET = ("PRE_SCALE_UP", "SCALE_UP", "POST_SCALE_UP")
ALL_TRAFFIC = ("BAKE_TIME", "CLEAN_UP")
# Weights are whole numbers, so a share may be a little off its step.
ROUNDING = 1


@dataclass
class StepCheck:
    """ECS only ever raises the new side's share, and holds each step for its time."""

    sides: list[Sides]
    steps: list[float]
    step_seconds: float
    # When the deployment was last read. The next step can have come no sooner.
    read_at: datetime

    def __post_init__(self) -> None:
        self._taken, self._due = 0, self.read_at

    def objection(self, stage: Stage, now: datetime) -> str | None:
        """Says what ECS cannot have done. If nothing, the stage is taken as the latest."""
        taken = [self._number(share) for share in stage.shares(self.sides)]
        finished = stage.status == "SUCCESSFUL" or stage.name in ALL_TRAFFIC
        for sides, number, share in zip(self.sides, taken, stage.shares(self.sides), strict=True):
            weights = stage.weights[sides.rule]
            elsewhere = not weights or any(weights[arn] for arn in weights.keys() - {sides.old, sides.new})
            too_few = number < self._taken or (finished and share < 100)
            too_many = (number and stage.name in NO_TRAFFIC_YET) or now < self._earliest(number)
            if elsewhere or too_few or too_many:
                return f"the production rule has {describe_split(weights) or 'gone'}, which ECS did not set"
        if (number := min(taken, default=0)) > self._taken:
            self._taken, self._due = number, self._earliest(number) + timedelta(seconds=self.step_seconds)
        self.read_at = now
        return None

    def _number(self, share: float) -> int:
        """Of the step that this share belongs to. 0 is before the first."""
        return sum(step + ROUNDING < share for step in self.steps) + 1 if share else 0

    def _earliest(self, number: int) -> datetime:
        if number <= self._taken:
            return self.read_at
        return max(self._due, self.read_at) + timedelta(seconds=self.step_seconds * (number - self._taken - 1))
