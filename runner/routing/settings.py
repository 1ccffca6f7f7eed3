"""The [routing] table of cloudops.toml."""

from typing import Annotated

from pydantic import Field

from providers.settings import SettingsFile, Table


class RoutingSettings(Table):
    rules_file: SettingsFile
    clouddriver_url: Annotated[str, Field(pattern=r"^https?://[^\s/?#]+[^\s?#]*$")]
    # Sent as X-SPINNAKER-USER, which is whom Fiat authorizes.
    clouddriver_user: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = None
    # A PEM file with a client certificate and its key.
    clouddriver_certificate: SettingsFile | None = None
    clouddriver_ca: SettingsFile | None = None
