"""How a group on AWS reaches its desired size: over time, across zones, by weight, and only as its processes allow.

`reconcile` after any change to a group; `terminate` and `release` take one member out of it.
"""

import uuid
from collections import Counter
from typing import Any

from moto.autoscaling.models import ASG_NAME_TAG, AutoScalingBackend, FakeAutoScalingGroup, InstanceState

from providers.local.patches import computes, replaces, wraps
from providers.local.patches.target_health import deregister, health, image_is, register
from providers.local.simulation import simulation

ACTIVITIES_KEPT = 200


def is_deleting(group: Any) -> bool:
    return bool(getattr(group, "status", None))


def runs(group: Any, process: str) -> bool:
    return process not in group._suspended_processes


def balancers(group: Any) -> list[Any]:
    """Its classic load balancers and target groups, less any that have been deleted."""
    backend = group.autoscaling_backend
    found = [backend.elb_backend.load_balancers.get(name) for name in group.load_balancer_names]
    found += [backend.elbv2_backend.target_groups.get(arn) for arn in group.target_group_arns]
    return [each for each in found if each]


def counted(group: Any) -> list[Any]:
    """The members that count towards the desired size."""
    return [member for member in group.instance_states if member.lifecycle_state in ("Pending", "InService")]


def reconcile(group: Any) -> None:
    if group.autoscaling_backend.autoscaling_groups.get(group.name) is not group or is_deleting(group):
        return
    if runs(group, "Terminate"):
        _scale_in(group)
    if runs(group, "Launch"):
        _scale_out(group)


def join_balancers(group: Any, members: list[Any], only: list[Any] | None = None) -> None:
    if runs(group, "AddToLoadBalancer"):
        for balancer in balancers(group) if only is None else only:
            for member in members:
                register(balancer, member.instance_id, instance=member.instance)


def terminate(group: Any, member: Any) -> dict[str, Any]:
    """The member drains, then goes. Returns the scaling activity."""
    _leave(group, member, "Terminating", simulation.delays.delete)
    return record(group, f"Terminating EC2 instance: {member.instance_id}")


def release(group: Any, member: Any) -> dict[str, Any]:
    """Like `terminate`, but the instance lives on outside the group."""
    _leave(group, member, "Detaching", 0)
    return record(group, f"Detaching EC2 instance: {member.instance_id}")


def record(group: Any, description: str, failure: str | None = None) -> dict[str, Any]:
    activity = {
        "ActivityId": str(uuid.uuid4()),
        "AutoScalingGroupName": group.name,
        "Description": description,
        "Cause": "A difference between desired and actual capacity, or a user request.",
        "StartTime": simulation.now(),
        "EndTime": simulation.now(),
        "StatusCode": "Failed" if failure else "Successful",
        "StatusMessage": failure,
        "Progress": 100,
    }
    group.activities = [activity, *getattr(group, "activities", [])][:ACTIVITIES_KEPT]
    return activity


def _weight(member: Any) -> int:
    return int(getattr(member, "weighted_capacity", None) or 1)


def _scale_in(group: Any) -> None:
    if runs(group, "ReplaceUnhealthy"):
        for member in counted(group):
            if member.health_status != "Healthy":
                terminate(group, member)
    while True:
        members = counted(group)
        surplus = sum(map(_weight, members)) - group.desired_capacity
        removable = [each for each in members if not each.protected_from_scale_in and _weight(each) <= surplus]
        if not removable:
            return
        zones = Counter(member.availability_zone for member in members)
        terminate(group, max(removable, key=lambda member: zones[member.availability_zone]))


def _scale_out(group: Any) -> None:
    while sum(map(_weight, counted(group))) < group.desired_capacity:
        if failure := _launch_failure(group):
            record(group, f"Launching a new EC2 instance.  Status Reason: {failure}", failure)
            if not getattr(group, "will_relaunch", False):
                group.will_relaunch = True
                simulation.after(simulation.delays.relaunch, _relaunch, group)
            return
        _launch(group)


def _relaunch(group: Any) -> None:
    group.will_relaunch = False
    reconcile(group)


def _launch_failure(group: Any) -> str | None:
    ec2, template = group.ec2_backend, group.ec2_launch_template
    if template and template.id not in ec2.launch_templates:
        return f"The specified launch template, with template ID {template.id}, does not exist."
    if image_is(ec2, group.image_id, "unlaunchable"):
        return f"The image id '[{group.image_id}]' cannot be launched. Launching EC2 instance failed."
    missing = [each for each in _security_groups(group) if ec2.get_security_group_by_name_or_id(each) is None]
    return f"The security group '{missing[0]}' does not exist. Launching EC2 instance failed." if missing else None


def _security_groups(group: Any) -> list[str]:
    if group.ec2_launch_template is None:
        return list(group.security_groups)
    data = group.ec2_launch_template.get_version(group.launch_template_version).data
    on_interfaces = [each for nic in data.get("NetworkInterfaces") or [] for each in nic.get("Groups") or []]
    return [*(data.get("SecurityGroupIds") or []), *(data.get("SecurityGroups") or []), *on_interfaces]


def _launch(group: Any) -> None:
    ec2 = group.ec2_backend
    subnets = [ec2.get_subnet(each) for each in (group.vpc_zone_identifier or "").split(",") if each]
    places = [(each.availability_zone, each.id) for each in subnets] or [(z, None) for z in group.availability_zones]
    zones = Counter(member.availability_zone for member in counted(group))
    zone, subnet_id = min(places, key=lambda place: (zones[place[0]], place[0]))
    # As with AWS's "prioritized" strategy when every type is to be had.
    override: dict[str, Any] = next(
        iter((group.mixed_instances_policy or {}).get("LaunchTemplate", {}).get("Overrides", [])), {}
    )
    [instance] = ec2.run_instances(
        group.image_id,
        1,
        group.user_data,
        _security_groups(group),
        instance_type=override.get("InstanceType") or group.instance_type,
        # Skips a slow search whose result moto ignores.
        is_instance_type_default=True,
        tags={"instance": group.instance_tags | group.get_propagated_tags() | {ASG_NAME_TAG: group.name}},
        placement=zone,
        subnet_id=subnet_id,
    ).instances
    instance.region_name, instance.launch_time = group.region, simulation.now()
    member: Any = InstanceState(instance, "Pending", "Healthy", group.new_instances_protected_from_scale_in, group)
    member.weighted_capacity = override.get("WeightedCapacity")
    if template := group.ec2_launch_template:
        version = str(template.get_version(group.launch_template_version).number)
        member.template = {"LaunchTemplateId": template.id, "LaunchTemplateName": template.name, "Version": version}
    group.instance_states.append(member)
    record(group, f"Launching a new EC2 instance: {instance.id}")
    simulation.after(simulation.delays.boot, _booted, group, member)


def _booted(group: Any, member: Any) -> None:
    if member.lifecycle_state == "Pending" and member in group.instance_states:
        member.lifecycle_state = "InService"
        join_balancers(group, [member])
        if "ELB" in group.health_check_type:
            delays = simulation.delays
            grace = max(group.health_check_grace_period or 0, delays.health_check + delays.relaunch)
            simulation.after(grace, _grace_ended, group, member)


def _grace_ended(group: Any, member: Any) -> None:
    if runs(group, "HealthCheck") and any(health(each, member.instance_id) == "unhealthy" for each in balancers(group)):
        member.health_status = "Unhealthy"
        reconcile(group)


def _leave(group: Any, member: Any, state: str, seconds: float) -> None:
    member.lifecycle_state = state
    attached = [each for each in balancers(group) if health(each, member.instance_id) != "absent"]
    for balancer in attached:
        deregister(balancer, member.instance_id)
    simulation.after(seconds + (simulation.delays.drain if attached else 0), _left, group, member)


def _left(group: Any, member: Any) -> None:
    if member in group.instance_states:
        group.instance_states.remove(member)
    instance = member.instance
    if member.lifecycle_state == "Detaching":
        group.ec2_backend.delete_tags([instance.id], {ASG_NAME_TAG: group.name})
        vars(instance).pop("autoscaling_group", None)
    elif instance.state != "terminated":
        instance.terminate()


@computes(InstanceState, "launch_template")
def _launched_from(member: Any) -> Any:
    return getattr(member, "template", None)


@replaces(FakeAutoScalingGroup)
def set_desired_capacity(self: Any, new_capacity: int | None) -> None:
    self.desired_capacity = self.min_size if new_capacity is None else new_capacity
    reconcile(self)


@replaces(AutoScalingBackend, "update_attached_elbs")
@replaces(AutoScalingBackend, "update_attached_target_groups")
def leave_registrations_alone(self: Any, group_name: str) -> None:
    """AWS registers an instance once, as it joins. moto registers every member again at each change."""


@replaces(AutoScalingBackend)
def notify_terminate_instances(self: Any, instance_ids: list[str]) -> None:
    """A group finds out that EC2 has terminated a member, and replaces it, unless those processes are suspended."""
    for group in list(self.autoscaling_groups.values()):
        if dead := [member for member in counted(group) if member.instance_id in instance_ids]:
            for member in dead:
                member.health_status = "Unhealthy"
            reconcile(group)


@wraps(AutoScalingBackend)
def set_instance_health(original: Any, self: Any, instance_id: str, health_status: str) -> None:
    original(self, instance_id, health_status)
    reconcile(self.ec2_backend.get_instance(instance_id).autoscaling_group)


@wraps(AutoScalingBackend)
def attach_instances(original: Any, self: Any, group_name: str, instance_ids: list[str]) -> None:
    original(self, group_name, instance_ids)
    group = self.autoscaling_groups[group_name]
    join_balancers(group, [member for member in group.instance_states if member.instance_id in instance_ids])
