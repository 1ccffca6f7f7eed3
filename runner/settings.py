"""cloudops.toml."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    SecretStr,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from cloud_ops.core.operation import Credentials
from providers.prometheus.settings import PrometheusSettings
from providers.settings import Account, AccountPolicy, SettingsFile, Table, TimeZone, Timing, TimingTable
from runner.auth_settings import AuthSettings, Origin
from runner.errors import SettingsError


def _http_url(url: SecretStr) -> SecretStr:
    if not re.fullmatch(r"https?://[^\s/]\S*", url.get_secret_value()):
        raise ValueError("should be an http or https URL")
    return url


HookUrl = Annotated[SecretStr, AfterValidator(_http_url)]


class Notifications(Table):
    # The default hook, such as a Slack webhook. Left out, `CLOUDOPS_NOTIFICATION_URL`.
    url: HookUrl | None = Field(
        default_factory=lambda: os.environ.get("CLOUDOPS_NOTIFICATION_URL", "").strip() or None, validate_default=True
    )
    # A hook for each further channel, as in `{"#deploys" = "https://hooks.slack.com/services/..."}`.
    channels: dict[str, HookUrl] = {}


class ApprovalSettings(Table):
    # Whether a worker creates the Nexus endpoint. Turn it off where approvals belong to another namespace.
    create_endpoint: bool = True
    # How long a starting pipeline waits, twice, for a sign of life from approvals in another namespace.
    answer_seconds: PositiveFloat = 20


# host, *.domain, host:port or host:*
Host = Annotated[str, Field(pattern=r"^((\*\.)?[A-Za-z0-9_][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:]+\])(:([0-9]+|\*))?$")]


class Secret(Table):
    # The worker's environment variable that holds it.
    variable: str
    # The only hosts that it is sent to.
    hosts: Annotated[list[Host], Field(min_length=1)]


class Pipelines(Table):
    # The time zone of execution windows. The default is Spinnaker's, so an exported window means the same hours.
    time_zone: TimeZone = "America/Los_Angeles"
    # Where webhooks may go: `host`, `*.domain`, `host:port` or `host:*`. No port means 443 for https and 80 for http.
    # Hosts are matched by name, so list only names whose DNS you trust.
    webhook_hosts: list[Host] = []
    # A secret that webhooks may send.
    secrets: dict[str, Secret] = {}


class Token(Table):
    # The token's SHA-256, in hex.
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
    # The accounts that it covers. `"*"` is every account.
    accounts: Annotated[list[str], Field(min_length=1)]
    # `"read"` or `"write"`.
    access: Literal["read", "write"]


class ServeSettings(Table):
    # Where people reach it: https, or http on loopback, with no path. It is also the audience of a job's token, and the
    # start of links in notifications.
    url: Origin | None = None
    # A fixed bearer token, for a program such as Orca.
    tokens: dict[str, Token] = {}

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({token.sha256 for token in self.tokens.values()}) < len(self.tokens):
            raise ValueError("two tokens have the same sha256")
        return self


class RoutingSettings(Table):
    # The rules that choose an engine for each request.
    rules_file: SettingsFile
    # Clouddriver's address.
    clouddriver_url: Annotated[str, Field(pattern=r"^https?://[^\s/?#]+[^\s?#]*$")]
    # Sent as `X-SPINNAKER-USER` when the caller sent none. With Fiat, it needs write access to every routed account and
    # application.
    clouddriver_user: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = None
    # A PEM file with a client certificate and its key.
    clouddriver_certificate: SettingsFile | None = None
    # A PEM file of authorities to trust in place of the system's.
    clouddriver_ca: SettingsFile | None = None


def _database_url(url: SecretStr, info: ValidationInfo) -> SecretStr:
    text = url.get_secret_value()
    if (file := text.removeprefix("sqlite:///")) not in (text, "", ":memory:"):
        return SecretStr(f"sqlite:///{Path((info.context or {}).get('folder', ''), file)}")
    if not re.fullmatch(r"postgres(ql)?://([^\s/]*@)?(\[[0-9A-Fa-f:]+\]|[^\s/:?@]*)(:[0-9]+)?([/?]\S*)?", text):
        raise ValueError("should be postgresql://USER@HOST/DATABASE or sqlite:///FILE")
    return url


class HistorySettings(Table):
    # `postgresql://USER@HOST/DATABASE` or `sqlite:///FILE`. PostgreSQL's own `PGPASSWORD` can hold the password.
    url: Annotated[SecretStr, AfterValidator(_database_url)]


class EncryptionSettings(Table):
    # Lets a worker or `serve` use a Temporal on another machine with no keys, so that it stores requests in clear.
    plaintext: bool = False


class Settings(Table):
    # An AWS account. All workers on one Temporal namespace must mean the same by each name.
    accounts: dict[str, Account] = {}
    # How patient a worker is. The defaults suit real AWS. A running operation keeps the retry settings that it started
    # with.
    timing: TimingTable = Timing()
    # Sends some operations to Clouddriver. Keep the table until none is running there.
    routing: RoutingSettings | None = None
    # For `cloudops serve`.
    serve: ServeSettings = ServeSettings()
    # Sign-in. Give it to the workers as well as to `serve`.
    auth: AuthSettings | None = None
    # For pipelines.
    pipelines: Pipelines = Pipelines()
    # For approvals.
    approvals: ApprovalSettings = ApprovalSettings()
    # Where notifications go. The URLs enter neither history nor logs, so give every worker the same ones.
    notifications: Notifications = Field(default={}, validate_default=True)
    # The database that keeps the record of changes for longer than Temporal does.
    history: HistorySettings | None = None
    # The Prometheus that checks and canaries read. Give at most one of `token_variable`, `username` and `sigv4`.
    prometheus: PrometheusSettings | None = None
    # The keys come from `CLOUDOPS_ENCRYPTION_KEYS` alone.
    encryption: EncryptionSettings = EncryptionSettings()

    @model_validator(mode="after")
    def _one_policy_for_each_aws_account(self) -> Self:
        for name, account in self.accounts.items():
            if account.policy not in (None, self.policy(name)):
                raise ValueError(f"accounts.{name} has another name for the same AWS account with a different policy")
        return self

    def names_of(self, name: str) -> list[str]:
        """Every name that the settings give to the same AWS account."""
        account = self.accounts.get(name)
        return [other for other, each in self.accounts.items() if account and each.account_id == account.account_id]

    def policy(self, name: str) -> AccountPolicy | None:
        """The account's policy, under whichever of its names that is written."""
        return next(filter(None, (self.accounts[each].policy for each in self.names_of(name))), None)

    def credentials(self, name: str) -> Credentials:
        account = self.accounts[name]
        owners = {*account.image_owners, *(each.account_id for each in self.accounts.values())} - {account.account_id}
        return Credentials(
            name=name,
            account_id=account.account_id,
            regions=account.regions,
            image_owners=sorted(owners),
            max_share_removed=account.max_share_removed,
            ecs_execution_role=account.ecs_execution_role,
            ecs_moniker_tags=account.ecs_moniker_tags,
        )


def settings_path() -> Path:
    return Path(os.environ.get("CLOUDOPS_CONFIG") or "cloudops.toml")


def listed_problems(error: ValidationError) -> str:
    """Counts the entries of a list from 1, as a reader of the file would."""
    return "; ".join(
        f"{'.'.join(str(part + 1 if isinstance(part, int) else part) for part in each['loc'])}: {each['msg']}"
        for each in error.errors()[:20]
    )


def load_settings() -> Settings:
    path = settings_path()
    try:
        return Settings.model_validate(
            tomllib.loads(path.read_text(encoding="utf-8-sig")), context={"folder": path.parent}
        )
    except FileNotFoundError:
        raise SettingsError(f"There is no {path}. Run `cloudops init`, or set CLOUDOPS_CONFIG.") from None
    except ValidationError as error:
        raise SettingsError(f"Correct {path}: {listed_problems(error)}.") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read {path} as UTF-8 TOML: {error}.") from None
