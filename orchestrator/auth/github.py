"""Checks the token that GitHub gives an Actions job, and matches its claims with the [[auth.github]] rules."""

import asyncio
import json
import math
import time
from typing import Any

import httpx
from joserfc import jws, jwt
from joserfc.errors import ExpiredTokenError, JoseError
from joserfc.jwk import KeySet

from orchestrator.auth.caller import JOB_PREFIX, NOT_SIGNED_IN
from orchestrator.errors import Refused, Unavailable
from providers.http import async_client
from runner.auth_settings import TRUSTED_EVENTS, GitHubRule, secure_url
from runner.identity import Identity

NO_ISSUER = "NO_ISSUER"
KEYS_SECONDS = 3600
# Anyone can send a token with an unknown key id, so that makes us ask the issuer only this often.
ASK_AGAIN_SECONDS = 10
CLOCK_SKEW_SECONDS = 30


class IssuerKeys:
    """An issuer's public keys. They are read again every hour, so one that is withdrawn stops being trusted."""

    def __init__(self, issuer: str) -> None:
        self._issuer = issuer
        self._keys: KeySet | None = None
        self._read_at = self._asked_at = -math.inf
        self._asking = asyncio.Lock()

    async def including(self, key_id: object) -> KeySet:
        if not self._has(key_id):
            async with self._asking:
                if time.monotonic() - self._asked_at >= ASK_AGAIN_SECONDS:
                    await self._read()
        if self._keys is None or (self._read_at < self._asked_at and not self._has(key_id)):
            raise Unavailable(NO_ISSUER, f"Cannot read the keys of {self._issuer}, so the token was not checked.")
        return self._keys

    def _has(self, key_id: object) -> bool:
        fresh = time.monotonic() - self._read_at < KEYS_SECONDS
        return fresh and self._keys is not None and any(key_id in (key.kid, None) for key in self._keys)

    async def _read(self) -> None:
        try:
            async with async_client(timeout=10) as http:
                discovery = await http.get(f"{self._issuer.rstrip('/')}/.well-known/openid-configuration")
                keys = await http.get(secure_url(discovery.raise_for_status().json()["jwks_uri"]))
                self._keys = KeySet.import_key_set(keys.raise_for_status().json())
            self._read_at = self._asked_at = time.monotonic()
        except (httpx.HTTPError, JoseError, ValueError, KeyError, TypeError):
            self._asked_at = time.monotonic()


class GitHubJobs:
    def __init__(self, rules: list[GitHubRule], audience: str) -> None:
        self._rules = rules
        self._audience = audience
        self._keys = {rule.issuer: IssuerKeys(rule.issuer) for rule in rules}

    async def identity(self, token: str) -> Identity:
        claims = await self._verified_claims(token)
        repository = claims.get("repository")
        admitting = [rule for rule in self._rules if rule.admits(claims)]
        if not (admitting and isinstance(repository, str)):
            job = ", ".join(f"{name} {claims.get(name)}" for name in ("repository", "ref", "environment", "event_name"))
            advice = "" if claims.get("event_name") in TRUSTED_EVENTS else " A rule must name that event_name."
            raise Refused(NOT_SIGNED_IN, f"No [[auth.github]] rule of this server admits the job ({job}).{advice}")
        groups = sorted({group for rule in admitting for group in rule.groups})
        return Identity(name=JOB_PREFIX + repository, groups=groups, verified=True)

    async def _verified_claims(self, token: str) -> dict[str, Any]:
        try:
            # Not yet trusted: it only says whose keys to check the signature with.
            unchecked = jws.extract_compact(token.encode())
            issuer = json.loads(unchecked.payload)["iss"]
            if issuer not in self._keys:
                raise Refused(NOT_SIGNED_IN, "The token is from an issuer that this server takes no tokens of.")
            keys = await self._keys[issuer].including(unchecked.headers().get("kid"))
            claims = jwt.decode(token, keys, algorithms=["RS256"]).claims
            jwt.JWTClaimsRegistry(
                leeway=CLOCK_SKEW_SECONDS, aud={"essential": True, "value": self._audience}, exp={"essential": True}
            ).validate(claims)
        except ExpiredTokenError:
            raise Refused(NOT_SIGNED_IN, "The job's token has expired. Ask GitHub for another.") from None
        except (JoseError, ValueError, KeyError, TypeError, RecursionError):
            message = (
                f"The token is not valid. A job's must be signed by its issuer, for the audience {self._audience}."
            )
            raise Refused(NOT_SIGNED_IN, message) from None
        return claims
