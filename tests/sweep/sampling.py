"""Chooses the trials that a sweep has time for."""

import random
from collections import Counter

# One read is much like the next, so a sample favours writes and waits by this much.
WEIGHT_BESIDE_READS = 4


def sample(trials, count, seed, *, kind, at_a_read):
    """That many trials, spread evenly over their kinds. A larger count adds to a smaller one's."""
    source, turns = random.Random(str(seed)), Counter()

    def luck(trial):
        return source.expovariate(1 if at_a_read(trial) else WEIGHT_BESIDE_READS)

    def turn(trial):
        turns[kind(trial)] += 1
        return turns[kind(trial)]

    return sorted(sorted(trials, key=luck), key=turn)[:count]
