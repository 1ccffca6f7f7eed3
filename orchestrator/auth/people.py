"""Signs people in at the OpenID Connect issuer, by the authorization code flow with PKCE."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from authlib.deprecate import AuthlibDeprecationWarning
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from orchestrator.auth.caller import JOB_PREFIX, NOT_SIGNED_IN, TOKEN_PREFIX
from orchestrator.auth.github import CLOCK_SKEW_SECONDS, NO_ISSUER
from orchestrator.errors import Refused, Unavailable
from runner.approvals.contract import requester_name
from runner.auth_settings import AuthSettings
from runner.identity import Identity

# Authlib would print, on every start, that it prefers another HTTP library to the one that we use.
with warnings.catch_warnings(action="ignore", category=AuthlibDeprecationWarning):
    from authlib.integrations.starlette_client import OAuth, OAuthError

log = logging.getLogger(__name__)


class PeopleIssuer:
    def __init__(self, auth: AuthSettings, issuer: str, callback_url: str) -> None:
        self._auth = auth
        self._issuer = issuer
        self._callback_url = callback_url
        self._client: Any = OAuth().register(
            "issuer",
            client_id=auth.client_id,
            client_secret=os.environ.get("CLOUDOPS_CLIENT_SECRET", "").strip() or None,
            server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": " ".join(auth.scopes), "code_challenge_method": "S256", "timeout": 10},
        )

    async def redirect(self, request: Request, state: str) -> Response:
        with self._plain_errors():
            response: Response = await self._client.authorize_redirect(request, self._callback_url, state=state)
        return response

    async def identity(self, request: Request) -> Identity:
        """Trades the code that the browser came back with for the person's ID token, and checks that."""
        expected = {
            "iss": {"essential": True, "value": self._issuer},
            "aud": {"essential": True, "value": self._auth.client_id},
        }
        with self._plain_errors():
            token = await self._client.authorize_access_token(
                request, claims_options=expected, leeway=CLOCK_SKEW_SECONDS
            )
        if not token.get("id_token"):
            raise Refused(NOT_SIGNED_IN, "The issuer gave no ID token. The scopes in [auth] must include openid.")
        return identity_in(token["userinfo"], self._auth)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OAuthError as error:
            log.warning("A sign-in failed: %s", error)
            raise Refused(NOT_SIGNED_IN, f"The issuer did not sign you in ({error.error}). Try again.") from None
        except Exception as error:
            # Authlib lets through the errors of whichever HTTP library it found.
            log.warning("Cannot use the issuer: %r", error)
            raise Unavailable(NO_ISSUER, f"{self._issuer} did not answer as an issuer does. Try again.") from None


def identity_in(claims: Mapping[str, Any], auth: AuthSettings) -> Identity:
    name, groups = claims.get(auth.name_claim), claims.get(auth.groups_claim) or []
    if not (isinstance(name, str) and name):
        raise Refused(NOT_SIGNED_IN, f"The ID token has no {auth.name_claim}. Check name_claim and scopes in [auth].")
    # Some issuers send the word, not the boolean.
    if auth.name_claim == "email" and str(claims.get("email_verified")).lower() == "false":
        raise Refused(NOT_SIGNED_IN, "The issuer has not verified your email address. Verify it there first.")
    if name != requester_name(name) or name.lower().startswith((JOB_PREFIX, TOKEN_PREFIX)):
        raise Refused(NOT_SIGNED_IN, f"{name[:100]!r} cannot be a person's name here. Choose another name_claim.")
    try:
        return Identity(name=name, groups=[groups] if isinstance(groups, str) else groups, verified=True)
    except ValidationError:
        message = f"The ID token's {auth.groups_claim} is not a list of at most 1,000 names. Check groups_claim."
        raise Refused(NOT_SIGNED_IN, message) from None
