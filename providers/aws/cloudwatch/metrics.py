"""Reads time series from CloudWatch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from providers.aws.client.clients import Aws
from providers.batching import batches
from providers.outcomes import NotYet, OperationFailed
from providers.watching import Point

QUERIES_PER_CALL = 500


@dataclass(frozen=True)
class Series:
    namespace: str
    name: str
    statistic: str
    dimensions: dict[str, str]


def read_series(aws: Aws, wanted: Sequence[Series], start: datetime, end: datetime, period: int) -> list[list[Point]]:
    """For each series, the start and value of each period that has one. It is all of them, or an error."""
    # CloudWatch rounds the start down, which can add a period from before it.
    first = start.timestamp()
    return [[point for point in each if point[0] >= first] for each in read_points(aws, wanted, start, end, period)]


def read_points(aws: Aws, wanted: Sequence[Series], start: datetime, end: datetime, period: int) -> list[list[Point]]:
    """Like `read_series`, but with the period that `start` falls in."""
    points: list[dict[datetime, float]] = [{} for _ in wanted]
    queries = [_query(number, series, period) for number, series in enumerate(wanted)]
    for batch in batches(queries, QUERIES_PER_CALL):
        # A series says PartialData on every page but its last.
        statuses = dict.fromkeys((query["Id"] for query in batch), "missing")
        paginator = aws.cloudwatch.get_paginator("get_metric_data")
        for page in paginator.paginate(MetricDataQueries=batch, StartTime=start, EndTime=end):
            for result in page["MetricDataResults"]:
                statuses[result["Id"]] = result.get("StatusCode", "Complete")
                found = zip(result.get("Timestamps", []), result.get("Values", []), strict=True)
                points[int(result["Id"][1:])].update(found)
        if "Forbidden" in statuses.values():
            raise OperationFailed("ACCESS_DENIED", f"CloudWatch in {aws.region} refused to give some of the metrics.")
        if unfinished := sorted(set(statuses.values()) - {"Complete"}):
            raise NotYet(f"CloudWatch's answer was {', '.join(unfinished)}.")
    return [
        [(at.timestamp(), value) for at, value in sorted(each.items()) if at < end and math.isfinite(value)]
        for each in points
    ]


def _query(number: int, series: Series, period: int) -> Any:
    dimensions = [{"Name": name, "Value": value} for name, value in series.dimensions.items()]
    metric = {"Namespace": series.namespace, "MetricName": series.name, "Dimensions": dimensions}
    return {"Id": f"m{number}", "MetricStat": {"Metric": metric, "Period": period, "Stat": series.statistic}}
