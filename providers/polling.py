"""Spaces out a wait's polls, and keeps most of them to the one read that can have changed."""

from datetime import datetime, timedelta
from typing import Any

from providers.poll_hint import PollHint
from providers.settings import Timing
from providers.steps import Pending, WaitStep

# A whole check is put off for this many times the wait's age.
GROWTH = 4
# The rest are in units of `poll_seconds`.
LONGEST_DISTANT_REST = 6
# An unhurried wait ends late by at most this share of its length, and this rest.
UNHURRIED_SHARE, LONGEST_UNHURRIED_REST = 0.2, 10
# A sparing wait rests for this share of its age while its end is distant, and for this once it is near.
SPARING_DISTANT_SHARE, SPARING_SHARE = 3, 1 / 15
# What is timed may have begun before the wait did, as draining does during a watch.
TIMED_GROWTH, LONGEST_TIMED_REST = 8, 50
# A whole check is made now and then whatever the glances show, for the changes that they cannot see.
LEAST_BETWEEN_CHECKS, MOST_BETWEEN_CHECKS = 10, 40
BETWEEN_CHECKS_IF_THOROUGH = 120
# Most waits are over sooner, and need not ask how long they will take.
ASK_DURATION_AFTER = 2


class Polling:
    """What one attempt at a wait remembers between its polls."""

    def __init__(self) -> None:
        # The least time to let pass before the next poll.
        self.rest_seconds = 0.0
        self._hint: PollHint | None = None
        self._began: datetime | None = None
        self._check_due: datetime | None = None
        self._duration: float | None = None
        self._asked_duration = False

    def glancing(self, now: datetime) -> PollHint | None:
        """The hint whose glance a poll would now take, or None if it would make a whole check."""
        due = self._check_due is None or now >= self._check_due
        return self._hint if self._hint and self._hint.glance and not due else None

    def look(self, step: WaitStep, client: Any, now: datetime, timing: Timing) -> Pending | None:
        self._began = self._began or now
        age, hint = (now - self._began).total_seconds(), self.glancing(now)
        # If this look fails, the next is a whole check at the usual pace.
        self._hint, self.rest_seconds = None, 0
        if hint and hint.glance and (detail := hint.glance(client)):
            pending: Pending | None = Pending(detail=detail)
        else:
            pending = step.check(client)
            hint = pending.hint if pending and not pending.give_up else None
            polls = min(max(GROWTH * age / timing.poll_seconds, LEAST_BETWEEN_CHECKS), MOST_BETWEEN_CHECKS)
            polls = BETWEEN_CHECKS_IF_THOROUGH if hint and hint.thorough else polls
            due = now + timedelta(seconds=polls * timing.poll_seconds)
            self._check_due = min(due, step.deadline or due)
        if hint:
            remaining = (step.deadline - now).total_seconds() if step.deadline else float("inf")
            self.rest_seconds = min(self._rest(hint, client, age, timing.poll_seconds), remaining)
            self._hint = hint
        return pending

    def _rest(self, hint: PollHint, client: Any, age: float, poll_seconds: float) -> float:
        if hint.unhurried:
            return min(UNHURRIED_SHARE * age, LONGEST_UNHURRIED_REST * poll_seconds)
        if hint.sparing and hint.distant:
            return min(max(SPARING_DISTANT_SHARE * age, poll_seconds), LONGEST_UNHURRIED_REST * poll_seconds)
        if hint.sparing and not hint.read_duration:
            return min(SPARING_SHARE * age, LONGEST_UNHURRIED_REST * poll_seconds)
        if hint.read_duration and not self._asked_duration:
            if age <= ASK_DURATION_AFTER * poll_seconds:
                return max(TIMED_GROWTH * age, poll_seconds if hint.sparing else 0)
            self._duration, self._asked_duration = hint.read_duration(client), True
        if hint.read_duration and self._duration is not None:
            return min(TIMED_GROWTH * age, self._duration - age, LONGEST_TIMED_REST * poll_seconds)
        return min(age, LONGEST_DISTANT_REST * poll_seconds) if hint.distant or hint.read_duration else 0
