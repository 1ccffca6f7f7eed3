"""The comparison of errors, on counts that are made up."""

from datetime import UTC, datetime

import pytest

from providers.watch.error_statistics import Count, Minute, clearly_worse
from providers.watch.errors import minutes_of
from providers.watching import Comparison
from tests.support.simulated_releases import NOON, PAIR, Case, simulate

IDLE = (0, 0)


def minutes(*counts):
    """Each is the old side's requests and errors, then the new side's."""
    return [Minute(60 * number, Count(*old), Count(*new)) for number, (old, new) in enumerate(counts)]


def read(old, new, own_errors=0, age=600):
    """One minute that ended so many seconds ago. Each side is its requests, 2xx and 5xx."""
    values = [own_errors, *(each for asked, good, bad in (old, new) for each in (asked, good, 0, 0, bad))]
    comparison = Comparison(pairs=[PAIR], since=datetime.fromtimestamp(NOON, UTC), delay_seconds=180)
    series = [[(NOON, value)] if value else [] for value in values]
    return minutes_of(series, comparison, datetime.fromtimestamp(NOON + 60 + age, UTC))


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param([((10**7, 0), (10**6, 9000))], id="sure, but under a point"),
        pytest.param([((10**7, 2 * 10**6), (10**6, 220_000))], id="two points, but on top of twenty"),
        pytest.param([((6000, 0), (4, 4))], id="a handful of errors"),
        pytest.param([((5700, 0), (300, 0))] * 9 + [((3000, 900), (3000, 900))], id="an outage of both at 50%"),
        pytest.param([((5700, 2850), (300, 30)), (IDLE, (6000, 600))], id="a fix that mends most of it"),
        pytest.param([(IDLE, (6000, 3000))], id="nothing to compare with"),
    ],
)
def test_what_is_not_clearly_worse(counts):
    assert clearly_worse(minutes(*counts)) is None


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param([((6000, 6), IDLE), (IDLE, (6000, 300))], id="against the time before the release"),
        pytest.param([((5700, 0), (300, 0))] * 150 + [((5700, 0), (300, 60))], id="a turn after hours"),
        pytest.param([((5700, 4845), (300, 300))] * 2, id="all, where the old side fails most"),
    ],
)
def test_what_is_clearly_worse(counts):
    assert clearly_worse(minutes(*counts))


def test_a_burst_counts_for_less_where_the_old_side_has_bursts_too():
    burst = ((5700, 57), (300, 30))

    assert clearly_worse(minutes(*[((6000, 60), IDLE)] * 10, burst))
    assert not clearly_worse(minutes(*[((6000, 10), IDLE), ((6000, 110), IDLE)] * 5, burst))


@pytest.mark.parametrize(("own_errors", "counted"), [(500, 100), (30, 30), (0, 0)])
def test_unanswered_requests_are_errors_as_far_as_the_balancer_had_errors(own_errors, counted):
    [minute] = read((5700, 5700, 0), (300, 200, 0), own_errors)

    assert (minute.old, minute.new) == ((5700, 0), (300, counted))


def test_a_recent_minute_counts_only_once_its_metrics_agree():
    old = (5700, 5586, 114)

    assert read(old, (300, 294, 6), age=60)
    assert not read(old, (300, 0, 6), own_errors=500, age=60)
    assert not read((5700, 5586, 0), (300, 294, 6), age=60)


def test_sampled_releases_with_late_counts():
    assert [each.tripped_at for each in simulate(Case(100, 0.02), 5)] == [None] * 5
    assert [each.tripped_at for each in simulate(Case(100, 0.02, added=0.05), 10)] == [5] * 10
