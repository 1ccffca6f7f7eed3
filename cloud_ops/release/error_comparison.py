"""The comparison of errors that every shift gets, as one region's watch sets it up and reports it."""

from collections.abc import Sequence
from datetime import datetime

from cloud_ops.core.context import Context
from cloud_ops.release.capabilities import Monitoring
from cloud_ops.release.traffic import TrafficShift
from cloud_ops.release.watch_and_shift import WatchReport
from providers.outcomes import OperationFailed
from providers.watching import ComparedErrors, Comparison, TargetGroupPair

FIELD = "shift.compareErrors"


class WatchTripped(OperationFailed):
    """A failed watch, with what it saw for the output."""

    report: WatchReport


def comparison_of(context: Context, shifts: Sequence[TrafficShift], since: datetime) -> Comparison:
    pairs = [
        TargetGroupPair(old=each.source, new=each.destination, balancer=each.routes[0].balancer) for each in shifts
    ]
    return Comparison(pairs=pairs, since=since, delay_seconds=context.timing.metric_delay_seconds)


async def require_readable(context: Context, monitoring: Monitoring, shifts: Sequence[TrafficShift]) -> None:
    """A role that may not read the metrics should find that out before any traffic has moved."""
    try:
        await monitoring.errors(comparison_of(context, shifts, context.now()), strict=True)
    except OperationFailed as error:
        remedy = f"A shift compares the two sides' errors. Allow cloudwatch:GetMetricData, or set {FIELD} to false."
        raise OperationFailed(error.notices[0].code, f"{error} {remedy}", FIELD) from None


def warn_unless_compared(context: Context, where: str, errors: Sequence[ComparedErrors]) -> None:
    if not errors:
        message = f"The counts of errors of {where} cannot be read any more, so they may have been too few to compare."
        context.warn("ERRORS_NOT_COMPARED", message, FIELD)
    for each in errors:
        if not each.enough:
            message = f"{where} had too few requests to show that it fails no more of them than before: {each}."
            context.warn("ERRORS_NOT_COMPARED", message, FIELD)
