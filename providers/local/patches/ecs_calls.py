"""Lets the ECS patches answer calls with plain dictionaries, in place of moto's models."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from moto.ecs.responses import EC2ContainerServiceResponse

from providers.local.patches import replaces

Json = dict[str, Any]


def answers(handler: Callable[[Any, Json], Json]) -> None:
    """The handler takes moto's backend and the request, and serves the call that it is named after."""

    def serve(response: Any) -> str:
        return json.dumps(handler(response.ecs_backend, json.loads(response.body)), default=datetime.timestamp)

    replaces(EC2ContainerServiceResponse, handler.__name__)(serve)
