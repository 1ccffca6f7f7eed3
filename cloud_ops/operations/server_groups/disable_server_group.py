from typing import Any, ClassVar

from cloud_ops.ec2.groups import AutoScalingGroups
from cloud_ops.operation import Credentials
from cloud_ops.server_groups.guard import EVERYTHING
from cloud_ops.server_groups.interface import ServerGroups
from cloud_ops.server_groups.targets import Target, TargetedInput, TargetedOperation, TargetsOutput, names_of


async def take_out_of_service(targets: list[Target]) -> None:
    """Disables them all before waiting on any, so that they drain side by side."""
    for target in targets:
        health = await target.groups.health([target.group])
        await target.groups.disable(target.group, health[target.group.name])
    for target in targets:
        if not target.groups.context.atomic:
            await target.groups.await_drained(target.group.name)


class DisableServerGroup(TargetedOperation[TargetedInput, TargetsOutput]):
    """Take a server group out of its load balancers, and wait until it has drained."""

    operation_type = "disableServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("disableAsgDescription",)
    provider: ClassVar[type[ServerGroups[Any]]] = AutoScalingGroups
    abilities = ("disable",)
    missing_is_fine = True
    example = {"account": "local", "region": "us-east-1", "serverGroupName": "shop-main-v001"}

    async def operate(self, input: TargetedInput, credentials: Credentials) -> TargetsOutput:
        targets = await self.targets(input, credentials)
        await self.guard(input, [(target, EVERYTHING) for target in targets])
        await take_out_of_service(targets)
        return TargetsOutput(server_group_names=names_of(targets))
