"""Reads each side's requests and errors from the load balancer's metrics, and holds the new side to the old."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from providers.aws.client.clients import Aws
from providers.aws.cloudwatch.metrics import Series, read_points
from providers.routes import metric_dimensions
from providers.server_groups import target_group_name
from providers.watch.error_statistics import LEAST_DIFFERENCE, Count, Minute, clearly_worse, since, total
from providers.watch.findings import Tripped, WatchFindings
from providers.watching import ComparedErrors, Comparison, Phase, Point, SideErrors, TargetGroupPair, thinned

NAMESPACE = "AWS/ApplicationELB"
TARGET_METRICS = ("RequestCount", *(f"HTTPCode_Target_{digit}XX_Count" for digit in (2, 3, 4, 5)))
# The old side's counts from before the release show how uneven its errors are, and stand in for it once it is idle.
PERIODS_BEFORE = 20
# A release that lasts longer than this many minutes is read in longer periods.
MOST_PERIODS = 180
# With fewer requests on either side, only a release that fails a large part of them would be caught.
ENOUGH_REQUESTS = 100

# A target group's values of TARGET_METRICS in one period.
Values = Sequence[float]


def period_of(comparison: Comparison, now: datetime) -> int:
    seconds = (now - comparison.since).total_seconds()
    return 60 if seconds <= 60 * MOST_PERIODS else 300 * math.ceil(seconds / MOST_PERIODS / 300)


def read_minutes(aws: Aws, comparison: Comparison, now: datetime) -> list[list[Minute]]:
    """For each pair, the periods that can be trusted so far. It reads them all, so no late one is missed."""
    period = period_of(comparison, now)
    wanted = [series for pair in comparison.pairs for series in _series_of(pair)]
    found = read_points(aws, wanted, comparison.since - timedelta(seconds=PERIODS_BEFORE * period), now, period)
    each = len(wanted) // len(comparison.pairs)
    return [minutes_of(found[first : first + each], comparison, now) for first in range(0, len(found), each)]


def _series_of(pair: TargetGroupPair) -> list[Series]:
    old, new = (metric_dimensions(each, pair.balancer) for each in (pair.old, pair.new))
    own_errors = Series(NAMESPACE, "HTTPCode_ELB_5XX_Count", "Sum", {"LoadBalancer": old["LoadBalancer"]})
    return [own_errors, *(Series(NAMESPACE, name, "Sum", side) for side in (old, new) for name in TARGET_METRICS)]


def minutes_of(series: Sequence[Sequence[Point]], comparison: Comparison, now: datetime) -> list[Minute]:
    """Takes the balancer's own errors, then the old side's TARGET_METRICS, then the new side's."""
    period, by_time = period_of(comparison, now), [dict(each) for each in series]
    minutes: list[Minute] = []
    for start in sorted({at for each in by_time for at in each}):
        own_errors, *values = (each.get(start, 0) for each in by_time)
        old, new = values[: len(TARGET_METRICS)], values[len(TARGET_METRICS) :]
        if start + period <= comparison.since.timestamp() + 1:
            # An earlier release may have been in that target group.
            new = [0] * len(new)
        if start + period + comparison.delay_seconds > now.timestamp():
            idle = comparison.old_idle_from and start + period > comparison.old_idle_from.timestamp()
            old_is_missing = not (idle or any(old)) and bool(minutes) and minutes[-1].old_is_busy
            if old_is_missing or not (_adds_up(old) and _adds_up(new)):
                continue
        minutes.append(Minute(start, _count(old, own_errors), _count(new, own_errors)))
    return minutes


def _adds_up(values: Values) -> bool:
    """Each metric arrives by itself. A recent period is used only once its answers match its requests."""
    requests, *answers = values
    return abs(requests - sum(answers)) <= 1 + requests * LEAST_DIFFERENCE / 2


def _count(values: Values, own_errors: float) -> Count:
    """The balancer's own 502s and 504s name no target group, but show there as requests that no target answered.

    So does a request whose client hung up, which is why no more are counted than the balancer had errors.
    """
    requests, *answers = values
    unanswered = max(0, requests - sum(answers))
    return Count(max(requests, sum(answers)), answers[-1] + min(unanswered, own_errors))


def judge_errors(
    read: Sequence[Sequence[Minute]], comparison: Comparison, phase: Phase, now: datetime, found: WatchFindings
) -> None:
    """Trips if a new side is clearly worse. Otherwise it may keep the step waiting for counts that are on their way."""
    for pair, minutes in zip(comparison.pairs, read, strict=True):
        found.errors.append(summary_of(pair, minutes, comparison, now))
        if worse := clearly_worse(minutes):
            raise Tripped(
                f"the new version failed {worse.new.share:.1%} of its requests ({worse.new.errors:.0f} of "
                f"{worse.new.requests:.0f} in {target_group_name(pair.new)}, from "
                f"{datetime.fromtimestamp(worse.start, UTC):%H:%M} UTC), and the old one {worse.old.share:.1%}"
            )
    if phase.evidence_from and now < phase.end + timedelta(seconds=comparison.delay_seconds):
        steps = [since(minutes, phase.evidence_from.timestamp()) for minutes in read]
        # A step that looks well leaves its last minutes to the next one. The last step has no next.
        if phase.step == phase.steps or not any(steps) or any(each and each.looks_worse for each in steps):
            found.awaited.append("the load balancer's latest counts of errors")


def summary_of(
    pair: TargetGroupPair, minutes: Sequence[Minute], comparison: Comparison, now: datetime
) -> ComparedErrors:
    during = [each for each in minutes if each.start + period_of(comparison, now) > comparison.since.timestamp() + 1]
    # A shift with no step short of 100% leaves the old side only its earlier requests.
    beside = during if total(each.old for each in during).requests >= ENOUGH_REQUESTS else minutes
    old = _side(pair.old, {each.start: each.old for each in beside})
    new = _side(pair.new, {each.start: each.new for each in during})
    return ComparedErrors(old=old, new=new, enough=min(old.requests, new.requests) >= ENOUGH_REQUESTS)


def _side(target_group: str, counts: dict[float, Count]) -> SideErrors:
    whole = total(counts.values())
    return SideErrors(
        target_group=target_group_name(target_group),
        requests=round(whole.requests),
        errors=round(whole.errors),
        points=thinned([(at, round(each.share, 5)) for at, each in counts.items() if each.requests]),
    )
