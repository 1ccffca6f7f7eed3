"""Decides whether the new side of a shift fails clearly more of its requests than the old side.

Each stretch of minutes gets a one-sided likelihood-ratio test of two proportions. The chance of a false alarm is spent
over the minutes, so it holds however long the release lasts and however often it is looked at. Real errors come in
bursts, which that test does not expect, so the evidence is discounted by how uneven the old side's errors are, and the
difference must also be large enough to matter.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

# Over a whole release, where errors are independent.
FALSE_ALARMS = 0.01
# The new side is worse only if its odds of an error are this many times the old side's, and its share this much higher.
TOLERATED_ODDS = 1.25
LEAST_DIFFERENCE = 0.01
# One client's retries, or a cold start, can make a few.
LEAST_ERRORS = 5
# The old side's bursts discount the evidence by this factor at most, or an outage would blind the test.
MOST_DISCOUNT = 10
# With less than this part of the new side's requests, the old side is idle, and its last busy minutes stand in for it.
IDLE_BELOW = 0.1
STAND_IN_MINUTES = 10


class Count(NamedTuple):
    requests: float = 0
    errors: float = 0

    @property
    def share(self) -> float:
        return self.errors / self.requests if self.requests else 0


class Minute(NamedTuple):
    """Before the release, `new` is empty."""

    start: float
    old: Count
    new: Count

    @property
    def old_is_busy(self) -> bool:
        return self.old.requests > IDLE_BELOW * self.new.requests


class Stretch(NamedTuple):
    """Some minutes of the new side, and what the old side makes of the same."""

    start: float
    new: Count
    old: Count

    @property
    def looks_worse(self) -> bool:
        return self.new.share > max(_tolerated(self.old.share), self.old.share + LEAST_DIFFERENCE)


def total(counts: Iterable[Count]) -> Count:
    return Count(*map(sum, zip(*counts, strict=True)))


def clearly_worse(minutes: Sequence[Minute]) -> Stretch | None:
    """The first stretch in which the new side is. Short ones are tested too, or a long good run would hide a turn."""
    served = [each for each in minutes if each.new.requests]
    stand_in, discount = _stand_in(minutes), _burstiness(minutes)
    for number in range(1, len(served) + 1):
        lengths = list(_lengths(number))
        # The sum of 1 / (n * (n + 1)) is 1.
        needed = discount * math.log(number * (number + 1) * len(lengths) / FALSE_ALARMS)
        for length in lengths:
            stretch = _stretch(served[number - length : number], stand_in)
            if stretch.looks_worse and stretch.new.errors >= LEAST_ERRORS and _evidence(stretch) >= needed:
                return stretch
    return None


def since(minutes: Sequence[Minute], start: float) -> Stretch | None:
    """None if the new side has had no request from then on."""
    served = [each for each in minutes if each.new.requests and each.start >= start]
    return _stretch(served, _stand_in(minutes)) if served else None


def _lengths(longest: int) -> Iterator[int]:
    yield longest
    yield from (2**power for power in reversed(range((longest - 1).bit_length())))


def _stand_in(minutes: Sequence[Minute]) -> Count:
    return total([each.old for each in minutes if each.old_is_busy][-STAND_IN_MINUTES:])


def _stretch(served: Sequence[Minute], stand_in: Count) -> Stretch:
    """Weighs the old side's minutes by the new side's requests.

    Plain totals would blame the new side for an outage of both that came while it had more of the traffic.
    """
    new = total(each.new for each in served)
    parts = [(each.new.requests, each.old) for each in served if each.old_is_busy]
    if alone := sum(each.new.requests for each in served if not each.old_is_busy):
        parts.append((alone, stand_in))
    if not stand_in.requests:
        return Stretch(served[0].start, new, Count())
    share = sum(weight * old.share for weight, old in parts) / new.requests
    # As many requests as would, unweighted, give a share that is just as sure.
    requests = new.requests**2 / sum(weight**2 / old.requests for weight, old in parts)
    return Stretch(served[0].start, new, Count(requests, requests * share))


def _tolerated(share: float) -> float:
    return TOLERATED_ODDS * share / (1 + (TOLERATED_ODDS - 1) * share)


def _evidence(stretch: Stretch) -> float:
    """The logarithm of how much likelier the counts are with a share for each side than with one for both."""
    old = Count(stretch.old.requests, stretch.old.requests * _tolerated(stretch.old.share))
    return _log_likelihood(stretch.new) + _log_likelihood(old) - _log_likelihood(total([stretch.new, old]))


def _log_likelihood(count: Count) -> float:
    outcomes = count.errors, count.requests - count.errors
    return sum(each * math.log(each / count.requests) for each in outcomes if each > 0)


def _burstiness(minutes: Sequence[Minute]) -> float:
    """How many times more the old side's share varies from one minute to the next than independent errors would."""
    busy = [each.old for each in minutes if each.old_is_busy]
    share = total(busy).share
    if len(busy) < 2 or not 0 < share < 1:
        return 1
    jumps = [(one.share - two.share) ** 2 / (1 / one.requests + 1 / two.requests) for one, two in pairwise(busy)]
    return min(MOST_DISCOUNT, max(1, sum(jumps) / len(jumps) / (share * (1 - share))))
