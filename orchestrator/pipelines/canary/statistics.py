"""The statistics behind Kayenta's judge."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

BISECTIONS = 50
NEARLY_ZERO = 1e-12


def percentile(values: Sequence[float], share: float) -> float:
    """R's default, type 7."""
    ordered = sorted(values)
    below, fraction = divmod((len(ordered) - 1) * share, 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + fraction * (high - low)


def fences(values: Sequence[float], factor: float) -> tuple[float, float]:
    first, third = percentile(values, 0.25), percentile(values, 0.75)
    return first - factor * (third - first), third + factor * (third - first)


def without_outliers(values: Sequence[float], factor: float) -> list[float]:
    low, high = fences(values, factor)
    low, high = min(low, percentile(values, 0.01)), max(high, percentile(values, 0.99))
    return [value for value in values if low <= value <= high]


def share_greater(first: Sequence[float], second: Sequence[float]) -> float:
    """Of all pairs, the share in which `first` has the greater value. A tie counts half."""
    ordered = sorted(second)
    return sum(bisect_left(ordered, x) + bisect_right(ordered, x) for x in first) / (2 * len(first) * len(second))


def shift_interval(first: Sequence[float], second: Sequence[float], confidence: float) -> tuple[float, float, float]:
    """Mann-Whitney's bounds on first - second, with the Hodges-Lehmann estimate between them."""
    pairs, count = len(first) * len(second), len(first) + len(second)
    least, most = min(first) - max(second), max(first) - min(second)
    negligible = (most - least) * NEARLY_ZERO

    def score(shift: float) -> float:
        shifted = [value - shift for value in first]
        excess = round(2 * pairs * (share_greater(shifted, second) - 0.5)) / 2
        ties = sum(tied**3 - tied for tied in Counter([*shifted, *second]).values())
        deviation = math.sqrt(max(0, pairs / 12 * (count + 1 - ties / (count * (count - 1)))))
        return (excess - math.copysign(0.5, excess)) / deviation if excess else 0

    def shift_at(wanted: float) -> float:
        low, high = least, most
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if score(middle) > wanted else (low, middle)
        if abs(low) >= negligible:
            return low
        # Where most points are equal, as in a count of errors, every bound is zero. The test at zero gives its side.
        return math.copysign(negligible, score(0) - wanted)

    quantile = NormalDist().inv_cdf((1 + confidence) / 2)
    # The score is zero over a stretch of shifts, whose middle is the estimate.
    return shift_at(quantile), (shift_at(NEARLY_ZERO) + shift_at(-NEARLY_ZERO)) / 2, shift_at(-quantile)
