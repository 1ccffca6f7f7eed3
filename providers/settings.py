"""The parts of cloudops.toml that say which accounts exist and how patient to be with them."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    StringConstraints,
    ValidationInfo,
)

from providers.durations import Duration


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path)


# A relative path starts from the settings file, wherever the process was started.
SettingsFile = Annotated[Path, AfterValidator(_beside_settings)]


class Table(BaseModel):
    """A table of the settings file. A misspelt key is refused, and no value is echoed in an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("should be a time zone such as Europe/London") from None
    return name


TimeZone = Annotated[str, AfterValidator(_time_zone)]
# A name, or `group:` and a group. `*` is any text.
NamePattern = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^\P{C}*$")
]
NamePatterns = Annotated[list[NamePattern], Field(max_length=100)]


def _cron(expression: str) -> str:
    try:
        CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError as error:
        raise ValueError(f'should be a cron expression such as "0 16 * * FRI" ({error})') from None
    return expression


class ScheduledFreeze(Table):
    # When it begins, such as `"0 16 * * FRI"`.
    cron: Annotated[str, AfterValidator(_cron)]
    # How long it lasts, such as `"64h"`.
    duration: Annotated[Duration, Field(gt=0)]
    # The time zone of `cron`.
    time_zone: TimeZone = "UTC"
    # The one service that it covers. Left out, the whole account.
    service: Annotated[str, Field(min_length=1)] | None = None
    # Shown to those whom it refuses.
    reason: Annotated[str, Field(max_length=1000)] | None = None


class ServicePolicy(Table):
    # Who may run the service commands on them.
    deployers: NamePatterns


class AccountPolicy(Table):
    """What an account asks of every change. `runner/policy/roles.py` says what a list that is left out means."""

    # Each change needs a yes from one of them. An empty list is refused, as it would read as "nobody".
    approvers: Annotated[NamePatterns, Field(min_length=1)] | None = None
    # Who may ask for any change. Left out: nobody if there is `[auth]` or there are `services`, else anyone.
    deployers: NamePatterns | None = None
    # Who else may change the services whose names match NAME. `*` is any text.
    services: dict[NamePattern, ServicePolicy] = {}
    # Who may pass a freeze or a required approval. Left out: nobody if there is `[auth]` or there are `approvers`, else
    # any deployer.
    break_glass: NamePatterns | None = None
    # Who else may look at the account through `cloudops serve`. Left out: nobody if there is `[auth]`, else anyone whom
    # `serve` admits.
    readers: NamePatterns | None = None
    # A freeze that recurs.
    freezes: list[ScheduledFreeze] = []


class Account(Table):
    # Checked against STS before the first call, and again whenever credentials are reloaded.
    account_id: Annotated[str, Field(pattern=r"^\d{12}$")]
    # A request for any other is refused.
    regions: Annotated[list[Annotated[str, Field(pattern=r"^[a-z]+(-[a-z]+)+-\d+$")]], Field(min_length=1)]
    # A role to assume. It is refreshed before it expires.
    role_arn: str | None = None
    # Sent when the role is assumed.
    external_id: str | None = None
    # An AWS profile, in place of the default chain of credentials.
    profile: str | None = None
    # More account ids whose images may be chosen by name. The configured accounts' and Amazon's always may.
    image_owners: list[str] = []
    # The largest share of a cluster's serving capacity that one operation may remove without `force`.
    max_share_removed: Annotated[float, Field(gt=0, le=1)] = 1
    # The name or ARN of the execution role for ECS tasks that name none.
    ecs_execution_role: Annotated[str, Field(pattern=r"^\S+$")] | None = None
    # Whether new ECS services get the tags of Clouddriver's `tags` naming strategy.
    ecs_moniker_tags: bool = False
    # Whether a failure's result has the last lines of the log even where Temporal's history is not encrypted.
    logs_in_results: bool = False
    # Who may do what in the account. An entry of a list is a name, or `group:` and a group. `*` is any text.
    policy: AccountPolicy | None = None


class Timing(Table):
    """How patient a worker is. Each run keeps a copy in its history, which other releases must be able to read."""

    # Only the settings file is held to the known keys, by `TimingTable`.
    model_config = ConfigDict(extra="ignore")

    # How long one step is retried, and how long a whole undo is. It is long enough to fix a bad release of the worker
    # while deploys wait.
    retry_window_seconds: PositiveFloat = 2 * 3600
    # The wait before a step's first retry. It doubles each time.
    first_retry_seconds: PositiveFloat = 1
    # The longest wait between retries.
    max_retry_seconds: PositiveFloat = 30
    # Between a wait's reads, once its end is near.
    poll_seconds: PositiveFloat = 3
    # How long a silent worker is trusted to be alive.
    heartbeat_seconds: PositiveFloat = 10
    # The same, if it is longer, while a worker only waits for health or draining. Lower it for a quick takeover, unless
    # you pay for each heartbeat, as on Temporal Cloud.
    wait_heartbeat_seconds: PositiveFloat = 90
    # One attempt at a read or a write. An AWS call gets a sixth of it to connect and a sixth for the reply.
    write_timeout_seconds: PositiveFloat = 120
    # How far a read may lag behind a write. AWS publishes no bound.
    stale_read_seconds: NonNegativeFloat = 3
    # How long after a call with no clear answer it may still take effect. AWS publishes no bound.
    late_write_seconds: NonNegativeFloat = 10
    # How long "in use", or "not found" for something just made, is retried.
    busy_seconds: PositiveFloat = 300
    # How long a wait bears with trouble that may mend, such as a shortage of instances.
    patience_seconds: PositiveFloat = 120
    # The limit of each wait within an undo.
    undo_wait_seconds: PositiveFloat = 1800
    # How long a load balancer may go on sending requests by a rule's former weights. The old side stays whole that
    # long. AWS publishes no bound.
    weight_delay_seconds: NonNegativeFloat = 120
    # How long after a minute's end a load balancer's counts for it may still be arriving in CloudWatch. A shift's last
    # step waits that long for them. AWS publishes no bound.
    metric_delay_seconds: NonNegativeFloat = 180

    @property
    def call_timeout_seconds(self) -> float:
        """One call's limit for connecting, and again for the reply."""
        return self.write_timeout_seconds / 6

    @property
    def unanswered_write_seconds(self) -> float:
        """How long a write with no answer is watched, in case it is later even than `late_write_seconds`."""
        return self.late_write_seconds * 6


class _StrictTiming(Timing):
    model_config = ConfigDict(extra="forbid")


def _refusing_unknown_keys(table: Any) -> Any:
    if isinstance(table, dict):
        _StrictTiming.model_validate(table)
    return table


TimingTable = Annotated[Timing, BeforeValidator(_refusing_unknown_keys)]
