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

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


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
    # When it begins.
    cron: Annotated[str, AfterValidator(_cron)]
    duration: Annotated[Duration, Field(gt=0)]
    time_zone: TimeZone = "UTC"
    # By default, the whole account.
    service: Annotated[str, Field(min_length=1)] | None = None
    reason: Annotated[str, Field(max_length=1000)] | None = None


class ServicePolicy(Table):
    deployers: NamePatterns


class AccountPolicy(Table):
    """What an account asks of every change. `runner/policy/roles.py` says what a list that is left out means."""

    # With any, each change needs a yes from one of them. An empty list is refused, as it would read as "nobody".
    approvers: Annotated[NamePatterns, Field(min_length=1)] | None = None
    # Who may ask for any change.
    deployers: NamePatterns | None = None
    # Who else may change some services, by the service's name. `*` is any text.
    services: dict[NamePattern, ServicePolicy] = {}
    # Who may pass a freeze or a required approval.
    break_glass: NamePatterns | None = None
    # Who may look at the account through `cloudops serve`, beside those above.
    readers: NamePatterns | None = None
    freezes: list[ScheduledFreeze] = []


class Account(Table):
    account_id: Annotated[str, Field(pattern=r"^\d{12}$")]
    regions: Annotated[list[Annotated[str, Field(pattern=r"^[a-z]+(-[a-z]+)+-\d+$")]], Field(min_length=1)]
    role_arn: str | None = None
    external_id: str | None = None
    profile: str | None = None
    # Accounts, beside the configured ones and Amazon, whose images may be chosen by name.
    image_owners: list[str] = []
    # The largest share of a cluster's serving capacity that one operation may remove without `force`.
    max_share_removed: Annotated[float, Field(gt=0, le=1)] = 1
    # The name or ARN of the execution role for ECS tasks that name none.
    ecs_execution_role: Annotated[str, Field(pattern=r"^\S+$")] | None = None
    # Whether new ECS services get the tags of Clouddriver's `tags` naming strategy.
    ecs_moniker_tags: bool = False
    # Whether a failure's result has the last lines of the log even where Temporal's history is not encrypted.
    logs_in_results: bool = False
    policy: AccountPolicy | None = None


class Timing(Table):
    """How patient a worker is. Each run keeps a copy in its history, which other releases must be able to read."""

    # Only the settings file is held to the known keys, by `TimingTable`.
    model_config = ConfigDict(extra="ignore")

    retry_window_seconds: PositiveFloat = 2 * 3600
    first_retry_seconds: PositiveFloat = 1
    max_retry_seconds: PositiveFloat = 30
    poll_seconds: PositiveFloat = 3
    # How long a silent worker is trusted to be alive.
    heartbeat_seconds: PositiveFloat = 10
    # The same, if it is longer, while a worker only waits for health or draining. Temporal Cloud bills each heartbeat.
    wait_heartbeat_seconds: PositiveFloat = 90
    # One attempt at a read or a write. No AWS call starts unless it can end within it.
    write_timeout_seconds: PositiveFloat = 120
    # How far a read may lag behind a write.
    stale_read_seconds: NonNegativeFloat = 3
    # How long after a call with no clear answer it may still take effect.
    late_write_seconds: NonNegativeFloat = 10
    # How long "in use", or "not found" for something just made, is retried.
    busy_seconds: PositiveFloat = 300
    # How long a wait bears with trouble that may mend, such as a shortage of instances.
    patience_seconds: PositiveFloat = 120
    # Each wait within an undo.
    undo_wait_seconds: PositiveFloat = 1800
    # How long a load balancer may go on sending requests by a rule's former weights.
    weight_delay_seconds: NonNegativeFloat = 120
    # How long after a minute's end a load balancer's counts for it may still be arriving in CloudWatch.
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
