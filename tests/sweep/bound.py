"""The arithmetic of docs/project/reliability.md."""

from math import ceil, comb, log, prod

CONFIDENCE = 0.95


def rate_for(failure_share, harm):
    """The fault rate at which a run fails this often, given for each call the share of faults that it cannot bear."""
    low, high = 0.0, 1.0
    for _ in range(60):
        rate = (low + high) / 2
        low, high = (rate, high) if 1 - prod(1 - rate * each for each in harm) < failure_share else (low, rate)
    return low


def chance_of(count, trials, rate):
    return comb(trials, count) * rate**count * (1 - rate) ** (trials - count)


def chance_of_three_or_more(calls, rate):
    return sum(chance_of(count, calls, rate) for count in range(3, calls + 1))


def share_at_most(clean_runs):
    """The exact one-sided upper bound on a share of failures, when none of this many runs failed."""
    return 1 - (1 - CONFIDENCE) ** (1 / clean_runs)


def clean_runs_for(share):
    """How many runs must all pass for `share_at_most` to be no more than this."""
    return ceil(log(1 - CONFIDENCE) / log(1 - share))


def draw_calls(source, calls, rate):
    """The numbers of the calls that are struck, each with this probability."""
    return [number for number in range(1, calls + 1) if source.random() < rate]


def draw_three_or_more(source, calls, rate):
    """Like `draw_calls`, given that at least three are struck. The run may outlast `calls`, and so do the faults."""
    counts = range(3, calls + 1)
    [count] = source.choices(counts, [chance_of(each, calls, rate) for each in counts])
    later = [calls + number for number in draw_calls(source, calls, rate)]
    return sorted(source.sample(range(1, calls + 1), count)) + later
