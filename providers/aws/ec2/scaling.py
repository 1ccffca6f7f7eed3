"""A group's scaling policies, their alarms, and its scheduled actions."""

from datetime import UTC, datetime, timedelta
from typing import Any

from providers.aws.client.clients import Aws, accepted_arguments
from providers.aws.client.errors import Kind, ignoring
from providers.aws.cloudwatch.alarms import read_alarms
from providers.aws.ec2.group_writes import GroupWrite
from providers.aws.edits import ID, Edit, ReadCache, Value
from providers.aws.scaling_rules import Policy, Scaling, ScheduledAction
from providers.aws.steps import Read, Write
from providers.outcomes import Change, NotYet
from providers.steps import Location

# AWS's limit for one group.
MAX_SCHEDULED_ACTIONS = 125


def raw_policies(aws: Aws, group: str) -> list[Any]:
    with ignoring(Kind.MISSING):
        pages = aws.autoscaling.get_paginator("describe_policies").paginate(AutoScalingGroupName=group)
        return [policy for page in pages for policy in page["ScalingPolicies"]]
    return []


def _policy_settings(aws: Aws, raw: Any) -> dict[str, Any]:
    """A description may hold an empty configuration of another type of policy, which could not be sent back."""
    apart = ("AutoScalingGroupName", "PolicyName", "MinAdjustmentStep")
    settings = accepted_arguments(aws.autoscaling, "PutScalingPolicy", raw, *apart)
    return {key: value for key, value in settings.items() if value != {}}


def read_scheduled_actions(aws: Aws, group: str) -> list[ScheduledAction]:
    apart = ("AutoScalingGroupName", "ScheduledActionName", "Time", "StartTime", "EndTime")
    return [
        ScheduledAction(
            name=raw["ScheduledActionName"],
            start=raw.get("StartTime"),
            end=raw.get("EndTime"),
            settings=accepted_arguments(aws.autoscaling, "PutScheduledUpdateGroupAction", raw, *apart),
        )
        for page in aws.autoscaling.get_paginator("describe_scheduled_actions").paginate(AutoScalingGroupName=group)
        for raw in page["ScheduledUpdateGroupActions"]
    ]


class ReadGroupScaling(Read[Scaling]):
    group: str
    scheduled_actions: bool = True

    def run(self, aws: Aws) -> Scaling:
        described = raw_policies(aws, self.group)
        policies = [
            Policy(
                name=raw["PolicyName"],
                arn=raw["PolicyARN"],
                settings=_policy_settings(aws, raw),
            )
            for raw in described
        ]
        alarm_names = {
            alarm["AlarmName"]
            for raw in described
            if raw.get("PolicyType") != "TargetTrackingScaling"
            for alarm in raw.get("Alarms", [])
        }
        return Scaling(
            policies=policies,
            alarms=read_alarms(aws, sorted(alarm_names)),
            scheduled_actions=read_scheduled_actions(aws, self.group) if self.scheduled_actions else [],
        )


class PutGroupScalingPolicy(Write[str]):
    """Returns the policy's ARN."""

    group: str
    name: str
    settings: dict[str, Any]

    def change(self) -> Change:
        return self.at.change("scalingPolicy", self.name, f"set on {self.group}")

    def planned(self) -> str:
        return f"(the ARN of {self.name})"

    def run(self, aws: Aws) -> str:
        aws.autoscaling.put_scaling_policy(AutoScalingGroupName=self.group, PolicyName=self.name, **self.settings)
        for policy in raw_policies(aws, self.group):
            if policy["PolicyName"] == self.name:
                return str(policy["PolicyARN"])
        raise NotYet("AWS does not list the policy")


def _put_scheduled_action(aws: Aws, group: str, action: ScheduledAction) -> None:
    # AWS refuses times in the past, and a late retry can make them so.
    soon = datetime.now(UTC) + timedelta(seconds=30)
    times: dict[str, Any] = {}
    if action.start and action.start > soon:
        times["StartTime"] = action.start
    if action.end:
        times["EndTime"] = action.end
    if (action.end and action.end <= soon) or not ("StartTime" in times or action.settings.get("Recurrence")):
        return
    aws.autoscaling.put_scheduled_update_group_action(
        AutoScalingGroupName=group, ScheduledActionName=action.name, **(action.settings | times)
    )


class PutScheduledAction(GroupWrite):
    """Copies another group's action.

    Two recurrences may next fall at one time, though AWS refuses to be given that time twice. The copy then first runs
    a minute later, and from there on as its recurrence says.
    """

    action: ScheduledAction

    def change(self) -> Change:
        return self.at.change("scheduledAction", self.action.name, f"set on {self.group}")

    def run(self, aws: Aws) -> None:
        action = self.action
        for _ in range(MAX_SCHEDULED_ACTIONS):
            if action.start is None:
                break
            with ignoring(Kind.DUPLICATE):
                return _put_scheduled_action(aws, self.group, action)
            action = action.model_copy(update={"start": action.start + timedelta(minutes=1)})
        return _put_scheduled_action(aws, self.group, action)


def _policies(aws: Aws, at: Location, group: str) -> dict[str, Value]:
    scaling = ReadGroupScaling(at=at, group=group, scheduled_actions=False).run(aws)
    return {policy.name: policy.settings | {ID: policy.arn} for policy in scaling.policies}


class SetScalingPolicy(Edit):
    kind = "scalingPolicy"

    group: str

    def label(self) -> str:
        return f"{self.group}/{self.name}"

    def current(self, read: ReadCache) -> Value | None:
        return read(_policies, self.at, self.group).get(self.name)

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

    def current(self, read: ReadCache) -> Value | None:
        actions = read(read_scheduled_actions, self.group)
        return next((schedule_value(action) for action in actions if action.name == self.name), None)

    def put(self, aws: Aws, value: Value) -> None:
        settings = dict(value)
        start, end = settings.pop("StartTime", None), settings.pop("EndTime", None)
        action = ScheduledAction(name=self.name, start=start, end=end, settings=settings)
        _put_scheduled_action(aws, self.group, action)

    def remove(self, aws: Aws, value: Value) -> None:
        aws.autoscaling.delete_scheduled_action(AutoScalingGroupName=self.group, ScheduledActionName=self.name)
