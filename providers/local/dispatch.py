"""Hands one request to moto."""

import logging
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from werkzeug.test import run_wsgi_app

from providers.aws.client.hooks import is_write
from providers.local.simulation import simulation
from providers.local.wire import Reply, Request

log = logging.getLogger(__name__)

# These skip moto's own routing, which costs more than most calls do.
HANDLERS = {
    "application-autoscaling": "applicationautoscaling",
    "autoscaling": "autoscaling",
    "cloudwatch": "cloudwatch",
    "ec2": "ec2",
    "ecr": "ecr",
    "ecs": "ecs",
    "elasticloadbalancing": "elb",
    "events": "events",
    "scheduler": "scheduler",
    "ssm": "ssm",
    "sts": "sts",
}
# Beside the credential, these are all that the answer to a read depends on. The others differ from call to call.
READ_HEADERS = ("accept", "content-encoding", "content-type", "host", "smithy-protocol", "x-amz-target")


def dispatch(request: Request) -> Reply:
    try:
        with simulation.instant():
            return _direct(request) if request.service in HANDLERS else _routed(request)
    except NotImplementedError as error:
        return request.error(400, "LocalCloudUnsupported", f"The local cloud lacks {request.action}: {error}")
    except Exception as error:
        # As moto's own 500 it would pass for a transient fault, and be retried for hours.
        log.exception("The local cloud crashed on %s", request.action)
        message = f"The local cloud crashed on {request.action}: {type(error).__name__}: {error}"
        return request.error(400, "LocalCloudCrashed", message)


def _direct(request: Request) -> Reply:
    if is_write(request.operation):
        incoming = request.for_moto()
    else:
        headers = tuple(each for each in request.headers.items() if each[0] in READ_HEADERS)
        incoming = _kept(request.method, request.url, (*headers, ("authorization", request.credential)), request.body)
    status, sent, body = _handler(request.service)(incoming, request.url, incoming.headers)
    content = body.encode() if isinstance(body, str) else body or b""
    return Reply(status, {name: str(value) for name, value in sent.items()}, content)


@lru_cache(maxsize=1000)
def _kept(method: str, url: str, headers: tuple[tuple[str, str], ...], body: bytes) -> Any:
    """One object for each different read, on which moto's patches keep what they have parsed."""
    incoming: Any = Request(method, url, dict(headers), body).for_moto()
    incoming.is_kept = True
    return incoming


def _routed(request: Request) -> Reply:
    chunks, status, headers = run_wsgi_app(_router(), request.for_moto().environ, buffered=True)
    return Reply(int(status.split()[0]), dict(headers), b"".join(chunks))


@cache
def _handler(service: str) -> Any:
    return next(iter(import_module(f"moto.{HANDLERS[service]}.urls").url_paths.values()))


@cache
def _router() -> Any:
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

    return DomainDispatcherApplication(create_backend_app)
