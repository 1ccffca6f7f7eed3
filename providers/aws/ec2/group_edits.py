"""Edits of an auto scaling group's tags, options and metrics."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from providers.aws.client.clients import Aws
from providers.aws.ec2.auto_scaling_groups import raw_groups
from providers.aws.ec2.group_writes import GroupWrite
from providers.aws.edits import KeyedEdit, ReadCache, Value
from providers.batching import batches
from providers.outcomes import Change

TAGS_PER_CALL = 25


def raw_group(aws: Aws, name: str) -> Mapping[str, Any] | None:
    return next(raw_groups(aws, AutoScalingGroupNames=[name]), None)


def health_check_types(text: str) -> str:
    """One spelling for each set of checks: their order means nothing, and EC2's is always on."""
    return ",".join(sorted({each.strip() for each in text.split(",")} - {"EC2"})) or "EC2"


class GroupMapEdit(KeyedEdit):
    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_group, self.name)
        return None if raw is None else self.value_in(raw)

    @abstractmethod
    def value_in(self, raw: Mapping[str, Any]) -> Value: ...


class SetGroupTags(GroupMapEdit):
    kind = "serverGroupTags"

    def value_in(self, raw: Mapping[str, Any]) -> Value:
        return {
            tag["Key"]: {"Value": tag.get("Value", ""), "PropagateAtLaunch": tag.get("PropagateAtLaunch", False)}
            for tag in raw.get("Tags", [])
        }

    def put(self, aws: Aws, value: Value) -> None:
        for batch in batches(list(value), TAGS_PER_CALL):
            aws.autoscaling.create_or_update_tags(Tags=[self._tag(key) | value[key] for key in batch])

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        for batch in batches(keys, TAGS_PER_CALL):
            aws.autoscaling.delete_tags(Tags=[self._tag(key) for key in batch])

    def _tag(self, key: str) -> Any:
        return {"ResourceId": self.name, "ResourceType": "auto-scaling-group", "Key": key}


class SetGroupOptions(GroupMapEdit):
    """TerminationPolicies is joined by commas, since its order matters."""

    kind = "serverGroup"

    def value_in(self, raw: Mapping[str, Any]) -> Value:
        return {
            "DefaultCooldown": raw["DefaultCooldown"],
            "HealthCheckType": health_check_types(raw["HealthCheckType"]),
            "HealthCheckGracePeriod": raw.get("HealthCheckGracePeriod", 0),
            "CapacityRebalance": raw.get("CapacityRebalance", False),
            "TerminationPolicies": ",".join(raw.get("TerminationPolicies") or ["Default"]),
        }

    def put(self, aws: Aws, value: Value) -> None:
        arguments = {key: each.split(",") if key == "TerminationPolicies" else each for key, each in value.items()}
        aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=self.name, **arguments)


class SetGroupMetrics(GroupMapEdit):
    kind = "serverGroupMetrics"

    def value_in(self, raw: Mapping[str, Any]) -> Value:
        return {each["Metric"]: "enabled" for each in raw.get("EnabledMetrics", [])}

    def put(self, aws: Aws, value: Value) -> None:
        aws.autoscaling.enable_metrics_collection(
            AutoScalingGroupName=self.name, Metrics=list(value), Granularity="1Minute"
        )

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        aws.autoscaling.disable_metrics_collection(AutoScalingGroupName=self.name, Metrics=keys)


class EnableNewGroupMetrics(GroupWrite):
    # Never empty, which would mean every metric.
    metrics: Annotated[list[str], Field(min_length=1)]

    def change(self) -> Change:
        return self.on_group(f"{', '.join(self.metrics)}: off -> collected")

    def run(self, aws: Aws) -> None:
        aws.autoscaling.enable_metrics_collection(
            AutoScalingGroupName=self.group, Metrics=self.metrics, Granularity="1Minute"
        )
