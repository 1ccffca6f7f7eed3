"""A group's scaling policies, their alarms, and its scheduled actions."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel

from providers.aws.clients import Aws, batches
from providers.aws.ec2.group_writes import GroupWrite
from providers.aws.errors import Kind, ignoring
from providers.outcomes import Change, NotYet
from providers.steps import Read, Write

ALARM_ACTIONS = ("AlarmActions", "OKActions", "InsufficientDataActions")


class Policy(BaseModel):
    name: str
    arn: str
    # The remaining arguments of the call that would make it again; likewise below.
    settings: dict[str, Any]


class Alarm(BaseModel):
    name: str
    settings: dict[str, Any]

    def actions(self) -> set[str]:
        return {arn for key in ALARM_ACTIONS for arn in self.settings.get(key, [])}


class ScheduledAction(BaseModel):
    name: str
    start: datetime | None = None
    end: datetime | None = None
    settings: dict[str, Any]


class Scaling(BaseModel):
    policies: list[Policy] = []
    # Without those of target tracking, which AWS makes and deletes itself.
    alarms: list[Alarm] = []
    scheduled_actions: list[ScheduledAction] = []

    def private_alarms(self, group: str | None = None) -> list[str]:
        """Those that do nothing but drive these policies, and those named after the group that drive no others."""
        arns = {policy.arn for policy in self.policies}
        named = re.compile(rf"(?<![A-Za-z0-9]){re.escape(group)}(?![A-Za-z0-9])") if group else None
        return [
            alarm.name
            for alarm in self.alarms
            if not (others := alarm.actions() - arns)
            or (named and named.search(alarm.name) and not any(":scalingPolicy:" in arn for arn in others))
        ]


def accepted_arguments(client: Any, call: str, described: Any, *left_out: str) -> dict[str, Any]:
    """The part of a description that `call` accepts, so that settings newer than this code carry over too."""
    shape = client.meta.service_model.operation_model(call).input_shape
    return {key: value for key, value in _fitted(shape, described).items() if key not in left_out and value != ""}


def _fitted(shape: Any, value: Any) -> Any:
    if shape.type_name == "structure":
        members = shape.members
        return {key: _fitted(members[key], each) for key, each in value.items() if key in members and each != []}
    return [_fitted(shape.member, each) for each in value] if shape.type_name == "list" else value


def raw_policies(aws: Aws, group: str) -> list[Any]:
    with ignoring(Kind.MISSING):
        pages = aws.autoscaling.get_paginator("describe_policies").paginate(AutoScalingGroupName=group)
        return [policy for page in pages for policy in page["ScalingPolicies"]]
    return []


def read_alarms(aws: Aws, names: list[str]) -> list[Alarm]:
    return [
        Alarm(name=raw["AlarmName"], settings=accepted_arguments(aws.cloudwatch, "PutMetricAlarm", raw, "AlarmName"))
        for batch in batches(names, 100)
        for page in aws.cloudwatch.get_paginator("describe_alarms").paginate(AlarmNames=batch)
        for raw in page["MetricAlarms"]
    ]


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
                settings=accepted_arguments(
                    aws.autoscaling, "PutScalingPolicy", raw, "AutoScalingGroupName", "PolicyName", "MinAdjustmentStep"
                ),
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


class PutAlarm(Write[None]):
    alarm: Alarm

    def change(self) -> Change:
        return self.at.change("alarm", self.alarm.name, "set")

    def run(self, aws: Aws) -> None:
        aws.cloudwatch.put_metric_alarm(AlarmName=self.alarm.name, **self.alarm.settings)


class DeleteAlarm(Write[None]):
    name: str

    def change(self) -> Change:
        return self.at.change("alarm", self.name, "present -> deleted")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            aws.cloudwatch.delete_alarms(AlarmNames=[self.name])


class PutScheduledAction(GroupWrite):
    action: ScheduledAction

    def change(self) -> Change:
        return self.at.change("scheduledAction", self.action.name, f"set on {self.group}")

    def run(self, aws: Aws) -> None:
        # AWS refuses times in the past, and a late retry can make them so.
        soon = datetime.now(UTC) + timedelta(seconds=30)
        action = self.action
        times: dict[str, Any] = {}
        if action.start and action.start > soon:
            times["StartTime"] = action.start
        if action.end:
            times["EndTime"] = action.end
        if (action.end and action.end <= soon) or not ("StartTime" in times or action.settings.get("Recurrence")):
            return
        aws.autoscaling.put_scheduled_update_group_action(
            AutoScalingGroupName=self.group, ScheduledActionName=action.name, **(action.settings | times)
        )
