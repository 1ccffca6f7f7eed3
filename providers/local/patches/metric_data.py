"""GetMetricData, as AWS answers it: with percentiles, and with metrics for the groups that are running.

A metric that nobody has put, asked for by the name of an auto scaling group or ECS service, hovers around 100. It is
three times that if the group's image is named "slow", and absent if it is named "silent".
"""

import math
import re
import statistics
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from moto.autoscaling.models import autoscaling_backends
from moto.cloudwatch.exceptions import ValidationError
from moto.cloudwatch.models import CloudWatchBackend
from moto.ec2.models import ec2_backends
from moto.ecs.models import ecs_backends

from providers.local.patches import wraps
from providers.local.patches.ecs_tasks import services

STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "Average": statistics.fmean,
    "Sum": sum,
    "Minimum": min,
    "Maximum": max,
    "SampleCount": len,
}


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
    dimensions = {each["Name"]: each["Value"] for each in metric.get("Dimensions", [])}
    put = [
        each
        for each in backend.metric_data
        if (each.namespace, each.name) == (metric["Namespace"], metric["MetricName"])
    ]
    if not put:
        level = _level(backend, set(dimensions.values()))
        moments = [start + period * count for count in range(math.ceil((end - start) / period))] if level else []
        return [(at, level * (1 + 0.05 * math.sin(at.timestamp()))) for at in moments]
    periods = defaultdict(list)
    for datum in put:
        at = datum.timestamp.replace(tzinfo=UTC)
        if start <= at < end and {each.name: each.value for each in datum.dimensions} == dimensions:
            periods[start + period * ((at - start) // period)].append(float(datum.value))
    return [(at, _statistic(wanted["Stat"], values)) for at, values in periods.items()]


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
