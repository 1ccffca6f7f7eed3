"""For how long an attempt is sure that Temporal has not handed its step to another worker."""

import time
from typing import NamedTuple, Self

LEASE_LAPSED = "Temporal has not confirmed a recent heartbeat, so another worker may have taken over"


class Instant(NamedTuple):
    """A reading of two clocks. The monotonic one stands still while a machine sleeps, and the other can be set back."""

    monotonic: float
    wall: float

    @classmethod
    def now(cls) -> Self:
        return cls(time.monotonic(), time.time())

    def seconds_ago(self) -> float:
        return max(time.monotonic() - self.monotonic, time.time() - self.wall)


class Lease:
    """Lasts for `seconds` from the sending of the last heartbeat that Temporal accepted. It starts out lapsed."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._renewed: Instant | None = None

    def renew(self, heartbeat_sent: Instant) -> None:
        self._renewed = heartbeat_sent

    @property
    def lapsed(self) -> bool:
        return self._renewed is None or self._renewed.seconds_ago() >= self.seconds
