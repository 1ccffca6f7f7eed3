"""Sessions. Each is a signed token that holds its identity, so any `serve` with the same secret accepts it."""

import hashlib
import hmac
import os
from typing import Any

from itsdangerous import BadData, SignatureExpired, URLSafeTimedSerializer

from orchestrator.auth.caller import NOT_SIGNED_IN
from orchestrator.client.login import challenge_of
from orchestrator.errors import Refused
from runner.identity import GROUP, Identity, matches
from runner.settings import Settings

SECRET_VARIABLE = "CLOUDOPS_SESSION_SECRET"
MIN_SECRET = 32
# So that a scanner of logs and repositories can tell one.
PREFIX = "cloudops_"
CODE_SECONDS = 300
# A browser drops a cookie of over 4,096 bytes, its name included.
MAX_TOKEN = 3800


class SignInSessions:
    def __init__(self, settings: Settings, hours: float) -> None:
        self.secret = os.environ.get(SECRET_VARIABLE, "").strip()
        if len(self.secret) < MIN_SECRET:
            raise Refused(
                "BAD_SETTINGS",
                f"[auth] needs {SECRET_VARIABLE}, of {MIN_SECRET} characters or more. Try `openssl rand -hex 32`.",
            )
        self.seconds = round(hours * 3600)
        self._settings = settings

    def issue(self, identity: Identity) -> str:
        for each in (identity, self._with_named_groups(identity)):
            if len(token := PREFIX + self._signer("session").dumps(each.model_dump())) <= MAX_TOKEN:
                return token
        raise Refused(NOT_SIGNED_IN, "You are in more groups than a session holds. Have the issuer send fewer.")

    def identity(self, token: str) -> Identity:
        return Identity.model_validate(self._opened("session", token.removeprefix(PREFIX), self.seconds))

    def code_for(self, identity: Identity, challenge: str) -> str:
        """What the browser hands to `cloudops login`. It is of no use without the secret behind the challenge."""
        fitting = self.identity(self.issue(identity))
        return self._signer("code").dumps([fitting.model_dump(), challenge])

    def redeem(self, code: str, verifier: str) -> str:
        identity, challenge = self._opened("code", code, CODE_SECONDS)
        if not hmac.compare_digest(challenge_of(verifier), challenge):
            raise Refused(NOT_SIGNED_IN, "That code is for another `cloudops login`. Run it again.")
        return self.issue(Identity.model_validate(identity))

    def _opened(self, purpose: str, token: str, seconds: int) -> Any:
        try:
            return self._signer(purpose).loads(token, max_age=seconds)
        except SignatureExpired:
            raise Refused(NOT_SIGNED_IN, f"The {purpose} has expired. Run `cloudops login`.") from None
        except (BadData, UnicodeError):
            raise Refused(NOT_SIGNED_IN, f"The {purpose} is not this server's. Run `cloudops login`.") from None

    def _signer(self, purpose: str) -> URLSafeTimedSerializer:
        salt = f"{purpose} {self._settings.serve.url}"
        return URLSafeTimedSerializer(self.secret, salt, signer_kwargs={"digest_method": hashlib.sha256})

    def _with_named_groups(self, identity: Identity) -> Identity:
        """For someone in hundreds of groups: keeps those that a policy names."""
        patterns = [
            pattern
            for policy in filter(None, map(self._settings.policy, self._settings.accounts))
            for names in (policy.readers, policy.deployers, policy.approvers, policy.break_glass)
            for pattern in names or []
            if pattern.lower().startswith(GROUP)
        ]

        def in_only(*groups: str) -> Identity:
            return identity.model_copy(update={"groups": [*groups]})

        return in_only(*(group for group in identity.groups if matches(in_only(group), patterns)))
