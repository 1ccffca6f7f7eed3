"""Holds metrics to their limits."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from providers.aws.cloudwatch.metrics import Series, read_points
from providers.prometheus.client import TimeSeries, selector
from providers.prometheus.queries import fill_query, fill_text
from providers.watch.findings import Tripped, WatchFindings
from providers.watch.system import Monitors
from providers.watching import Phase, Point, Reading, Sources, Threshold, thinned

PROMETHEUS_STEP_SECONDS = 15
# Prometheus refuses a range of more than 11,000 steps.
MAX_STEPS = 10_000
# How late a value may arrive. So each look reads this far back again, and a source this quiet has stopped.
LATENESS = timedelta(minutes=5)
# CloudWatch's newest periods are still filling, so their sums are too low to hold to a minimum.
FILLING_PERIODS = 2
MAX_FILLING_SECONDS = 120


@dataclass(frozen=True)
class Values:
    series: list[TimeSeries]
    complete: bool = True
    warning: str | None = None


def read_values(monitors: Monitors, threshold: Threshold, variables: dict[str, str], start: datetime) -> Values:
    """Reads from `start` until now."""
    now = monitors.now
    if threshold.query is None:
        dimensions = {name: fill_text(value, variables) for name, value in threshold.dimensions.items()}
        wanted = Series(threshold.namespace, threshold.metric_name, threshold.statistic, dimensions)
        points = read_points(monitors.aws, [wanted], start, now, threshold.period)[0] if start < now else []
        return Values([TimeSeries({}, points)])
    span = max(0.0, (now - start).total_seconds())
    step = max(PROMETHEUS_STEP_SECONDS, math.ceil(span / MAX_STEPS))
    # The steps are counted back from now, so that the last one is the present value.
    first = now - timedelta(seconds=span // step * step)
    answer = monitors.prometheus.query_range(fill_query(threshold.query, variables), first, now, step)
    return Values(answer.series, not answer.warnings, next(iter(answer.warnings), None))


def try_to_read(
    monitors: Monitors, threshold: Threshold, variables: dict[str, str], start: datetime, found: WatchFindings
) -> Values:
    values = Values([], complete=False)
    with found.reading(f"the check {threshold.name}"):
        values = read_values(monitors, threshold, variables, start)
    if values.warning:
        found.troubles.append(f"the check {threshold.name} may lack data (Prometheus warns: {values.warning})")
    return values


def judge_threshold(
    monitors: Monitors, threshold: Threshold, sources: Sources, phase: Phase, start: datetime, found: WatchFindings
) -> None:
    """Trips on any value of any series that is past a limit. A source that cannot be read is a trouble."""
    values = try_to_read(monitors, threshold, sources.variables, start, found)
    found.readings.append(reading_of(threshold, values))
    filling = threshold.period + min(FILLING_PERIODS * threshold.period, MAX_FILLING_SECONDS)
    complete_until = monitors.now.timestamp() - (0 if threshold.query else filling)
    min_from = -math.inf
    if threshold.min_needs_all_traffic:
        min_from = sources.all_traffic_from.timestamp() if sources.all_traffic_from else math.inf
    for series in values.series:
        for at, value in series.points:
            if threshold.max is not None and value > threshold.max:
                raise _tripped(threshold, series, (at, value), f"above its max of {threshold.max:g}")
            if threshold.min is not None and value < threshold.min and min_from <= at <= complete_until + 1:
                raise _tripped(threshold, series, (at, value), f"below its min of {threshold.min:g}")
    if values.complete and phase.evidence_from and not threshold.allow_no_data:
        last = complete_until + 1 if threshold.min is not None else math.inf
        recent = max(phase.start, monitors.now - LATENESS - timedelta(seconds=filling)).timestamp() - 1
        if threshold.min is not None and min_from < math.inf:
            recent = max(recent, min_from)
        if not any(recent <= at <= last for series in values.series for at, _ in series.points):
            found.awaited.append(f"a value for the check {threshold.name}")


def reading_of(threshold: Threshold, values: Values) -> Reading:
    """Of several series, it shows at each time the value that is nearest to failing."""
    worst = max if threshold.max is not None else min
    merged: dict[float, float] = {}
    for at, value in (point for series in values.series for point in series.points if math.isfinite(point[1])):
        merged[at] = worst(value, merged.get(at, value))
    points = sorted(merged.items())
    latest = points[-1][1] if points else None
    state = "unreadable" if not values.complete else "no data" if latest is None else f"{latest:.4g}"
    limits = {"min": threshold.min, "max": threshold.max}
    state += " (" + ", ".join(f"{key} {limit:g}" for key, limit in limits.items() if limit is not None) + ")"
    return Reading(name=threshold.name, kind="check", state=state, value=latest, points=thinned(points), **limits)


def _tripped(threshold: Threshold, series: TimeSeries, point: Point, how: str) -> Tripped:
    which = f" for {selector(series.labels)[:200]}" if series.labels else ""
    when = datetime.fromtimestamp(point[0], UTC)
    return Tripped(f"the check {threshold.name} was {point[1]:.4g}{which} at {when:%X} UTC, {how}")
