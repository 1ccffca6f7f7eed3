"""Keeps a watch going until the new side has had enough requests."""

from datetime import datetime

from providers.aws.cloudwatch.metrics import Series, read_points
from providers.routes import metric_dimensions
from providers.watch.findings import WatchFindings
from providers.watch.system import Monitors
from providers.watching import Reading, Sources


def count_requests(monitors: Monitors, sources: Sources, start: datetime, found: WatchFindings) -> None:
    wanted = [
        Series("AWS/ApplicationELB", "RequestCount", "Sum", metric_dimensions(target_group, balancer))
        for target_group, balancer in sources.target_groups.items()
    ]
    series = read_points(monitors.aws, wanted, start, monitors.now, 60) if start < monitors.now else []
    count, needed = sum(value for points in series for _, value in points), sources.min_requests
    found.readings.append(
        Reading(name="requests", kind="requests", state=f"{count:.0f} (min {needed})", value=count, min=needed)
    )
    if count < needed:
        found.awaited.append(f"{needed} requests")
