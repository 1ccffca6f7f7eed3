"""Lists the outside systems that a worker's steps can call."""

from typing import Any

from providers.aws.client.sessions import Sessions
from providers.aws.system import AwsSystem
from providers.prometheus.client import PrometheusSystem
from providers.systems import System
from providers.watch.system import MonitoringSystem
from runner.settings import Settings


def systems_for(settings: Settings, sessions: Sessions, *, rate_limited: bool = True) -> list[System[Any]]:
    aws = AwsSystem(sessions, rate_limited=rate_limited)
    prometheus = PrometheusSystem(settings.prometheus, sessions, settings.timing)
    return [aws, prometheus, MonitoringSystem(aws, prometheus)]
