"""AWS and Prometheus together, for the steps that judge a release by both."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from providers.attempts import Attempt, HeartbeatState
from providers.aws.client.clients import Aws
from providers.aws.steps import AwsStep
from providers.aws.system import AwsSystem
from providers.prometheus.client import Prometheus, PrometheusSystem
from providers.systems import Fail, Retry, System


@dataclass(frozen=True)
class Monitors:
    """The client that a `MonitoringStep` is given."""

    aws: Aws
    prometheus: Prometheus
    # When this look began.
    now: datetime
    memory: HeartbeatState


class MonitoringStep(AwsStep):
    system: ClassVar[str] = "monitoring"


class MonitoringSystem(System[MonitoringStep]):
    name = MonitoringStep.system

    def __init__(self, aws: AwsSystem, prometheus: PrometheusSystem) -> None:
        self._aws = aws
        self._prometheus = prometheus

    def client(self, step: MonitoringStep, attempt: Attempt) -> Any:
        clients = self._aws.client(step, attempt), self._prometheus.client(step, attempt)
        return Monitors(*clients, now=attempt.clock(), memory=attempt.memory)

    def diagnose(self, step: MonitoringStep, error: Exception) -> Retry | Fail | None:
        return self._prometheus.diagnose(step, error) or self._aws.diagnose(step, error)
