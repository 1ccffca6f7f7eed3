"""On AWS, scaling policies and scheduled actions belong to one group, and go with it.

moto keys them by name alone, so copying one to a new group takes it from the old.
"""

import uuid
from typing import Any

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.responses import AutoScalingResponse
from moto.cloudwatch.models import cloudwatch_backends
from moto.core.responses import ActionResult, EmptyResult

from providers.local.patches import replaces
from providers.local.patches.groups import alarms_near, drop_managed_alarms, named_group
from providers.local.patches.policy_actions import adjusted, resize_by_policy

ALARM_ACTIONS = ("alarm_actions", "ok_actions", "insufficient_data_actions")


def rule_arn(group: Any, kind: str, label: str, name: str) -> str:
    prefix = f"arn:aws:autoscaling:{group.region}:{group.account_id}"
    return f"{prefix}:{kind}:{uuid.uuid4()}:autoScalingGroupName/{group.name}:{label}/{name}"


def asked_about(response: Any) -> list[Any]:
    if response._get_param("AutoScalingGroupName"):
        return [named_group(response, to_change=False)]
    return list(response.autoscaling_backend.autoscaling_groups.values())


def _linked_alarms(group: Any, policy: dict[str, Any]) -> list[dict[str, str]]:
    return [
        {"AlarmName": name, "AlarmARN": alarm.alarm_arn}
        for name, alarm in alarms_near(group).items()
        if any(policy["PolicyARN"] in (getattr(alarm, key) or []) for key in ALARM_ACTIONS)
    ]


def _tracked_metric(policy: dict[str, Any]) -> list[Any] | None:
    tracking = policy.get("TargetTrackingConfiguration")
    return [tracking.get(f"{kind}MetricSpecification") for kind in ("Predefined", "Customized")] if tracking else None


def _put_managed_alarm(group: Any, policy: dict[str, Any], side: str, comparison: str) -> str:
    name = f"TargetTracking-{group.name}-Alarm{side}-{uuid.uuid4()}"
    cloudwatch_backends[group.account_id][group.region].put_metric_alarm(
        name=name,
        namespace="AWS/EC2",
        metric_name="CPUUtilization",
        comparison_operator=comparison,
        evaluation_periods=3,
        period=60,
        threshold=policy["TargetTrackingConfiguration"]["TargetValue"],
        statistic="Average",
        description="DO NOT EDIT OR DELETE.",
        dimensions=[{"Name": "AutoScalingGroupName", "Value": group.name}],
        alarm_actions=[policy["PolicyARN"]],
    )
    return name


@replaces(AutoScalingResponse)
def put_scaling_policy(self: Any) -> ActionResult:
    """An update keeps the ARN. Target tracking makes two alarms of its own, and allows one policy for a metric."""
    group, name = named_group(self), self.params["PolicyName"]
    policy = {"PolicyType": "SimpleScaling", "Enabled": True, **self.params}
    metric = _tracked_metric(policy)
    if metric and any(_tracked_metric(other) == metric for key, other in group.policies.items() if key != name):
        raise ValidationError("Only one TargetTrackingScaling policy for a given metric specification is allowed.")
    former = group.policies.get(name, {})
    drop_managed_alarms(group, former)
    policy["PolicyARN"] = former.get("PolicyARN") or rule_arn(group, "scalingPolicy", "policyName", name)
    if metric:
        sides = {"High": "GreaterThanThreshold", "Low": "LessThanThreshold"}
        policy["managed_alarms"] = [_put_managed_alarm(group, policy, *side) for side in sides.items()]
    group.policies[name] = policy
    return ActionResult({"PolicyARN": policy["PolicyARN"], "Alarms": _linked_alarms(group, policy) if metric else []})


@replaces(AutoScalingResponse)
def describe_policies(self: Any) -> ActionResult:
    names, types = self._get_param("PolicyNames"), self._get_param("PolicyTypes")
    policies = [
        policy | {"Alarms": _linked_alarms(group, policy)}
        for group in asked_about(self)
        for name, policy in group.policies.items()
        if (not names or name in names or policy["PolicyARN"] in names) and (not types or policy["PolicyType"] in types)
    ]
    return ActionResult({"ScalingPolicies": policies})


def _named_policy(response: Any) -> tuple[Any, dict[str, Any]]:
    wanted = response.params["PolicyName"]
    for group in asked_about(response):
        for name, policy in group.policies.items():
            if wanted in (name, policy["PolicyARN"]):
                return group, policy
    raise ValidationError(f"Policy '{wanted}' not found")


@replaces(AutoScalingResponse)
def delete_policy(self: Any) -> ActionResult:
    """The caller's own alarms stay, less their action."""
    group, policy = _named_policy(self)
    del group.policies[policy["PolicyName"]]
    drop_managed_alarms(group, policy)
    for alarm in alarms_near(group).values():
        for key in ALARM_ACTIONS:
            if policy["PolicyARN"] in (actions := getattr(alarm, key) or []):
                actions.remove(policy["PolicyARN"])
    return EmptyResult()


@replaces(AutoScalingResponse)
def execute_policy(self: Any) -> ActionResult:
    group, policy = _named_policy(self)
    if policy["PolicyType"] != "SimpleScaling":
        raise NotImplementedError("only a simple policy can be executed")
    size = adjusted(group.desired_capacity, policy, policy["ScalingAdjustment"])
    resize_by_policy(group, policy, min(max(size, group.min_size), group.max_size), "a user request executed")
    return EmptyResult()
