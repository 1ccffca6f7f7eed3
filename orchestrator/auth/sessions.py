"""Sessions. A token is a signed pointer to one in Temporal, so every copy of `serve` sees it begin and end."""

import asyncio
import base64
import hashlib
import hmac
import os
import secrets
import time
from collections import OrderedDict
from contextlib import suppress
from typing import Any, NamedTuple

from cryptography.fernet import Fernet
from itsdangerous import BadData, SignatureExpired, URLSafeTimedSerializer

from orchestrator.auth.caller import NOT_SIGNED_IN
from orchestrator.auth.people import Grant, PeopleIssuer
from orchestrator.client.direct.session_store import SESSION, SessionStore, sessions_of
from orchestrator.client.login import challenge_of
from orchestrator.errors import Refused, Unavailable
from runner.auth_settings import AuthSettings
from runner.identity import GROUP, Identity, matches
from runner.policy.roles import Roles
from runner.settings import Settings

SECRET_VARIABLE = "CLOUDOPS_SESSION_SECRET"
MIN_SECRET = 32
# So that a scanner of logs and repositories can tell one.
PREFIX = "cloudops_"
CODE_SECONDS = 300
# Every request that a person makes carries their groups into Temporal.
MAX_GROUPS = 200
REMEMBERED_GRANTS = 5000
# Longer than the calls to the issuer can take together.
RENEWAL_SECONDS = 60
# How long a page of the console waits to hear that its session still stands.
PAGE_PATIENCE_SECONDS = 2


class Session(NamedTuple):
    """What a token holds."""

    owner: str
    secret: str

    @property
    def id(self) -> str:
        return self.owner + hashlib.sha256(self.secret.encode()).hexdigest()[:32]


class SignInSessions:
    def __init__(self, settings: Settings, auth: AuthSettings, store: SessionStore, issuer: PeopleIssuer) -> None:
        self.secret = os.environ.get(SECRET_VARIABLE, "").strip()
        if len(self.secret) < MIN_SECRET:
            raise Refused(
                "BAD_SETTINGS",
                f"[auth] needs {SECRET_VARIABLE}, of {MIN_SECRET} characters or more. Try `openssl rand -hex 32`.",
            )
        self.seconds = max(round(auth.session_hours * 3600), 1)
        self.issuer = issuer
        self._renew_seconds = auth.renew_minutes * 60
        self._settings = settings
        self._store = store
        self._grants: OrderedDict[str, Grant] = OrderedDict()

    async def begin(self, grant: Grant) -> Session:
        session = Session(sessions_of(grant.identity.name), secrets.token_urlsafe(32))
        await self._save(session, grant)
        await self._store.claim(session.id, self.seconds, SESSION)
        return session

    def token_for(self, session: Session) -> str:
        return PREFIX + self._signer("token").dumps(session)

    def code_for(self, session: Session, challenge: str) -> str:
        """What the browser hands to `cloudops login`. It is of no use without the secret behind the challenge."""
        return self._signer("login").dumps([session, challenge])

    def redeem(self, code: str, verifier: str) -> str:
        session, challenge = self._opened("login", "code", code, CODE_SECONDS)
        if not hmac.compare_digest(challenge_of(verifier), challenge):
            raise Refused(NOT_SIGNED_IN, "That code is for another `cloudops login`. Run it again.")
        return self.token_for(Session(*session))

    async def identity(self, token: str, *, for_a_page: bool = False) -> Identity:
        """While Temporal does not answer, a page goes on showing what was last read, until a renewal is due."""
        session = self._session(token)
        grant = self._grants.get(session.id)
        current = grant if grant and self._is_current(grant) else None
        stands = True
        with suppress(*(Unavailable, TimeoutError) if current and for_a_page else ()):
            async with asyncio.timeout(PAGE_PATIENCE_SECONDS if current and for_a_page else None):
                stands = await self._store.has(session.id)
        if not stands:
            self._grants.pop(session.id, None)
            raise _ended()
        if current is None:
            current = self._grants[session.id] = await self._current_grant(session)
            if len(self._grants) > REMEMBERED_GRANTS:
                self._grants.popitem(last=False)
        return self._with_fitting_groups(current.identity)

    async def end(self, token: str) -> None:
        """A token that is no session's, or has expired, has nothing to end."""
        with suppress(Refused):
            await self._end(self._session(token))

    async def _end(self, session: Session) -> None:
        await self._store.remove(session.id)
        self._grants.pop(session.id, None)
        await self._store.remove(f"{session.id}/grant")

    async def _current_grant(self, session: Session) -> Grant:
        """One request renews at a time, on any copy: an issuer may take a second use of a refresh token for theft."""
        first, lease = await self._load(session), f"{session.id}/renewal"
        if self._is_current(first):
            return first
        while not await self._store.claim(lease, RENEWAL_SECONDS):
            await asyncio.sleep(0.2)
            if (grant := await self._load(session)).asked != first.asked:
                return grant
        try:
            if (grant := await self._load(session)).asked == first.asked:
                await self._renew(session, grant)
            return grant
        finally:
            await self._store.remove(lease)

    async def _renew(self, session: Session, grant: Grant) -> None:
        refresh_token = grant.refresh_token
        try:
            await self.issuer.renew(grant)
        except Refused as refusal:
            await self._end(session)
            raise _ended(str(refusal)) from None
        except Unavailable:
            if grant.refresh_token != refresh_token:
                await self._save(session, grant)
            raise
        await self._save(session, grant)

    def _is_current(self, grant: Grant) -> bool:
        return time.time() - grant.asked < self._renew_seconds

    async def _save(self, session: Session, grant: Grant) -> None:
        sealed = self._cipher(session).encrypt(grant.model_dump_json().encode())
        await self._store.put(f"{session.id}/grant", self.seconds, sealed.decode())

    async def _load(self, session: Session) -> Grant:
        if (sealed := await self._store.get(f"{session.id}/grant")) is None:
            raise _ended()
        return Grant.model_validate_json(self._cipher(session).decrypt(sealed))

    def _cipher(self, session: Session) -> Fernet:
        """The key takes the person's own token too, so Temporal and the server's secret together open no grant."""
        return Fernet(base64.urlsafe_b64encode(hmac.digest(self.secret.encode(), session.secret.encode(), "sha256")))

    def _session(self, token: str) -> Session:
        return Session(*self._opened("token", "session", token.removeprefix(PREFIX), self.seconds))

    def _opened(self, purpose: str, what: str, signed: str, seconds: int) -> Any:
        try:
            return self._signer(purpose).loads(signed, max_age=seconds)
        except SignatureExpired:
            raise Refused(NOT_SIGNED_IN, f"The {what} has expired. Run `cloudops login`.") from None
        except (BadData, UnicodeError):
            raise Refused(NOT_SIGNED_IN, f"The {what} is not this server's. Run `cloudops login`.") from None

    def _signer(self, purpose: str) -> URLSafeTimedSerializer:
        salt = f"{purpose} {self._settings.serve.url}"
        return URLSafeTimedSerializer(self.secret, salt, signer_kwargs={"digest_method": hashlib.sha256})

    def _with_fitting_groups(self, identity: Identity) -> Identity:
        """For someone in hundreds of groups: keeps those that a policy names."""
        if len(identity.groups) <= MAX_GROUPS:
            return identity
        # Whoever a policy names is a reader.
        named = (
            pattern for account in self._settings.accounts for pattern in Roles.of(self._settings, account).readers
        )
        patterns = {pattern for pattern in named if pattern.lower().startswith(GROUP)}

        def in_only(*groups: str) -> Identity:
            return identity.model_copy(update={"groups": [*groups]})

        return in_only(*(group for group in identity.groups if matches(in_only(group), patterns)))


def _ended(why: str = "") -> Refused:
    return Refused(NOT_SIGNED_IN, " ".join(filter(None, ["The session has ended.", why, "Run `cloudops login`."])))
