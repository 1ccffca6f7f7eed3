"""The `[prometheus]` table of cloudops.toml."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from providers.settings import SettingsFile, Table

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")]
HeaderValue = Annotated[str, Field(pattern=r"^[!-~]([ -~]*[!-~])?$")]


class SigV4(Table):
    # The account of `cloudops.toml` whose credentials sign.
    account: str
    # The region to sign for.
    region: str
    # `aps` is Amazon Managed Service for Prometheus, which needs `aps:QueryMetrics`.
    service: str = "aps"


class PrometheusSettings(Table):
    # What comes before `/api/v1/`. It may hold no user or password, which would show in messages.
    url: Annotated[str, Field(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")]
    # The worker's environment variable that holds a bearer token.
    token_variable: str | None = None
    # For basic authentication.
    username: str | None = None
    # The worker's environment variable that holds its password.
    password_variable: str | None = None
    # Signs each query with AWS credentials.
    sigv4: SigV4 | None = None
    # More headers, such as `X-Scope-OrgID`.
    headers: dict[HeaderName, HeaderValue] = {}
    # A PEM file of a private authority.
    ca_file: SettingsFile | None = None

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if (self.username is None) != (self.password_variable is None):
            raise ValueError("username and password_variable go together")
        if sum(each is not None for each in (self.token_variable, self.username, self.sigv4)) > 1:
            raise ValueError("give only one of token_variable, username and sigv4")
        return self
