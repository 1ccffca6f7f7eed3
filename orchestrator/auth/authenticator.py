"""Says who sent a request, and refuses one that another site had a browser send."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.requests import Request
from temporalio.client import Client as Temporal

from orchestrator.actor import current_actor
from orchestrator.auth import sessions
from orchestrator.auth.caller import NOT_SIGNED_IN, TOKEN_PREFIX, Caller, CallerKind
from orchestrator.auth.github import GitHubJobs
from orchestrator.auth.people import PeopleIssuer
from orchestrator.client.direct.session_store import SessionStore
from orchestrator.client.transport import API_PREFIX
from orchestrator.clouddriver.access import identify
from orchestrator.clouddriver.protocol import Problem
from orchestrator.errors import Refused
from runner.auth_settings import is_loopback
from runner.identity import Identity, identity_of
from runner.policy.contract import NOT_ALLOWED
from runner.settings import Settings

CALLBACK_PATH = "/auth/callback"
FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def bearer_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class Authenticator:
    def __init__(self, temporal: Temporal, settings: Settings, address: str) -> None:
        """`address` is the one that the server listens on."""
        self.settings = settings
        auth, self.url = settings.auth, settings.serve.url or ""
        if auth and not self.url:
            raise Refused("BAD_SETTINGS", '[auth] needs the address that people use: url = "https://…" under [serve].')
        self.sessions: sessions.SignInSessions | None = None
        if auth and auth.issuer:
            issuer = PeopleIssuer(auth, auth.issuer, self.url + CALLBACK_PATH)
            self.sessions = sessions.SignInSessions(settings, auth, SessionStore(temporal), issuer)
        self.is_https = self.url.startswith("https:")
        # With this prefix, a browser lets no other host of the domain set the cookie.
        self.cookie = "__Host-cloudops" if self.is_https else "cloudops"
        self._jobs = GitHubJobs(auth.github, self.url) if auth and auth.github else None
        self._on_loopback = ipaddress.ip_address(address).is_loopback

    async def caller(self, request: Request) -> Caller:
        """Raises `Refused`, with NOT_SIGNED_IN if signing in would help."""
        if not self.settings.auth:
            self._require_loopback(request)
            if not self.settings.serve.tokens:
                self.require_own_page(request)
                return Caller(CallerKind.LOCAL, identity_of(None, current_actor()), self.settings)
        if (bearer := bearer_of(request)) is not None:
            return await self._holder_of(bearer)
        if self.sessions and (cookie := request.cookies.get(self.cookie)):
            self.require_own_page(request)
            for_a_page = request.method == "GET" and not request.url.path.startswith(API_PREFIX)
            return Caller(CallerKind.PERSON, await self.sessions.identity(cookie, for_a_page=for_a_page), self.settings)
        remedy = "Run `cloudops login`" if self.sessions else "Set CLOUDOPS_TOKEN"
        job = ", or give a GitHub Actions job the permission id-token: write" if self._jobs else ""
        raise Refused(NOT_SIGNED_IN, f"You are not signed in. {remedy}{job}.")

    def require_own_page(self, request: Request) -> None:
        """A browser adds the cookie, and reaches loopback, whichever site asks it to. It also says which one did."""
        if request.method in ("GET", "HEAD"):
            return
        origin = request.headers.get("origin")
        allowed = [self.url] if self.settings.auth else [f"http://{request.headers.get('host')}", None]
        if origin not in allowed:
            raise Refused(NOT_ALLOWED, f"Only a page of {allowed[0]} can send this. Open the console there.")

    async def _holder_of(self, bearer: str) -> Caller:
        if tokens := self.settings.serve.tokens:
            with suppress(Problem):
                name = identify(tokens, bearer, False).name
                token = tokens[name.removeprefix(TOKEN_PREFIX)]
                return Caller(CallerKind.TOKEN, Identity(name=name, verified=True), self.settings, token)
        if self.sessions and bearer.startswith(sessions.PREFIX):
            return Caller(CallerKind.PERSON, await self.sessions.identity(bearer), self.settings)
        if self._jobs and bearer.count(".") == 2:
            return Caller(CallerKind.JOB, await self._jobs.identity(bearer), self.settings)
        raise Refused(NOT_SIGNED_IN, "This server does not know the token. Check CLOUDOPS_TOKEN, or log in again.")

    def _require_loopback(self, request: Request) -> None:
        """Refuses DNS rebinding and proxied requests."""
        try:
            host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
        except ValueError:
            host = ""
        forwarded = any(header in request.headers for header in FORWARDING_HEADERS)
        if forwarded or not (self._on_loopback and is_loopback(host)):
            raise Refused(NOT_ALLOWED, "Without [auth], the API and the console are for loopback only. Add [auth].")
