"""Lists the outside systems that a worker's steps can call."""

from typing import Any

from providers.aws.client.sessions import Sessions
from providers.aws.system import AwsSystem
from providers.systems import System
from runner.settings import Settings


def systems_for(settings: Settings, sessions: Sessions, *, rate_limited: bool = True) -> list[System[Any]]:
    return [AwsSystem(sessions, rate_limited=rate_limited)]
