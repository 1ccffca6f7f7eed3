"""The transport that goes through `cloudops serve`."""

import ssl
from typing import Any

import httpx
from pydantic import ValidationError

from orchestrator.client.credentials import BearerToken, server_url
from orchestrator.client.login import Redemption, Session
from orchestrator.client.transport import API_PREFIX, Answer, Argument, Call, Empty, Errors
from orchestrator.errors import CloudOpsError, Refused, Unavailable
from providers.http import async_client

NO_SERVER = "NO_SERVER"
# Listing a large fleet is the slowest call, and has three minutes.
TIMEOUT = httpx.Timeout(200, connect=10)


class HttpTransport:
    """Opens a connection for each call, so that a client needs no closing and works on any event loop."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = server_url(url)
        self._credentials = BearerToken(self.url, token)
        # A server on this machine may do without TLS. This trusts nobody, and so has no certificates to load.
        self._tls = None if self.url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    async def send(self, call: Call[Argument, Answer], argument: Argument) -> Answer:
        fields = argument.model_dump(mode="json", exclude_defaults=True)
        # An empty list would otherwise vanish from a query string, and so mean "any".
        query = {key: "" if value == [] else value for key, value in fields.items()}
        content: dict[str, Any] = {"params": query} if call.method == "GET" else {"json": fields}
        advice = "Try again once it is back."
        if call.method == "POST":
            advice = f"The outcome is unknown: try again{f' with the id {id}' if (id := fields.get('id')) else ''}."
        return await self._ask(call.method, API_PREFIX + call.path, call.gives, advice, content, signed=True)

    async def require_sign_in(self) -> None:
        """Raises `Refused` unless people can sign in there."""
        await self._ask("GET", "/auth/status", Empty, "Try again once it is back.", {}, signed=False)

    async def redeem(self, redemption: Redemption) -> str:
        """Trades the code from the browser for a session's token."""
        content = {"json": redemption.model_dump()}
        return (await self._ask("POST", "/auth/token", Session, "Log in again.", content, signed=False)).token

    async def sign_out(self) -> None:
        """Ends the session whose token this transport shows."""
        advice = "The session goes on, so try again once it is back."
        await self._ask("POST", "/auth/logout", Empty, advice, {}, signed=True)

    async def _ask(
        self, method: str, path: str, gives: type[Answer], advice: str, content: dict[str, Any], *, signed: bool
    ) -> Answer:
        try:
            token = await self._credentials.token(TIMEOUT) if signed else None
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            async with async_client(TIMEOUT, tls=self._tls) as http:
                reply = await http.request(method, self.url + path, headers=headers, **content)
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise Unavailable(NO_SERVER, f"{self.url} did not answer ({cause}). {advice}") from None
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Refused("INVALID_INPUT", f"The call cannot be sent: {error}.") from None
        try:
            if reply.is_success:
                return gives.model_validate_json(reply.content)
            raise _error_in(reply)
        except ValidationError:
            # A proxy's error page, or some other site.
            message = f"{self.url} answered {reply.status_code}, but not as this release of `cloudops serve` does."
            if reply.is_server_error or reply.status_code == 429:
                raise Unavailable(NO_SERVER, f"{message} {advice}") from None
            raise Refused("BAD_SETTINGS", f"{message} Check CLOUDOPS_URL.") from None


def _error_in(reply: httpx.Response) -> CloudOpsError:
    error = Errors.model_validate_json(reply.content).errors[0]
    return (Unavailable if reply.is_server_error else Refused)(error.code, error.message)
