"""Edits of an auto scaling group's tags, settings, policies and schedules, and of alarms."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from providers.aws.clients import Aws, batches
from providers.aws.ec2.groups import raw_groups
from providers.aws.ec2.scaling import (
    DeleteAlarm,
    PutScheduledAction,
    ReadGroupScaling,
    ScheduledAction,
    read_alarms,
    read_scheduled_actions,
)
from providers.aws.edits import ID, Edit, KeyedEdit, Look, Value
from providers.steps import Location

TAGS_PER_CALL = 25


def raw_group(aws: Aws, name: str) -> Mapping[str, Any] | None:
    return next(raw_groups(aws, AutoScalingGroupNames=[name]), None)


def health_check_types(text: str) -> str:
    """One spelling for each set of checks: their order means nothing, and EC2's is always on."""
    return ",".join(sorted({each.strip() for each in text.split(",")} - {"EC2"})) or "EC2"


class GroupMapEdit(KeyedEdit):
    def current(self, look: Look) -> Value | None:
        raw = look(raw_group, self.name)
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


def _policies(aws: Aws, at: Location, group: str) -> dict[str, Value]:
    scaling = ReadGroupScaling(at=at, group=group, scheduled_actions=False).run(aws)
    return {policy.name: policy.settings | {ID: policy.arn} for policy in scaling.policies}


class SetScalingPolicy(Edit):
    kind = "scalingPolicy"

    group: str

    def label(self) -> str:
        return f"{self.group}/{self.name}"

    def current(self, look: Look) -> Value | None:
        return look(_policies, self.at, self.group).get(self.name)

    def put(self, aws: Aws, value: Value) -> None:
        settings = {key: each for key, each in value.items() if key != ID}
        aws.autoscaling.put_scaling_policy(AutoScalingGroupName=self.group, PolicyName=self.name, **settings)

    def remove(self, aws: Aws, value: Value) -> None:
        aws.autoscaling.delete_policy(AutoScalingGroupName=self.group, PolicyName=self.name)


def schedule_value(action: ScheduledAction) -> Value:
    times = {"StartTime": action.start, "EndTime": action.end}
    return action.settings | {key: time.isoformat() for key, time in times.items() if time}


class SetScheduledAction(Edit):
    kind = "scheduledAction"
    # AWS moves it on to the next occurrence.
    uncompared = ("StartTime",)

    group: str

    def label(self) -> str:
        return f"{self.group}/{self.name}"

    def current(self, look: Look) -> Value | None:
        actions = look(read_scheduled_actions, self.group)
        return next((schedule_value(action) for action in actions if action.name == self.name), None)

    def put(self, aws: Aws, value: Value) -> None:
        settings = dict(value)
        start, end = settings.pop("StartTime", None), settings.pop("EndTime", None)
        action = ScheduledAction(name=self.name, start=start, end=end, settings=settings)
        PutScheduledAction(at=self.at, group=self.group, action=action).run(aws)

    def remove(self, aws: Aws, value: Value) -> None:
        aws.autoscaling.delete_scheduled_action(AutoScalingGroupName=self.group, ScheduledActionName=self.name)


class SetMetricAlarm(Edit):
    kind = "alarm"

    def current(self, look: Look) -> Value | None:
        return look(_alarm, self.name)

    def put(self, aws: Aws, value: Value) -> None:
        aws.cloudwatch.put_metric_alarm(AlarmName=self.name, **value)

    def remove(self, aws: Aws, value: Value) -> None:
        DeleteAlarm(at=self.at, name=self.name).run(aws)


def _alarm(aws: Aws, name: str) -> Value | None:
    return next((alarm.settings for alarm in read_alarms(aws, [name])), None)
