from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar

from cloud_ops.core.naming import cluster_of
from cloud_ops.core.operation import Credentials
from cloud_ops.core.refusals import refuse_unless_forced
from cloud_ops.operations.spinnaker.server_groups.operation import ServerGroupInput, read_real_size
from cloud_ops.operations.spinnaker.server_groups.resizing import ResizeInput
from cloud_ops.operations.spinnaker.server_groups.selection import (
    Position,
    Selected,
    TargetedOperation,
    TargetsOutput,
    names_of,
)
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.guard import EVERYTHING, require_idle
from cloud_ops.release.resizing import at_most_raises_maximum, resize_group
from providers.outcomes import OperationFailed
from providers.server_groups import EMPTY, Capacity, ServerGroup


class ResizeServerGroup(TargetedOperation[ResizeInput, TargetsOutput]):
    """Change a server group's size, and wait until it has grown healthy or has shrunk."""

    operation_type = "resizeServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("resizeAsgDescription",)
    abilities = ("resize", "record")

    async def operate(self, input: ResizeInput, credentials: Credentials) -> TargetsOutput:
        for field in input.unused_fields(self.context.atomic):
            self.context.warn("FIELD_IGNORED", f"{field} has no effect on this kind of resize.", field)
        targets = await self.targets(input, credentials)
        for target in targets:
            self._check_constraints(input, target)
            await read_real_size(target.groups, target.group)
        sizes = [(target, await self._wanted(input, target)) for target in targets]
        for target, size in sizes:
            if not at_most_raises_maximum(target.group.capacity, size):
                self.context.yield_to_preemptor(target.group.name)

        async def size_now(target: Selected) -> Capacity:
            self._check_constraints(input, target)
            return await self._wanted(input, target)

        await self.resize(input, sizes, settle=not self.context.atomic, size_now=size_now)
        for target in targets:
            await target.groups.journal.save()
        return TargetsOutput(server_group_names=names_of(targets))

    async def resize(
        self,
        input: ServerGroupInput,
        sizes: list[tuple[Selected, Capacity]],
        *,
        settle: bool,
        idle: bool = False,
        size_now: Callable[[Selected], Awaitable[Capacity]] | None = None,
    ) -> None:
        """Resizes the groups in turn. Without `settle` only the numbers change, and nothing is waited for.

        With `idle`, a group that is in service when its turn comes is left alone. `size_now` works a size out again
        for a group that has had to wait for others.
        """
        removals = [
            (each, each.group.capacity.desired - to.desired if to.desired else EVERYTHING) for each, to in sizes
        ]
        guards = await self.guard(input, removals, [to.desired for _, to in sizes])
        for turn, (target, size) in enumerate(sizes):
            groups, group = target.groups, target.group
            check = partial(require_idle, groups, group.name) if idle else guards[groups.at].check_again
            async with groups.unless_gone(group.name) if size == EMPTY else nullcontext():
                if turn and settle and not groups.context.began_under_v1:
                    group = await groups.fresh(group.name)
                    size = await size_now(Selected(groups, group)) if size_now else size
                await resize_group(groups, group, size, input.health_rule, check, settle=settle)
        for guard in [] if idle else guards.values():
            await guard.check_again()

    def review_choice(
        self, groups: GroupTarget[Any], cluster: list[ServerGroup], chosen: ServerGroup, position: Position
    ) -> None:
        enabled = [group.name for group in cluster if not group.disabled]
        if position.startswith("current") and chosen.disabled and enabled:
            message = (
                f"{position} is {chosen.name} in {groups.at}, which is disabled. {enabled[-1]} is the one that serves: "
                f"to size that, use `cloudops scale {cluster_of(chosen.name)} N`."
            )
            remedy = f"To size {chosen.name}, name it."
            refuse_unless_forced(self.context, "TARGET_DISABLED", message, remedy, "target", warning="TARGET_DISABLED")

    async def _wanted(self, input: ResizeInput, target: Selected) -> Capacity:
        groups, current = target.groups, target.groups.journal.resting(target.group)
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
                return input.matching([current, *map(groups.journal.resting, cluster)])
            case "scale_to_server_group":
                holder, name = (
                    groups.elsewhere(input.source.account, input.source.region),
                    input.source.server_group_name,
                )
                source = await holder.find(name or "")
                if source is None or source.deleting:
                    raise OperationFailed("NOT_FOUND", f"There is no source {name} in {holder.at}.", "source")
                return input.modified(await read_real_size(holder, source))

    def _check_constraints(self, input: ResizeInput, target: Selected) -> None:
        actual = target.group.capacity
        if input.constraints.capacity.over(actual) != actual:
            message = f"{target.group.name} in {target.groups.at} has {actual}, which the constraints do not allow."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "constraints.capacity")
