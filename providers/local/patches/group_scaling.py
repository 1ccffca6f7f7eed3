"""On AWS, policies, scheduled actions and lifecycle hooks belong to one group, and go with it.

moto keys the first two by name alone, so copying one to a new group takes it from the old.
"""

import uuid
from datetime import UTC, datetime
from typing import Any

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.responses import AutoScalingResponse
from moto.cloudwatch.models import cloudwatch_backends
from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, EmptyResult

from providers.local.patches import replaces
from providers.local.patches.groups import alarms_near, drop_managed_alarms, named_group
from providers.local.patches.policy_actions import adjusted
from providers.local.simulation import simulation

ALARM_ACTIONS = ("alarm_actions", "ok_actions", "insufficient_data_actions")
SIZES = {"MinSize", "MaxSize", "DesiredCapacity"}


def _arn(group: Any, kind: str, label: str, name: str) -> str:
    prefix = f"arn:aws:autoscaling:{group.region}:{group.account_id}"
    return f"{prefix}:{kind}:{uuid.uuid4()}:autoScalingGroupName/{group.name}:{label}/{name}"


def _asked_about(response: Any) -> list[Any]:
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
    policy["PolicyARN"] = former.get("PolicyARN") or _arn(group, "scalingPolicy", "policyName", name)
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
        for group in _asked_about(self)
        for name, policy in group.policies.items()
        if (not names or name in names or policy["PolicyARN"] in names) and (not types or policy["PolicyType"] in types)
    ]
    return ActionResult({"ScalingPolicies": policies})


def _named_policy(response: Any) -> tuple[Any, dict[str, Any]]:
    wanted = response.params["PolicyName"]
    for group in _asked_about(response):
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
    group.set_desired_capacity(min(max(size, group.min_size), group.max_size))
    return EmptyResult()


def _aware(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


@replaces(AutoScalingResponse)
def put_scheduled_update_group_action(self: Any) -> ActionResult:
    """A start in the past is refused, as is one that another action has."""
    group, name, start = named_group(self), self.params["ScheduledActionName"], self.params.get("StartTime")
    if not SIZES & set(self.params):
        raise ValidationError("At least one of max size, min size or desired capacity must be specified.")
    if start and _aware(start) < simulation.now():
        raise ValidationError("Given start time is in the past")
    if start and any(other.get("StartTime") == start for key, other in group.scheduled_actions.items() if key != name):
        raise ServiceException("AlreadyExists", "Scheduled action with this scheduled start time already exists")
    arn = _arn(group, "scheduledUpdateGroupAction", "scheduledActionName", name)
    group.scheduled_actions[name] = {**self.params, "ScheduledActionARN": arn}
    return EmptyResult()


@replaces(AutoScalingResponse)
def describe_scheduled_actions(self: Any) -> ActionResult:
    names = self._get_param("ScheduledActionNames")
    actions = [each for group in _asked_about(self) for each in group.scheduled_actions.values()]
    chosen = [each for each in actions if not names or each["ScheduledActionName"] in names]
    return ActionResult({"ScheduledUpdateGroupActions": chosen})


@replaces(AutoScalingResponse)
def delete_scheduled_action(self: Any) -> ActionResult:
    if named_group(self).scheduled_actions.pop(self.params["ScheduledActionName"], None) is None:
        raise ValidationError("Scheduled action name not found")
    return EmptyResult()


@replaces(AutoScalingResponse, "batch_put_scheduled_update_group_action")
@replaces(AutoScalingResponse, "batch_delete_scheduled_action")
def batch_of_scheduled_actions(self: Any) -> ActionResult:
    raise NotImplementedError("put or delete scheduled actions one at a time")


@replaces(AutoScalingResponse)
def put_lifecycle_hook(self: Any) -> ActionResult:
    """Hooks are kept, but never hold an instance."""
    hooks, name = named_group(self).hooks, self.params["LifecycleHookName"]
    hooks[name] = hooks.get(name, {}) | self.params
    return EmptyResult()


@replaces(AutoScalingResponse)
def describe_lifecycle_hooks(self: Any) -> ActionResult:
    group, names = named_group(self, to_change=False), self._get_param("LifecycleHookNames")
    defaults = {"AutoScalingGroupName": group.name, "HeartbeatTimeout": 3600, "DefaultResult": "ABANDON"}
    hooks = [defaults | hook for name, hook in group.hooks.items() if not names or name in names]
    return ActionResult({"LifecycleHooks": hooks})


@replaces(AutoScalingResponse)
def delete_lifecycle_hook(self: Any) -> ActionResult:
    name = self.params["LifecycleHookName"]
    if named_group(self).hooks.pop(name, None) is None:
        raise ValidationError(f"Lifecycle hook '{name}' not found")
    return EmptyResult()
