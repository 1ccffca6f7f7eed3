"""Creating, changing and deleting a group, with AWS's checks and AWS's pace."""

from typing import Any

from botocore import xform_name
from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import FakeAutoScalingGroup
from moto.autoscaling.responses import AutoScalingResponse
from moto.cloudwatch.models import cloudwatch_backends
from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult, EmptyResult

from providers.local.patches import computes, replaces, wraps
from providers.local.patches.group_members import (
    balancers,
    counted,
    is_deleting,
    join_balancers,
    reconcile,
    suspend,
    terminate,
)
from providers.local.patches.instance_profiles import refuse_unknown_profile
from providers.local.patches.target_health import deregister
from providers.local.simulation import simulation

PROCESSES = [
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
    "RemoveFromLoadBalancerLowPriority",
]
# AWS gives these back as they were sent; moto drops or alters them.
KEPT_AS_SENT = [
    "AvailabilityZoneDistribution",
    "AvailabilityZoneImpairmentPolicy",
    "CapacityRebalance",
    "CapacityReservationSpecification",
    "Context",
    "DefaultCooldown",
    "DefaultInstanceWarmup",
    "DeletionProtection",
    "DesiredCapacityType",
    "HealthCheckGracePeriod",
    "InstanceLifecyclePolicy",
    "InstanceMaintenancePolicy",
    "MaxInstanceLifetime",
    "PlacementGroup",
    "ServiceLinkedRoleARN",
    "TerminationPolicies",
]


def named_group(response: Any, *, to_change: bool = True, name: str | None = None) -> Any:
    """The group that a request names, or AWS's error."""
    name = name or response._get_param("AutoScalingGroupName")
    group = response.autoscaling_backend.autoscaling_groups.get(name)
    if group is None:
        raise ValidationError(f"AutoScalingGroup name not found - AutoScalingGroup '{name}' not found")
    if to_change and is_deleting(group):
        raise ValidationError(f"AutoScalingGroup {name} is pending delete.")
    return group


def _check_sizes(minimum: int, desired: int, maximum: int) -> None:
    if minimum > maximum:
        raise ValidationError(f"Max bound, {maximum}, must be greater than or equal to min bound, {minimum}")
    if not minimum <= desired <= maximum:
        raise ValidationError(
            f"Desired capacity:{desired} must be between the specified min size:{minimum} and max size:{maximum}"
        )


def _check_balancers(response: Any) -> None:
    backend = response.autoscaling_backend
    if any(name not in backend.elb_backend.load_balancers for name in response._get_param("LoadBalancerNames", [])):
        raise ValidationError("Provided Load Balancers may not be valid. Please ensure they exist and try again.")
    if any(arn not in backend.elbv2_backend.target_groups for arn in response._get_param("TargetGroupARNs", [])):
        raise ValidationError("Provided Target Groups may not be valid. Please ensure they exist and try again.")


def _check_tags(tags: list[dict[str, Any]]) -> None:
    if any(tag["Key"].startswith("aws:") for tag in tags):
        raise ValidationError("Tag keys starting with 'aws:' are reserved for internal use.")


def _with_own_errors(original: Any, response: Any) -> None:
    """Auto Scaling never passes on EC2's error codes."""
    try:
        refuse_unknown_profile(response.autoscaling_backend.ec2_backend, response.params)
        original(response)
    except ServiceException as error:
        if "LaunchTemplate" in error.code:
            raise ValidationError("The specified launch template does not exist.") from None
        raise ValidationError(error.message) from None


def _keep_as_sent(group: Any, params: dict[str, Any]) -> None:
    for key in KEPT_AS_SENT:
        if params.get(key) is not None:
            setattr(group, xform_name(key), params[key])


@wraps(AutoScalingResponse)
def create_auto_scaling_group(original: Any, self: Any) -> ActionResult:
    """A name in use is refused, even while its group is being deleted. A refused call leaves nothing."""
    params, groups = self.params, self.autoscaling_backend.autoscaling_groups
    name = params["AutoScalingGroupName"]
    if name in groups:
        state = " and is pending delete" if is_deleting(groups[name]) else ""
        raise ServiceException("AlreadyExists", f"AutoScalingGroup by this name already exists{state}: {name}")
    if len(name) > 255 or ":" in name:
        raise ValidationError("AutoScalingGroupName must have at most 255 characters, and no colon.")
    _check_sizes(params["MinSize"], params.get("DesiredCapacity", params["MinSize"]), params["MaxSize"])
    _check_balancers(self)
    _check_tags(params.get("Tags", []))
    _with_own_errors(original, self)
    group = groups[name]
    group.created_time, group.health_check_grace_period = simulation.now(), 0
    group.policies, group.scheduled_actions = {}, {}
    group.hooks = {hook["LifecycleHookName"]: hook for hook in params.get("LifecycleHookSpecificationList", [])}
    _keep_as_sent(group, params)
    reconcile(group)
    return EmptyResult()


@wraps(AutoScalingResponse)
def update_auto_scaling_group(original: Any, self: Any) -> ActionResult:
    """What is not sent stays, and a bound sent alone moves the desired size."""
    group, params = named_group(self), self.params
    minimum, maximum = params.get("MinSize", group.min_size), params.get("MaxSize", group.max_size)
    params.setdefault("DesiredCapacity", min(max(group.desired_capacity, minimum), maximum))
    _check_sizes(minimum, params["DesiredCapacity"], maximum)
    if group.mixed_instances_policy and not params.get("LaunchTemplate") and not params.get("LaunchConfigurationName"):
        policy = group.mixed_instances_policy | params.get("MixedInstancesPolicy", {})
        specification = policy["LaunchTemplate"]["LaunchTemplateSpecification"]
        if "LaunchTemplateId" in specification:
            specification.pop("LaunchTemplateName", None)
        params["MixedInstancesPolicy"] = policy
    _with_own_errors(original, self)
    _keep_as_sent(group, params)
    return EmptyResult()


@replaces(AutoScalingResponse)
def set_desired_capacity(self: Any) -> ActionResult:
    group = named_group(self)
    _check_sizes(group.min_size, self.params["DesiredCapacity"], group.max_size)
    group.set_desired_capacity(self.params["DesiredCapacity"])
    return EmptyResult()


@replaces(AutoScalingResponse)
def delete_auto_scaling_group(self: Any) -> ActionResult:
    """The group stays listed until its instances, protected or not, have drained and gone. It runs no hook."""
    group, force = named_group(self, to_change=False), self.params.get("ForceDelete")
    protection = getattr(group, "deletion_protection", "none")
    if protection == "prevent-all-deletion" or (force and protection != "none"):
        raise ValidationError(f"AutoScalingGroup {group.name} has deletion protection enabled.")
    if group.instance_states and not force:
        raise ServiceException(
            "ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances in it."
        )
    if not is_deleting(group):
        group.status = "Delete in progress"
        group.min_size = group.max_size = group.desired_capacity = 0
        for member in group.instance_states:
            if member.lifecycle_state not in ("Terminating", "Detaching"):
                terminate(group, member)
        delays = simulation.delays
        simulation.after(delays.delete + (delays.drain if group.instance_states else 0), _deleted, group)
    return EmptyResult()


def _deleted(group: Any) -> None:
    for policy in group.policies.values():
        drop_managed_alarms(group, policy)
    del group.autoscaling_backend.autoscaling_groups[group.name]


def alarms_near(group: Any) -> Any:
    """CloudWatch's alarms in the group's region, by name."""
    return cloudwatch_backends[group.account_id][group.region].alarms


def drop_managed_alarms(group: Any, policy: dict[str, Any]) -> None:
    """Those of target tracking go with their policy; any other alarm stays."""
    for name in policy.get("managed_alarms", []):
        alarms_near(group).pop(name, None)


def _processes(response: Any) -> set[str]:
    named = set(response._get_param("ScalingProcesses") or PROCESSES)
    if unknown := named - set(PROCESSES):
        raise ValidationError(f"Invalid scaling process: {min(unknown)}")
    return named


@replaces(AutoScalingResponse)
def suspend_processes(self: Any) -> ActionResult:
    group = named_group(self)
    suspend(group, _processes(self))
    return EmptyResult()


@replaces(AutoScalingResponse)
def resume_processes(self: Any) -> ActionResult:
    """The group catches up with its desired size, but does not register the instances that it has."""
    group = named_group(self)
    group.suspended_processes = sorted(set(group._suspended_processes) - _processes(self))
    reconcile(group)
    return EmptyResult()


@wraps(AutoScalingResponse)
def set_instance_protection(original: Any, self: Any) -> Any:
    group = named_group(self)
    staying = {each.instance_id for each in group.instance_states if "Terminating" not in each.lifecycle_state}
    if strangers := set(self.params["InstanceIds"]) - staying:
        raise ValidationError(f"The instance {min(strangers)} is not part of Auto Scaling group {group.name}.")
    result = original(self)
    reconcile(group)
    return result


@wraps(AutoScalingResponse, "attach_load_balancers")
@wraps(AutoScalingResponse, "attach_load_balancer_target_groups")
def attach(original: Any, self: Any) -> Any:
    group = named_group(self)
    _check_balancers(self)
    before = balancers(group)
    result = original(self)
    serving = [member for member in counted(group) if member.lifecycle_state == "InService"]
    join_balancers(group, serving, [each for each in balancers(group) if each not in before])
    return result


@replaces(AutoScalingResponse, "detach_load_balancers")
@replaces(AutoScalingResponse, "detach_load_balancer_target_groups")
def detach(self: Any) -> ActionResult:
    """Only the balancers named lose the group's instances."""
    group = named_group(self)
    named = {*self._get_param("LoadBalancerNames", []), *self._get_param("TargetGroupARNs", [])}
    if strangers := named - {*group.load_balancer_names, *group.target_group_arns}:
        raise ValidationError(f"Trying to remove load balancers that are not part of the group: {min(strangers)}")
    before = balancers(group)
    group.load_balancer_names = [name for name in group.load_balancer_names if name not in named]
    group.target_group_arns = [arn for arn in group.target_group_arns if arn not in named]
    for balancer in before:
        if balancer not in balancers(group):
            for member in group.instance_states:
                deregister(balancer, member.instance_id)
    return EmptyResult()


@wraps(AutoScalingResponse, "describe_load_balancers")
@wraps(AutoScalingResponse, "describe_load_balancer_target_groups")
def describe_attachments(original: Any, self: Any) -> Any:
    named_group(self, to_change=False)
    return original(self)


@wraps(AutoScalingResponse, "create_or_update_tags")
@wraps(AutoScalingResponse, "delete_tags")
def change_tags(original: Any, self: Any) -> Any:
    _check_tags(self.params["Tags"])
    for tag in self.params["Tags"]:
        named_group(self, name=tag["ResourceId"])
    return original(self)


@replaces(AutoScalingResponse)
def enable_metrics_collection(self: Any) -> ActionResult:
    """It adds to those enabled already."""
    group = named_group(self)
    everything = [
        "GroupMinSize",
        "GroupMaxSize",
        "GroupDesiredCapacity",
        "GroupInServiceInstances",
        "GroupTotalInstances",
    ]
    group.metrics = list(dict.fromkeys(group.metrics + (self._get_param("Metrics") or everything)))
    return EmptyResult()


@replaces(AutoScalingResponse)
def disable_metrics_collection(self: Any) -> ActionResult:
    group = named_group(self)
    group.metrics = [each for each in group.metrics if each not in (self._get_param("Metrics") or group.metrics)]
    return EmptyResult()


@replaces(AutoScalingResponse)
def describe_scaling_activities(self: Any) -> ActionResult:
    """Newest first. A failed launch shows only here."""
    activities = getattr(named_group(self, to_change=False), "activities", [])
    return ActionResult({"Activities": activities[: self._get_param("MaxRecords", 100)]})


@computes(FakeAutoScalingGroup, "launch_template")
def _own_template(group: Any, stock: Any = vars(FakeAutoScalingGroup)["launch_template"]) -> Any:
    """With mixed instances, the template is named in the policy alone."""
    return None if group.mixed_instances_policy else stock.fget(group)
