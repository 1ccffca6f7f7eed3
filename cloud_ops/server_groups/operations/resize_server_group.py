from typing import ClassVar

from cloud_ops.naming import cluster_of
from cloud_ops.operation import Credentials
from cloud_ops.server_groups.guard import EVERYTHING, resize_with_care
from cloud_ops.server_groups.operation import ServerGroupInput
from cloud_ops.server_groups.resizing import ResizeInput
from cloud_ops.server_groups.targets import Target, TargetedOperation, TargetsOutput, names_of
from providers.outcomes import OperationFailed
from providers.server_groups import Capacity, ServerGroup


def only_grows(group: ServerGroup, size: Capacity) -> bool:
    """A disabled group does not count: more of a version that was taken out of service restores nothing."""
    now = group.capacity
    return not group.disabled and size.min >= now.min and size.desired >= now.desired and size.max >= now.max


class ResizeServerGroup(TargetedOperation[ResizeInput, TargetsOutput]):
    """Change a server group's size, and wait until it has grown healthy or has shrunk."""

    operation_type = "resizeServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("resizeAsgDescription",)
    abilities = ("resize",)

    async def operate(self, input: ResizeInput, credentials: Credentials) -> TargetsOutput:
        for field in input.unused_fields(self.context.atomic):
            self.context.warn("FIELD_IGNORED", f"{field} has no effect on this kind of resize.", field)
        targets = await self.targets(input, credentials)
        for target in targets:
            self._check_constraints(input, target)
        sizes = [(target, await self._wanted(input, target)) for target in targets]
        await self.resize(input, sizes, settle=not self.context.atomic)
        return TargetsOutput(server_group_names=names_of(targets))

    async def resize(self, input: ServerGroupInput, sizes: list[tuple[Target, Capacity]], *, settle: bool) -> None:
        """Without `settle` only the numbers change, and a disabled group's instances stay as they are."""
        removals = [
            (each, each.group.capacity.desired - to.desired if to.desired else EVERYTHING) for each, to in sizes
        ]
        await self.guard(input, removals)
        for target, size in sizes:
            goal = input.health_goal(target.groups, size.desired, takes_traffic=not target.group.disabled)
            with self.context.recovering(only_grows(target.group, size)):
                await resize_with_care(target.groups, target.group, size, goal if settle else None)

    async def _wanted(self, input: ResizeInput, target: Target) -> Capacity:
        groups, current = target.groups, target.group.capacity
        match input.effective_action(self.context.atomic):
            case "scale_exact":
                exact = input.capacity.over(current)
                return exact if self.context.atomic else input.modified(exact)
            case "scale_up" | "scale_down":
                if (stepped := input.stepped(current)) == current:
                    self.context.warn("NOTHING_CHANGED", f"That step leaves {target.group.name} at {current}.")
                return stepped
            case "scale_to_cluster":
                cluster = await groups.cluster(cluster_of(target.group.name))
                return input.matching([current, *(group.capacity for group in cluster)])
            case "scale_to_server_group":
                holder, name = (
                    groups.elsewhere(input.source.account, input.source.region),
                    input.source.server_group_name,
                )
                source = await holder.find(name or "")
                if source is None or source.deleting:
                    raise OperationFailed("NOT_FOUND", f"There is no source {name} in {holder.at}.", "source")
                return input.modified(source.capacity)

    def _check_constraints(self, input: ResizeInput, target: Target) -> None:
        actual = target.group.capacity
        if input.constraints.capacity.over(actual) != actual:
            message = f"{target.group.name} in {target.groups.at} has {actual}, which the constraints do not allow."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "constraints.capacity")
