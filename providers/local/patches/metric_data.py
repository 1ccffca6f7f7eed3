"""GetMetricData, as AWS answers it: with percentiles, and with metrics for the groups that are running.

A metric that nobody has put, asked for by the name of an auto scaling group or ECS service, hovers around 100. It is
three times that if the group's image is named "slow", and absent if it is named "silent". Alarms do not see
that made-up level: they see what `measure` gives.
"""

import math
import re
import statistics
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from moto.autoscaling.models import autoscaling_backends
from moto.cloudwatch.exceptions import ValidationError
from moto.cloudwatch.models import CloudWatchBackend
from moto.ec2.models import ec2_backends
from moto.ecs.models import ecs_backends

from providers.local.patches import wraps
from providers.local.patches.ecs_tasks import services
from providers.local.simulation import simulation

STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "Average": statistics.fmean,
    "Sum": sum,
    "Minimum": min,
    "Maximum": max,
    "SampleCount": len,
}


class SeriesKey(NamedTuple):
    namespace: str
    name: str
    dimensions: frozenset[tuple[str, str]]


# Takes CloudWatch's backend, a series, a statistic, and a period's start and end. None means no datapoint.
Supplier = Callable[[Any, SeriesKey, str, datetime, datetime], float | None]
SUPPLIERS: dict[tuple[str, str], Supplier] = {}


def supplies(namespace: str, *names: str) -> Callable[[Supplier], Supplier]:
    """Makes the function the source of these metrics, for GetMetricData and for alarms alike."""

    def install(supplier: Supplier) -> Supplier:
        SUPPLIERS.update({(namespace, name): supplier for name in names})
        return supplier

    return install


def set_level(backend: Any, series: SeriesKey, value: float | None) -> None:
    """From now on every statistic of the series has this value. With None, it has no data."""
    vars(backend).setdefault("levels", {}).setdefault(series, []).append((simulation.now(), value))


def is_supplied(backend: Any, series: SeriesKey) -> bool:
    """Whether the series may get data with no further call."""
    return series[:2] in SUPPLIERS or series in getattr(backend, "levels", {})


def measure(backend: Any, series: SeriesKey, statistic: str, start: datetime, end: datetime) -> float | None:
    """One period's datapoint: from a level that was set, else from what was put, else from a supplier."""
    levels: list[float | None] = [value for at, value in getattr(backend, "levels", {}).get(series, []) if at < end]
    if levels:
        return levels[-1]
    put = [
        float(datum.value)
        for datum in backend.metric_data
        if (datum.namespace, datum.name) == series[:2]
        and start <= datum.timestamp.replace(tzinfo=UTC) < end
        and {(each.name, each.value) for each in datum.dimensions} == series.dimensions
    ]
    if put:
        return _statistic(statistic, put)
    supplier = SUPPLIERS.get(series[:2])
    return supplier(backend, series, statistic, start, end) if supplier else None


@wraps(CloudWatchBackend)
def get_metric_data(
    original: Any, self: Any, queries: list[Any], start_time: datetime, end_time: datetime, scan_by: str
) -> Any:
    if start_time >= end_time or not all("MetricStat" in query for query in queries):
        return original(self, queries, start_time, end_time, scan_by)
    results = []
    for query in queries:
        if not re.fullmatch(r"[a-z]\w*", query["Id"]):
            raise ValidationError(f"The value {query['Id']} for parameter Id is not matching the expected pattern.")
        points = sorted(_points(self, query["MetricStat"], start_time, end_time), reverse="Descending" in scan_by)
        label = query.get("Label") or query["MetricStat"]["Metric"]["MetricName"]
        series = {"timestamps": [at for at, _ in points], "values": [value for _, value in points]}
        results.append({"id": query["Id"], "label": label, "status_code": "Complete"} | series)
    return results


def _points(backend: Any, wanted: Any, start: datetime, end: datetime) -> list[tuple[datetime, float]]:
    metric, period = wanted["Metric"], timedelta(seconds=int(wanted["Period"]))
    start, end = start.replace(tzinfo=UTC), end.replace(tzinfo=UTC)
    # Where a load balancer's counts come at once, a release takes seconds, and a whole minute would mix several.
    if simulation.delays.metric or metric["Namespace"] != "AWS/ApplicationELB":
        start = _rounded_down(start, period)
    dimensions = {each["Name"]: each["Value"] for each in metric.get("Dimensions", [])}
    series = SeriesKey(metric["Namespace"], metric["MetricName"], frozenset(dimensions.items()))
    moments = [start + period * count for count in range(math.ceil((end - start) / period))]
    if is_supplied(backend, series) or any((each.namespace, each.name) == series[:2] for each in backend.metric_data):
        values = [(at, measure(backend, series, wanted["Stat"], at, min(at + period, end))) for at in moments]
        return [(at, value) for at, value in values if value is not None]
    level = _level(backend, set(dimensions.values()))
    return [(at, level * (1 + 0.05 * math.sin(at.timestamp()))) for at in moments if level]


def _rounded_down(start: datetime, period: timedelta) -> datetime:
    """Source: StartTime in GetMetricData's reference."""
    days = (simulation.now() - start).days
    unit = 3600 if days >= 63 else 300 if days >= 15 else 60
    if period.total_seconds() in (5, 10, 20, 30):
        unit = period.seconds
    return datetime.fromtimestamp(start.timestamp() // unit * unit, UTC)


def _statistic(name: str, values: list[float]) -> float:
    if name in STATISTICS:
        return STATISTICS[name](values)
    if not re.fullmatch(r"p(100|[0-9]{1,2}(\.[0-9]+)?)", name):
        raise ValidationError(f"The value {name} for parameter Stat is not a statistic.")
    return sorted(values)[max(0, math.ceil(len(values) * float(name[1:]) / 100) - 1)]


def _level(backend: Any, names: set[str]) -> float:
    account, region = backend.account_id, backend.region_name
    amis = ec2_backends[account][region].amis
    groups = [
        group for name, group in autoscaling_backends[account][region].autoscaling_groups.items() if name in names
    ]
    images = [amis[group.image_id].name or "" for group in groups if group.image_id in amis]
    for (_, name), service in services(ecs_backends[account][region]).items():
        images += [each["image"] for each in service.definition["containerDefinitions"] if name in names]
    if not images or any("silent" in image for image in images):
        return 0
    return 300 if any("slow" in image for image in images) else 100
