"""Rebooting, terminating and detaching single instances, with AWS's checks and AWS's pace."""

from typing import Any

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult
from moto.ec2.models.instances import Instance

from providers.local.patches import replaces
from providers.local.patches.group_members import counted, reconcile, release, terminate
from providers.local.patches.groups import named_group
from providers.local.simulation import simulation


@replaces(Instance)
def reboot(self: Any) -> None:
    """A reboot changes no state that can be read. In moto it brings a terminated instance back."""


def _decrement(group: Any, members: list[Any]) -> None:
    desired = group.desired_capacity - sum(int(getattr(each, "weighted_capacity", None) or 1) for each in members)
    if desired < group.min_size:
        raise ValidationError(
            f"Currently, desiredSize is {group.desired_capacity} and minSize is {group.min_size}. "
            "Removing instances without replacement will violate group's min size constraint."
        )
    group.desired_capacity = desired


@replaces(AutoScalingResponse)
def terminate_instance_in_auto_scaling_group(self: Any) -> ActionResult:
    """It is refused at the minimum."""
    wanted = self.params["InstanceId"]
    for group in self.autoscaling_backend.autoscaling_groups.values():
        for member in [each for each in group.instance_states if each.instance_id == wanted]:
            counts = member in counted(group) or simulation.unknowns.decrements_again
            if self.params["ShouldDecrementDesiredCapacity"] and counts:
                _decrement(group, [member])
            activity = terminate(group, member)
            reconcile(group)
            return ActionResult({"Activity": activity})
    raise ValidationError(f"Instance Id not found - No managed instance found for instance ID: {wanted}")


@replaces(AutoScalingResponse)
def detach_instances(self: Any) -> ActionResult:
    """Only members in service, and not below the minimum. They drain before they leave."""
    group, wanted = named_group(self), self.params["InstanceIds"]
    members = [each for each in counted(group) if each.instance_id in wanted and each.lifecycle_state == "InService"]
    if strangers := set(wanted) - {each.instance_id for each in members}:
        raise ValidationError(f"The instance {min(strangers)} is not InService in Auto Scaling group {group.name}.")
    if self.params["ShouldDecrementDesiredCapacity"]:
        _decrement(group, members)
    activities = [release(group, member) for member in members]
    reconcile(group)
    return ActionResult({"Activities": activities})
