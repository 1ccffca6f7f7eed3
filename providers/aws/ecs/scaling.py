"""A service's scaling policies, their alarms, and its scheduled actions, in Application Auto Scaling."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from providers.aws.client.clients import Aws, without_none
from providers.aws.cloudwatch.alarms import read_alarms
from providers.aws.ecs.service_writes import ServiceWrite
from providers.aws.ecs.services import scalable
from providers.aws.edits import ID, Edit, ReadCache, Value, picked
from providers.aws.scaling_rules import Policy, Scaling, ScheduledAction
from providers.aws.steps import Read, Write
from providers.outcomes import Change

POLICY_SETTINGS = (
    "PolicyType",
    "StepScalingPolicyConfiguration",
    "TargetTrackingScalingPolicyConfiguration",
    "PredictiveScalingPolicyConfiguration",
)
SCHEDULE_SETTINGS = ("Schedule", "Timezone", "ScalableTargetAction")


def _listed(aws: Aws, call: Any, key: str, ecs_cluster: str, group: str) -> list[Any]:
    pages = aws.application_autoscaling.get_paginator(call).paginate(**scalable(ecs_cluster, group))
    return [each for page in pages for each in page[key]]


def _policies(aws: Aws, ecs_cluster: str, group: str) -> list[Any]:
    return _listed(aws, "describe_scaling_policies", "ScalingPolicies", ecs_cluster, group)


def read_policies(aws: Aws, ecs_cluster: str, group: str) -> Scaling:
    described = _policies(aws, ecs_cluster, group)
    stepped = [raw for raw in described if raw["PolicyType"] == "StepScaling"]
    return Scaling(
        policies=[
            Policy(name=raw["PolicyName"], arn=raw["PolicyARN"], settings=picked(raw, *POLICY_SETTINGS))
            for raw in described
        ],
        alarms=read_alarms(aws, sorted({alarm["AlarmName"] for raw in stepped for alarm in raw.get("Alarms", [])})),
    )


class ReadEcsScaling(Read[Scaling]):
    ecs_cluster: str
    group: str
    scheduled_actions: bool = True

    def run(self, aws: Aws) -> Scaling:
        scaling = read_policies(aws, self.ecs_cluster, self.group)
        if self.scheduled_actions:
            scaling.scheduled_actions = [
                ScheduledAction(
                    name=raw["ScheduledActionName"],
                    start=raw.get("StartTime"),
                    end=raw.get("EndTime"),
                    settings=picked(raw, *SCHEDULE_SETTINGS),
                )
                for raw in _listed(aws, "describe_scheduled_actions", "ScheduledActions", self.ecs_cluster, self.group)
            ]
        return scaling


class PutEcsScalingPolicy(Write[str]):
    """Returns the policy's ARN."""

    ecs_cluster: str
    group: str
    name: str
    settings: dict[str, Any]

    def change(self) -> Change:
        return self.at.change("scalingPolicy", self.name, f"set on the service {self.group}")

    def planned(self) -> str:
        return f"(the ARN of {self.name})"

    def run(self, aws: Aws) -> str:
        arguments = scalable(self.ecs_cluster, self.group) | self.settings
        return aws.application_autoscaling.put_scaling_policy(PolicyName=self.name, **arguments)["PolicyARN"]


class SetEcsScalingPolicy(Edit):
    kind = "scalingPolicy"

    ecs_cluster: str
    group: str

    def label(self) -> str:
        return f"{self.group}/{self.name}"

    def current(self, read: ReadCache) -> Value | None:
        raw = next(
            (each for each in read(_policies, self.ecs_cluster, self.group) if each["PolicyName"] == self.name), None
        )
        return raw and picked(raw, *POLICY_SETTINGS) | {ID: raw["PolicyARN"]}

    def put(self, aws: Aws, value: Value) -> None:
        arguments = scalable(self.ecs_cluster, self.group) | picked(value, *POLICY_SETTINGS)
        aws.application_autoscaling.put_scaling_policy(PolicyName=self.name, **arguments)

    def remove(self, aws: Aws, value: Value) -> None:
        aws.application_autoscaling.delete_scaling_policy(
            PolicyName=self.name, **scalable(self.ecs_cluster, self.group)
        )


class PutEcsScheduledAction(ServiceWrite):
    action: ScheduledAction

    def change(self) -> Change:
        return self.at.change("scheduledAction", self.action.name, f"set on the service {self.group}")

    def run(self, aws: Aws) -> None:
        action, now = self.action, datetime.now(UTC)
        if _is_over(action, now):
            return
        # A start in the past could set off an occurrence that is past too. A rate counts from its start, and needs it.
        begun = action.start and action.start <= now and action.settings["Schedule"].startswith("cron")
        times = without_none(StartTime=None if begun else action.start, EndTime=action.end)
        arguments = self.scalable() | action.settings | times
        aws.application_autoscaling.put_scheduled_action(ScheduledActionName=action.name, **arguments)


def _is_over(action: ScheduledAction, now: datetime) -> bool:
    """Whether a scheduled action will never run again.

    AWS goes on listing an action that has had its one run, and a copy of it could run at once.
    """
    if action.end and action.end <= now:
        return True
    # ZoneInfo raises KeyError for a zone that it lacks. What cannot be read here is left for AWS to judge.
    with suppress(ValueError, KeyError):
        zone = ZoneInfo(name) if (name := action.settings.get("Timezone")) else UTC
        return datetime.strptime(action.settings["Schedule"], "at(%Y-%m-%dT%H:%M:%S)").replace(tzinfo=zone) <= now
    return False
