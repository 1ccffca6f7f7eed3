from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from cloud_ops.ec2.groups import AutoScalingGroups
from cloud_ops.inputs import Fields
from cloud_ops.operation import Credentials
from cloud_ops.server_groups.capacity import CapacityFields
from cloud_ops.server_groups.interface import ServerGroups
from cloud_ops.server_groups.targets import Target, TargetedInput, TargetedOperation, TargetsOutput, names_of
from providers.outcomes import Notice, OperationFailed, invalid


class Constraints(Fields):
    capacity: CapacityFields = CapacityFields()


class ResizeInput(TargetedInput):
    action: Literal["scale_exact"] = "scale_exact"
    capacity: CapacityFields = CapacityFields()
    """Numbers left out stay as they are, unless they must move to fit."""
    constraints: Constraints = Constraints()
    """Fail unless the group has this capacity now."""

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if self.capacity.is_empty():
            yield invalid("capacity", "Give at least one of capacity.min, capacity.desired and capacity.max.")


class ResizeServerGroup(TargetedOperation[ResizeInput, TargetsOutput]):
    """Change a server group's size, and wait until it has grown healthy or has shrunk."""

    operation_type = "resizeServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("resizeAsgDescription",)
    provider: ClassVar[type[ServerGroups[Any]]] = AutoScalingGroups
    abilities = ("resize",)
    example = {
        "account": "local",
        "region": "us-east-1",
        "serverGroupName": "shop-main-v001",
        "capacity": {"desired": 3},
    }

    async def operate(self, input: ResizeInput, credentials: Credentials) -> TargetsOutput:
        targets = await self.targets(input, credentials)
        for target in targets:
            self._check_constraints(input, target)
        sizes = [(target, input.capacity.over(target.group.capacity)) for target in targets]
        await self.guard(input, [(target, target.group.capacity.desired - size.desired) for target, size in sizes])
        for target, size in sizes:
            goal = input.health_goal(target.groups, size.desired, takes_traffic=not target.group.disabled)
            await target.groups.resize(target.group, size, None if self.context.atomic else goal)
        return TargetsOutput(server_group_names=names_of(targets))

    def _check_constraints(self, input: ResizeInput, target: Target) -> None:
        actual = target.group.capacity
        if input.constraints.capacity.over(actual) != actual:
            message = f"{target.group.name} in {target.groups.at} has {actual}, which the constraints do not allow."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "constraints.capacity")
