"""The [auth] table. `serve` signs callers in by it, and a worker that has it takes only verified approvers."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from providers.settings import Table

GITHUB_ISSUER = "https://token.actions.githubusercontent.com"
# Any repository can get a token from GitHub, so a rule must pin one of these.
OWNER_CLAIMS = ("repository", "repository_id", "repository_owner", "repository_owner_id")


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


class GitHubRule(Table):
    """Admits the GitHub Actions jobs whose tokens have all of these claims. In a value, `*` is any text."""

    issuer: Issuer = GITHUB_ISSUER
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
        """Case counts, since `main` and `Main` are different branches."""
        patterns = {name: re.escape(value).replace(r"\*", ".*") for name, value in self.claims.items()}
        return claims.get("iss") == self.issuer and all(
            isinstance(claims.get(name), str) and re.fullmatch(pattern, claims[name])
            for name, pattern in patterns.items()
        )


class AuthSettings(Table):
    # The OpenID Connect issuer for people. The client's secret is in CLOUDOPS_CLIENT_SECRET.
    issuer: Issuer | None = None
    client_id: Word | None = None
    scopes: list[Word] = ["openid", "email", "profile"]
    name_claim: Word = "email"
    groups_claim: Word = "groups"
    session_hours: Annotated[float, Field(gt=0, le=24 * 30)] = 12
    github: list[GitHubRule] = []

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.issuer is None) != (self.client_id is None):
            raise ValueError("issuer and client_id go together")
        if not (self.issuer or self.github):
            raise ValueError("should have an issuer, an [[auth.github]] rule or both")
        return self
