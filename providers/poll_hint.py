"""What a wait can say about how it will end, so that polling for that costs fewer calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class PollHint:
    """It only ever puts off a whole check, and never ends a wait. So a wrong one costs time, not safety."""

    # Makes one cheap read with the step's client. It returns why the wait goes on, or None to ask for a whole check.
    glance: Callable[[Any], str | None] | None = None
    # The glance needs nothing but the wait's shared read.
    uses_shared_read: bool = False
    # Another phase must come before the end, as health checks follow booting.
    distant: bool = False
    # Nothing waits for us meanwhile, so the longer the wait has lasted, the more rarely it is looked at.
    unhurried: bool = False
    # Its looks cannot share a read with other waits', so they thin out as it goes on, though less than if unhurried.
    sparing: bool = False
    # The glance sees all that a whole check would, so those are made more rarely.
    thorough: bool = False
    # Reads how many seconds the whole wait should take, or gives None if that cannot be known.
    read_duration: Callable[[Any], float | None] | None = None
