"""The comparison of errors: how often it turns back a good release, and how soon a bad one."""

import asyncio
import statistics
from dataclasses import replace

from tests.benchmarks.bad_release import AWS_LIKE, USUAL_DELAY, FullPolls
from tests.benchmarks.harness import Figure
from tests.support.inline import Inline
from tests.support.shop import codes, succeeded
from tests.support.simulated_releases import SHIFT, Case, simulate
from tests.support.twins import PLAIN, Shifted

RELEASES = 200
# The size of the service that is released through a twin.
SIZE = 20
GOOD = {
    "0 to 2% errors, 1 to 100 a second": [Case(load, rate) for load in (1, 10, 100) for rate in (0, 0.005, 0.02)],
    "2% errors in bursts of 5, 10 and 100 a second": [Case(load, 0.02, burst=5) for load in (10, 100)],
    "both sides fail 30% for two minutes, 100 a second": [Case(100, 0.005, outage=0.3)],
}
# With the share that must be caught at the first step, where there is a target.
BAD = {
    "5 points on top of 0 to 2%, 100 a second": ([Case(100, rate, 0.05) for rate in (0, 0.005, 0.02)], 0.95),
    "5 points of the balancer's own 502s, 100 a second": ([Case(100, 0.005, 0.05, unanswered=True)], 0.95),
    "5 points on top of 2% in bursts of 5, 100 a second": ([Case(100, 0.02, 0.05, burst=5)], None),
    "5 points on top of 0.5%, 10 a second": ([Case(10, 0.005, 0.05)], None),
    "5 points on top of 0.5%, 1 a second": ([Case(1, 0.005, 0.05)], None),
    "half of the requests, 1 a second": ([Case(1, 0.005, 0.5)], None),
}


def _range(values):
    low, high = min(values), max(values)
    return f"{low:.0f}" if low == high else f"{low:.0f} to {high:.0f}"


def _false_alarms(label, cases):
    counts = [sum(each.tripped_at is not None for each in simulate(case, RELEASES)) for case in cases]
    figure = f"{_range(counts)} of {RELEASES}"
    return Figure(f"Good releases turned back: {label}", figure, "", "at most 1%", max(counts) <= RELEASES / 100)


def _catches(label, cases, needed):
    endings = [simulate(case, RELEASES) for case in cases]
    first = [sum(each.tripped_at == SHIFT.steps[0] for each in some) for some in endings]
    ever = [sum(each.tripped_at is not None for each in some) for some in endings]
    lost = [statistics.median(each.lost for each in some) for some in endings]
    figure = f"{_range(first)} of {RELEASES} at the first step, {_range(ever)} in all; median {_range(lost)} lost"
    target = f"at least {needed:.0%} at the first step" if needed else ""
    return Figure(f"Bad releases caught: {label}", figure, "", target, min(first) >= RELEASES * (needed or 0))


def _through_a_twin(cloud, name, image):
    """The requests that one whole release loses, and the most instances or tasks that it has at once."""
    cloud.reset(replace(AWS_LIKE, weight=USUAL_DELAY, metric=120))
    inline = Inline(cloud)
    subject, counts = Shifted(inline, name, size=(1, SIZE, 2 * SIZE)), []
    inline.clock.sleep(600)
    subject.note_the_start()

    def count(*_):
        counts.append(len(subject.site.look().ids))

    if image == "flaky":
        inline.runtime_class = FullPolls
        assert codes(subject.shift(image, count).errors) == ["WATCH_FAILED"]
    else:
        inline.person = count
        succeeded(subject.shift(image, count))
    subject.ends_with("1.0" if image == "flaky" else image)
    return subject.requests().failed, max(counts)


async def twin(cloud):
    figures = []
    for name in PLAIN:
        # The in-process runtime starts an event loop of its own.
        good, bad = [await asyncio.to_thread(_through_a_twin, cloud, name, image) for image in ("1.1", "flaky")]
        figure = f"good: {good[0]:.0f} lost, peak {good[1]}; failing half: {bad[0]:.0f} lost, peak {bad[1]}"
        figures.append(Figure(f"A twin for {name}, of size {SIZE}", figure, "", "a good one loses none", not good[0]))
    return figures


async def measure(cloud):
    return [*(_false_alarms(*each) for each in GOOD.items()), *(_catches(label, *each) for label, each in BAD.items())]
