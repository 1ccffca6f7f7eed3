"""Passes to Clouddriver, byte for byte, the requests that concern no account of ours.

An operation on an account in the settings never comes this way: it needs the runner's policy, lock and record.
"""

import secrets  # noqa: TID251 (this never runs in a workflow)
from collections.abc import Mapping
from typing import Any

import httpx
from fastapi import Request, Response

from cloud_ops.core.registry import installed_operations
from orchestrator.clouddriver.access import TokenHolder, accounts_in
from orchestrator.clouddriver.protocol import Problem
from runner.clouddriver.client import clouddriver_client, path_segment
from runner.clouddriver.live_rules import LiveRules
from runner.clouddriver.router import route
from runner.contract import Engine, OperationRequest
from runner.errors import SettingsError
from runner.settings import RoutingSettings, Settings
from runner.stage_context import EVERY_ACCOUNT

MAX_RELAYED_BYTES = 64 * 1024 * 1024
# Who is asking, and for which application and execution. Fiat authorizes by these.
IDENTITY_PREFIX = "x-spinnaker-"
# These describe one connection or one encoding of the body, or are credentials that were meant for this server.
NOT_PASSED_ON = frozenset(
    """accept-encoding authorization connection content-encoding content-length cookie date expect host keep-alive
    proxy-authorization server set-cookie te trailer transfer-encoding upgrade via""".split()  # noqa: SIM905
)
# Kubernetes's operations, and Spinnaker's own records, change nothing in an AWS account, whichever they name.
OUTSIDE_AWS = ("Manifest", "EntityTags")


def identity_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower().startswith(IDENTITY_PREFIX)}


def _passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower() not in NOT_PASSED_ON}


class Relay:
    """Speaks to Clouddriver for a caller of `cloudops serve`."""

    def __init__(self, settings: Settings, routing: RoutingSettings, rules: LiveRules) -> None:
        self._settings = settings
        self._routing = routing
        self._rules = rules
        # Spinnaker may know an account in another case than we do.
        self._ours = {name.strip().lower() for name in settings.accounts}
        self._via = f"1.1 cloudops-{secrets.token_hex(6)}"
        self._http: httpx.AsyncClient | None = None

    @staticmethod
    def is_open_to(caller: TokenHolder) -> bool:
        """Clouddriver's tasks do not say which account they are in, so no narrower token may read them."""
        return EVERY_ACCOUNT in caller.accounts

    def leaves_all(self, requests: list[OperationRequest]) -> bool:
        """Whether the rules leave every operation on Clouddriver."""
        return all(route(each, installed_operations(), self._rules).engine is Engine.CLOUDDRIVER for each in requests)

    def takes(self, requests: list[OperationRequest]) -> bool:
        """Whether the rules leave every operation on Clouddriver, and none can change an account of ours."""
        in_aws = [each for each in requests if not each.operation_type.endswith(OUTSIDE_AWS)]
        named = {account.strip().lower() for account in accounts_in(in_aws)}
        return not named & self._ours and self.leaves_all(requests)

    async def pass_on(self, request: Request, body: bytes = b"") -> Response:
        """Sends the request once, and returns Clouddriver's reply whatever it is. Repeating is the caller's affair."""
        target = request.scope["raw_path"] + (b"?" + query if (query := request.scope["query_string"]) else b"")
        reply = await self._send(request, request.method, target.decode("latin-1"), body)
        return Response(reply.content, reply.status_code, _passed_on(reply.headers))

    async def task(self, request: Request, id: str) -> dict[str, Any] | None:
        """Reads a task as Clouddriver has it, or returns None if Clouddriver has forgotten it."""
        reply = await self._send(request, "GET", f"/task/{path_segment(id)}")
        if reply.status_code == httpx.codes.NOT_FOUND:
            return None
        try:
            document = reply.raise_for_status().json()
            if isinstance(document, dict) and isinstance(document.get("status"), dict):
                return document
        except (httpx.HTTPError, ValueError):
            pass
        raise Problem(503, f"Clouddriver answered {reply.status_code}, with no task.")

    async def _send(self, request: Request, method: str, target: str, body: bytes = b"") -> httpx.Response:
        earlier = request.headers.getlist("via")
        if any(self._via in each for each in earlier):
            raise Problem(409, "routing.clouddriver_url leads back to this `cloudops serve`.")
        headers = _passed_on(request.headers) | {"via": ", ".join([*earlier, self._via])}
        try:
            # Made on first use, so that a server which relays nothing needs no certificate for Clouddriver.
            # No connection is kept, since a POST that met a stale one could not safely be repeated.
            self._http = self._http or clouddriver_client(self._routing, self._settings.timing, keep_alive=False)
            raw = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
            # Clouddriver validates before it answers, which can take as long as a write.
            timeout = self._settings.timing.write_timeout_seconds
            return await self._http.request(method, target, headers=raw, content=body, timeout=timeout)
        except SettingsError as error:
            raise Problem(503, str(error)) from None
        except httpx.HTTPError as error:
            advice = " It may have the request: repeat it with the same clientRequestId." if body else ""
            raise Problem(503, f"Clouddriver did not answer ({type(error).__name__}).{advice}") from None
