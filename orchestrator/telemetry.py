"""Logs and metrics, for the commands that run as services."""

import json
import logging
import sys
from datetime import UTC, datetime

from temporalio import activity, workflow
from temporalio.runtime import (
    LogForwardingConfig,
    LoggingConfig,
    PrometheusConfig,
    Runtime,
    TelemetryConfig,
)

from orchestrator.errors import Refused
from runner.metrics import BUCKETS

OUR_LOGGERS = ("orchestrator", "runner", "providers")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if activity.in_activity():
            info = activity.info()
            line |= {"operationId": info.workflow_id, "activity": info.activity_type, "attempt": info.attempt}
        elif workflow.in_workflow():
            line["operationId"] = workflow.info().workflow_id
        line |= getattr(record, "fields", {})
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = f"{type(error).__name__}: {error}"
            # Every retried attempt is a warning, and its stack says nothing.
            if record.levelno >= logging.ERROR:
                line["stack"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines())
    # Libraries log URLs and whole request bodies below this level.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in OUR_LOGGERS:
        logging.getLogger(name).setLevel(logging.INFO)
    workflow.logger.workflow_info_on_message = activity.logger.activity_info_on_message = False


def keep_quiet() -> None:
    """Silences a worker that shares a terminal with a person, whose progress already shows each failed attempt."""
    logging.basicConfig(level=logging.ERROR, format="worker: %(message)s")
    Runtime.set_default(runtime(None), error_if_already_set=False)


def runtime(metrics_address: str | None) -> Runtime:
    """The SDK's runtime, with its own logs sent through ours."""
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"), prepend_target_on_message=False)
    logs = LoggingConfig(LoggingConfig.default.filter, forwarding)
    metrics = None
    if metrics_address:
        metrics = PrometheusConfig(metrics_address, durations_as_seconds=True, histogram_bucket_overrides=BUCKETS)
    try:
        return Runtime(telemetry=TelemetryConfig(logging=logs, metrics=metrics))
    except (ValueError, RuntimeError) as error:
        message = f"Cannot serve metrics on {metrics_address!r} ({error}). Give a free one, such as 127.0.0.1:9464."
        raise Refused("USAGE", message) from None
