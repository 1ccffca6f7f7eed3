"""Which of a run's releases are held for a person, and what `pause` and `continue` do to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from providers.outcomes import OperationFailed

NOT_CONTINUED = "NOT_CONTINUED"
NOTHING_TO_PAUSE = "NOTHING_TO_PAUSE"
NOTHING_TO_CONTINUE = "NOTHING_TO_CONTINUE"
ALREADY_CONTINUED = "ALREADY_CONTINUED"


@dataclass(eq=False)
class Position:
    """Where one region's release stands among its steps."""

    region: str
    name: str
    is_undoing: Callable[[], bool]
    title: str = "at 0% of the traffic"
    # While the new side has no traffic: where its targets can be found, for testing.
    idle_target_groups: list[str] = field(default_factory=list)
    # How long a pause may last. None once the release will not stop for one again.
    pause_limit: float | None = None
    # Set while it waits at a manual step.
    waits_until: datetime | None = None
    skips_the_rest: bool = False


@dataclass(frozen=True)
class Act:
    """A pause or a continue, and the releases that it was for."""

    by: str
    at: datetime
    positions: list[Position]


class Holds:
    """One for a run and all its branches.

    A continue lets go of everything that is held at that moment, and of nothing that comes to be held later.
    """

    def __init__(self) -> None:
        self.positions: list[Position] = []
        self.paused: Act | None = None
        self.continues: list[Act] = []

    @property
    def number(self) -> int:
        """Of the present hold, or the next. A continue that gives an earlier one has been overtaken."""
        return len(self.continues) + 1

    @property
    def under_way(self) -> list[Position]:
        """Those that have a step to come, or wait at one."""
        return [each for each in self.positions if (each.pause_limit or each.waits_until) and not each.is_undoing()]

    @property
    def held(self) -> list[Position]:
        return [each for each in self.under_way if self.held_until(each)]

    @property
    def pausable(self) -> list[Position]:
        return [each for each in self.under_way if not self.held_until(each)]

    def held_until(self, position: Position) -> datetime | None:
        if self.paused and position.pause_limit and not position.waits_until:
            return self.paused.at + timedelta(seconds=position.pause_limit)
        return position.waits_until

    def pause(self, by: str, now: datetime) -> Act | None:
        """Returns None if everything is held already. That does not make the hold any longer."""
        if not self.under_way:
            raise OperationFailed(NOTHING_TO_PAUSE, self._why_nothing())
        if not self.pausable:
            return None
        self.paused = Act(by, now, self.pausable)
        return self.paused

    def go_on(self, by: str, now: datetime, *, number: int | None = None, skip_the_rest: bool = False) -> Act:
        positions = self.under_way if skip_the_rest else self.held
        self._require_meant(positions, number)
        for position in positions:
            position.waits_until = None
            if skip_the_rest:
                position.skips_the_rest, position.pause_limit = True, None
        self.paused = None
        self.continues.append(act := Act(by, now, positions))
        return act

    async def announce(self, position: Position) -> None:
        """Tells people that the release has come to a manual step. Here there is nobody to tell."""

    def _require_meant(self, positions: list[Position], number: int | None) -> None:
        """Refuses a continue that is a repeat, or too late for the hold that it names."""
        if number is not None and number > self.number:
            raise OperationFailed(NOTHING_TO_CONTINUE, f"It has not come to hold {number}.")
        overtaken = number is not None and number < self.number
        if overtaken or (self.continues and not positions):
            last = self.continues[number - 1 if number and overtaken else -1]
            raise OperationFailed(ALREADY_CONTINUED, f"{last.by} continued it at {last.at:%Y-%m-%d %X} UTC.")
        if not positions:
            raise OperationFailed(NOTHING_TO_CONTINUE, self._why_nothing())

    def _why_nothing(self) -> str:
        if self.under_way:
            return "It is not waiting for anyone yet."
        if any(each.is_undoing() for each in self.positions):
            return "It is being undone."
        if self.positions:
            return "What it has begun is past the steps that can be held."
        return "It has no shift that can be held, or has not begun it."
