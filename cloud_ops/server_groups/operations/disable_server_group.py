from typing import ClassVar

from cloud_ops.inputs import Percent
from cloud_ops.operation import Credentials
from cloud_ops.server_groups.capacity import in_service, share
from cloud_ops.server_groups.guard import EVERYTHING
from cloud_ops.server_groups.operation import ServerGroupInput
from cloud_ops.server_groups.targets import Target, TargetedInput, TargetedOperation, TargetsOutput, names_of


class DisableInput(TargetedInput):
    desired_percentage: Percent = 100
    """Below 100, the group stays enabled, and instances leave its load balancers until this share is out."""


class DisableOutput(TargetsOutput):
    instance_ids_to_disable: list[str] = []
    """The instances that a partial disable took out."""


async def take_out_of_service(targets: list[Target]) -> None:
    """Disables them all before waiting on any, so that they drain side by side."""
    for target in targets:
        health = await target.groups.health([target.group])
        await target.groups.disable(target.group, health[target.group.name])
    for target in targets:
        if not target.groups.context.atomic:
            await target.groups.await_drained(target.group.name)


class DisableServerGroup(TargetedOperation[DisableInput, DisableOutput]):
    """Take a server group out of its load balancers, and wait until it has drained."""

    operation_type = "disableServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("disableAsgDescription",)
    abilities = ("disable",)
    missing_is_fine = True

    async def operate(self, input: DisableInput, credentials: Credentials) -> DisableOutput:
        targets = await self.targets(input, credentials)
        taken_out = await self.disable(input, targets, input.desired_percentage)
        return DisableOutput(server_group_names=names_of(targets), instance_ids_to_disable=taken_out)

    async def disable(self, input: ServerGroupInput, targets: list[Target], percentage: int) -> list[str]:
        if percentage < 100:
            return await self._disable_share(input, targets, percentage)
        await self.guard(input, [(target, EVERYTHING) for target in targets])
        await take_out_of_service(targets)
        return []

    async def _disable_share(self, input: ServerGroupInput, targets: list[Target], percentage: int) -> list[str]:
        cuts, removals = [], []
        for target in targets:
            group = target.group
            health = (await target.groups.health([group]))[group.name]
            size = sum(instance.weight for instance in group.instances if not instance.leaving)
            keep = size - share(size, percentage)
            cuts.append((target, health, keep))
            removals.append((target, sum(instance.weight for instance in in_service(group, health)) - keep))
        await self.guard(input, removals)
        taken_out: list[str] = []
        for target, health, keep in cuts:
            taken_out += (ids := await target.groups.keep_serving(target.group, health, keep))
            if not ids:
                why = f"{percentage}% of it is out already" if target.group.balanced else "it has no load balancer"
                self.context.warn("NOTHING_CHANGED", f"{target.group.name} in {target.groups.at} is as it was: {why}.")
        return taken_out
