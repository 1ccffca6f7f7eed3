"""The `watch` and `shift` of a deploy. Both are strict, since a misspelt key would silently guard nothing."""

from itertools import pairwise
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator, model_validator

from cloud_ops.core.formats import Since
from cloud_ops.core.inputs import Count, Fields, Name, Names, Percent, Text, no_boolean, wire_names
from providers.durations import Duration
from providers.watching import ComparedErrors, Reading

MAX_ALARMS = 100
MAX_CHECKS = 10
MAX_STEPS = 20
MAX_QUERY_LENGTH = 4000
MANUAL: Final = "manual"
STATISTIC = r"^(Average|Sum|Minimum|Maximum|SampleCount|p(100|[0-9]{1,2}(\.[0-9]{1,2})?))$"


def _step(value: Any, validate: Any) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f"should be a whole percentage from 0 to 100, or {MANUAL}") from None


ShiftStep = Annotated[Percent | Literal["manual"], WrapValidator(_step)]
Limit = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(no_boolean)]


class StrictFields(Fields):
    """Fields that refuse an unknown key and an empty text, which is what an unset variable leaves."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_strays(cls, bag: Any, validate: Any) -> Any:
        if isinstance(bag, dict):
            known = [wire_names(field)[0] for field in cls.model_fields.values()]
            for key, value in bag.items():
                if key not in known and key not in cls.model_fields:
                    raise ValueError(f"has no key {str(key)[:60]!r}. Its keys are {', '.join(known)}")
                if value == "":
                    raise ValueError(f"{key} is empty")
        return validate(bag)


class CloudWatchMetric(StrictFields):
    namespace: Name
    metric_name: Name
    dimensions: Annotated[dict[Name, Annotated[Text, Field(min_length=1, max_length=1024)]], Field(max_length=30)] = {}
    """Values may hold $group, $cluster, $region, $account, $targetGroup and $loadBalancer."""
    statistic: Annotated[str, Field(pattern=STATISTIC)] = "Average"
    period: Duration = 60
    """10s, 30s or whole minutes."""

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if self.period not in (10, 30) and (self.period % 60 or not self.period):
            raise ValueError("period should be 10s, 30s or whole minutes")
        return self


class Check(StrictFields):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    prometheus: Annotated[str, Field(min_length=1, max_length=MAX_QUERY_LENGTH)] | None = None
    """A PromQL query. It may hold $group, $cluster, $region, $account, $targetGroup and $loadBalancer."""
    cloudwatch: CloudWatchMetric | None = None
    min: Limit | None = None
    """A lower value fails the deploy."""
    max: Limit | None = None
    """A higher value fails the deploy."""
    allow_no_data: bool = False
    """Pass even if it never has a value, as a count of errors that is reported only above zero."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if (self.prometheus is None) == (self.cloudwatch is None):
            raise ValueError("needs either prometheus or cloudwatch")
        if self.min is None and self.max is None:
            raise ValueError("needs min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Watch(StrictFields):
    duration: Annotated[Duration, Field(gt=0)] = 300
    """How long to watch once the new version has all the traffic. By default, 5m."""
    alarms: Annotated[Names, Field(max_length=MAX_ALARMS)] = []
    """CloudWatch alarms in each region, composite ones too. One that fires fails the deploy."""
    allow_firing: Annotated[bool, Since(3)] = False
    """Ship a fix although every one of the alarms is firing already."""
    min_requests: Count = 0
    """Go on watching until the new version's target groups have had this many requests."""
    checks: Annotated[list[Check], Field(max_length=MAX_CHECKS)] = []
    """Limits on CloudWatch metrics and Prometheus queries."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len({check.name for check in self.checks}) < len(self.checks):
            raise ValueError("two checks have the same name")
        if any(len(name) > 255 for name in self.alarms):
            raise ValueError("an alarm's name has at most 255 characters")
        return self


class Shift(StrictFields):
    percentages: Annotated[list[ShiftStep], Field(max_length=MAX_STEPS)] = [5, 25]
    """The new group's shares of the traffic, rising. `manual` waits for a person. 100 always comes last."""
    target_groups: Names = []
    """An idle one for the new side, or two that swap roles. By default, the cluster's pair, or a temporary copy."""
    pause: Duration = 300
    """How long each share short of 100 is held and watched. By default, 5m."""
    manual_timeout: Annotated[Duration, Field(gt=0), Since(3)] = 24 * 3600
    """How long a `manual` step or a pause waits for `cloudops continue`, before it is undone. By default, 24h."""
    compare_errors: Annotated[bool, Since(3)] = True
    """Undo the release if it fails clearly more of its requests than the old version does."""

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        shares = [each for each in self.percentages if each != MANUAL]
        if shares != sorted(set(shares)):
            raise ValueError("percentages should rise")
        if (MANUAL, MANUAL) in pairwise(self.percentages) or self.percentages[:2] == [MANUAL, 0]:
            raise ValueError(f"percentages should have a rise after each {MANUAL} but the last")
        if not len(self.target_groups) == len(set(self.target_groups)) <= 2:
            raise ValueError("targetGroups should name an idle target group, or two that swap roles")
        return self

    @property
    def steps(self) -> list[int]:
        shares = {each for each in self.percentages if isinstance(each, int)}
        return sorted(shares | ({0, 100} if self.waits_at(0) else {100}))

    def waits_at(self, percentage: int) -> bool:
        """Whether `manual` follows that step. One that comes first waits at 0."""
        return (percentage, MANUAL) in pairwise([0, *self.percentages])


class WatchReport(Fields):
    region: str
    server_group_name: str
    alarms: list[str]
    """Those that guarded the release from its start."""
    already_firing: list[str]
    checks: list[Reading]
    """Each with its limits, and at most 40 points as [Unix time, value]."""
    errors: list[ComparedErrors] = []
    """For each target group whose traffic was shifted, both sides' requests and 5xx."""
    passed: bool = True
