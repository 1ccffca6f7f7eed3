"""A worker's health endpoint."""

import re
from contextlib import AbstractAsyncContextManager

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from orchestrator.errors import Refused
from orchestrator.server.listening import listening
from runner.version import installed_version


def serving_health(where: str) -> AbstractAsyncContextManager[str]:
    """Answers from the loop that sends the worker's heartbeats, so a worker that is stuck does not answer.

    It does not ask Temporal or AWS: restarting the worker would mend neither.
    """
    parts = re.fullmatch(r"\[?([0-9A-Fa-f.:]+?)\]?:([0-9]{1,5})", where)
    if not parts or int(parts[2]) > 65535:
        raise Refused("USAGE", "--health takes an address and a port, such as 127.0.0.1:8080.")
    up = JSONResponse({"status": "UP", "version": installed_version()})
    return listening(Starlette(routes=[Route("/health", up, methods=["GET"])]), parts[1], int(parts[2]))
