"""Our own metrics. They are exported beside the SDK's, and cost nothing when no exporter is set up."""

from collections.abc import Callable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import MetricMeter

from runner.contract import WorkflowResult

OPERATION_DURATION = "cloudops_operation_duration_seconds"
LOCK_WAIT = "cloudops_lock_wait_seconds"
BUCKETS = dict.fromkeys((OPERATION_DURATION, LOCK_WAIT), (0.1, 1, 5, 15, 60, 180, 600, 1800, 3600, 7200))


def count_operation(result: WorkflowResult, operation_type: str, engine: str) -> None:
    """Counts an operation that has ended.

    `operation_type` must come from the registry: a caller's text would make for endless series.
    """
    meter = workflow.metric_meter()
    labels = {"operation_type": operation_type, "engine": engine, "status": result.status.value}
    meter.create_counter("cloudops_operations_total", "Operations that have ended").add(1, labels)
    if result.left_behind:
        meter.create_counter("cloudops_left_behind_total", "Operations that left something behind").add(1, labels)
    took = workflow.now() - workflow.info().workflow_start_time
    _observe(OPERATION_DURATION, "From submission to result", took, labels)


def time_lock_wait(waited: timedelta) -> None:
    _observe(LOCK_WAIT, "Time spent getting an operation's cluster locks", waited, {})


def aws_call_counter(meter: MetricMeter) -> Callable[[str, str, str, str], None]:
    calls = meter.create_counter("cloudops_aws_calls_total", "AWS calls, by how they ended")
    throttles = meter.create_counter("cloudops_aws_throttles_total", "AWS calls that were throttled")

    def count(account: str, service: str, call: str, outcome: str) -> None:
        labels = {"account": account, "service": service, "call": call}
        calls.add(1, labels | {"outcome": outcome})
        if outcome == "throttled":
            throttles.add(1, labels)

    return count


def _observe(name: str, description: str, duration: timedelta, labels: dict[str, str]) -> None:
    workflow.metric_meter().create_histogram_float(name, description).record(max(0, duration.total_seconds()), labels)
