"""Reaches Temporal, and says so plainly when it cannot."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client as Temporal
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.encryption import ENCRYPT_OR_SAY_SO, data_converter
from orchestrator.errors import NO_NAMESPACE, Refused, Unavailable, unknown_id
from runner.auth_settings import is_loopback

CONNECT_SECONDS = 10
NOT_AUTHORIZED = "TEMPORAL_NOT_AUTHORIZED"
# How the SDK's connection errors spell the two statuses.
REFUSED_AT_CONNECT = re.compile(r"PermissionDenied|Unauthenticated|not have permission|valid authentication cred")


async def connect(runtime: Runtime | None = None, *, plaintext: bool = True, **overrides: Any) -> Temporal:
    """Connects to Temporal: with no overrides, by Temporal's own settings.

    Without `plaintext`, a Temporal on another machine takes encryption keys.
    """
    try:
        config: dict[str, Any] = overrides or dict(ClientConfig.load_client_connect_config())
    except (RuntimeError, ValueError, OSError) as error:
        raise Refused(
            "BAD_SETTINGS", f"Cannot read Temporal's settings: {error}. Check the TEMPORAL_* variables."
        ) from None
    converter = data_converter()
    address = config["target_host"] = config.get("target_host") or "localhost:7233"
    if not (plaintext or converter.payload_codec or is_on_loopback(address)):
        raise Refused("BAD_SETTINGS", f"Temporal at {address} would store every request in clear. {ENCRYPT_OR_SAY_SO}")
    try:
        return await asyncio.wait_for(
            Temporal.connect(**config, data_converter=converter, runtime=runtime), CONNECT_SECONDS
        )
    except (RuntimeError, ValueError, TimeoutError) as error:
        if refusal := REFUSED_AT_CONNECT.search(str(error)):
            raise _not_authorized(address, refusal[0]) from None
        raise Unavailable(
            "NO_TEMPORAL",
            f"Cannot reach Temporal at {address} ({_gist(error)}). "
            "Set TEMPORAL_ADDRESS, or add --standalone to do without. For the local cloud, start `cloudops dev`.",
        ) from None


def is_on_loopback(address: str) -> bool:
    """Takes HOST:PORT, as Temporal's settings have it."""
    try:
        return is_loopback(urlsplit(address if "//" in address else f"//{address}").hostname or "")
    except ValueError:
        return False


@contextmanager
def translate_rpc_errors(temporal: Temporal, id: str | None = None) -> Iterator[None]:
    """Turns a failed call into one of our errors."""
    try:
        yield
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND and error.message.startswith("Namespace"):
            raise Unavailable(NO_NAMESPACE, f"{error.message} Create it, or set TEMPORAL_NAMESPACE.") from None
        if error.status is RPCStatusCode.NOT_FOUND:
            raise unknown_id(id) from None
        if error.status is RPCStatusCode.INVALID_ARGUMENT:
            raise Refused("INVALID_INPUT", f"Temporal refused the call: {error.message}") from None
        address = temporal.service_client.config.target_host
        if error.status in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED):
            raise _not_authorized(address, error.message) from None
        if error.status is RPCStatusCode.RESOURCE_EXHAUSTED:
            message = f"Temporal at {address} turned the call away at one of its limits ({error.message[:200]})."
            again = f" with the id {id}" if id else ""
            raise Unavailable("TEMPORAL_BUSY", f"{message} Try again later{again}, or raise the limit.") from None
        advice = f"The outcome is unknown: try again with the id {id}." if id else "Try again once it is back."
        raise Unavailable("NO_TEMPORAL", f"Temporal at {address} did not answer ({_gist(error)}). {advice}") from None


async def require_namespace(temporal: Temporal, timeout: timedelta | None = None) -> None:
    """Checks that Temporal answers for the namespace. Temporal Cloud refuses gRPC's own health check to an API key."""
    request = DescribeNamespaceRequest(namespace=temporal.namespace)
    with translate_rpc_errors(temporal):
        await temporal.workflow_service.describe_namespace(request, timeout=timeout)


def _not_authorized(address: str, detail: str) -> Unavailable:
    return Unavailable(
        NOT_AUTHORIZED,
        f"Temporal at {address} refused these credentials ({detail[:200]}). Check that TEMPORAL_API_KEY, or the client "
        "certificate, is right, has not expired, and is allowed in TEMPORAL_NAMESPACE.",
    )


def _gist(error: Exception) -> str:
    """The SDK's connection errors are whole Rust structures, whose last quoted part is the cause."""
    quoted = str(error).split('"')[1::2]
    return (quoted[-1] if quoted else str(error) or "timed out")[:200]
