"""The [auth] table. `serve` signs callers in by it, and a worker that has it takes only verified approvers."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from providers.settings import Table
from runner.identity import matches_exactly

GITHUB_ISSUER = "https://token.actions.githubusercontent.com"
# Any repository can get a token from GitHub, so a rule must pin one of these.
OWNER_CLAIMS = ("repository", "repository_id", "repository_owner", "repository_owner_id")
# Other events, such as pull_request_target, issue_comment and workflow_run, can be set off by a stranger and still have
# the default branch's ref. A rule admits those only by naming event_name.
TRUSTED_EVENTS = (
    *("push", "create", "release", "deployment", "merge_group", "pull_request"),
    *("schedule", "workflow_dispatch", "repository_dispatch"),
)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def secure_url(url: str) -> str:
    """Refuses a URL that would carry tokens over a network in the clear."""
    parts = urlsplit(url) if re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", url, re.ASCII) else None
    if not (parts and parts.hostname and parts.port != 0) or (
        parts.scheme == "http" and not is_loopback(parts.hostname)
    ):
        raise ValueError("should be an https URL, or an http one on loopback")
    return url


def origin_of(url: str) -> str:
    """The URL as a browser writes it in the Origin header."""
    parts = urlsplit(secure_url(url.lower()))
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise ValueError("should have no path, as in https://deploy.example.com")
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


Issuer = Annotated[str, AfterValidator(secure_url)]
Origin = Annotated[str, AfterValidator(origin_of)]
Word = Annotated[str, Field(min_length=1)]


def unmet_claims(required: Mapping[str, str], claims: Mapping[str, Any]) -> list[str]:
    """`*` is any text. Case counts, since `main` and `Main` are different branches."""
    return [
        name
        for name, pattern in required.items()
        if not (isinstance(claims.get(name), str) and matches_exactly(pattern, claims[name]))
    ]


class GitHubRule(Table):
    """Admits the GitHub Actions jobs whose tokens have all of these claims. In a value, `*` is any text."""

    # The issuer of the jobs' tokens.
    issuer: Issuer = GITHUB_ISSUER
    # What a token must have, as in `{repository = "acme/*"}`. It must name the owner in full. `*` is any text.
    claims: dict[str, Word]
    # Given to the jobs that it admits, so that a policy can tell, say, a job on the main branch from the rest.
    groups: list[Word] = []

    @model_validator(mode="after")
    def _names_an_owner(self) -> Self:
        owners = [self.claims[claim].partition("/")[0] for claim in OWNER_CLAIMS if claim in self.claims]
        if all("*" in owner for owner in owners):
            raise ValueError('claims should name the owner in full, as in {repository = "acme/*"}')
        return self

    def admits(self, claims: Mapping[str, Any]) -> bool:
        trusted = "event_name" in self.claims or claims.get("event_name") in TRUSTED_EVENTS
        return claims.get("iss") == self.issuer and trusted and not unmet_claims(self.claims, claims)


class AuthSettings(Table):
    # The OpenID Connect issuer for people, spelt exactly as in its tokens. Leave it out if only jobs sign in.
    issuer: Issuer | None = None
    # The application at the issuer. Its secret is in `CLOUDOPS_CLIENT_SECRET`.
    client_id: Word | None = None
    # What to ask for. `offline_access` is added where the issuer lists it.
    scopes: list[Word] = ["openid", "email", "profile"]
    # The claim that policies match and the history records. Choose one that users cannot edit.
    name_claim: Word = "email"
    # The claim that `group:` matches.
    groups_claim: Word = "groups"
    # Claims that everyone must have, such as Google's `hd`. `*` is any text, and case counts.
    claims: dict[str, Word] = {}
    # Takes an address that comes with no `email_verified`. Set it only if administrators alone can set addresses.
    trust_email: bool = False
    # How long a session goes on before the issuer is asked about the person again; 60 at most.
    renew_minutes: Annotated[float, Field(gt=0, le=60)] = 5
    # How long a sign-in lasts.
    session_hours: Annotated[float, Field(gt=0, le=24 * 30)] = 12
    # Admits the GitHub Actions jobs that it matches.
    github: list[GitHubRule] = []

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.issuer is None) != (self.client_id is None):
            raise ValueError("issuer and client_id go together")
        if not (self.issuer or self.github):
            raise ValueError("should have an issuer, an [[auth.github]] rule or both")
        return self
