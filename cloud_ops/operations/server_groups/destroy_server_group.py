from functools import partial
from typing import Any, ClassVar

from cloud_ops.ec2.groups import AutoScalingGroups
from cloud_ops.operation import Credentials
from cloud_ops.operations.server_groups.disable_server_group import take_out_of_service
from cloud_ops.saga import Chore
from cloud_ops.server_groups.base import ServerGroupInput
from cloud_ops.server_groups.guard import EVERYTHING
from cloud_ops.server_groups.interface import ServerGroups
from cloud_ops.server_groups.targets import Target, TargetedInput, TargetedOperation, TargetsOutput, names_of


class DestroyInput(TargetedInput):
    skip_disable_before_destroy: bool = False
    """Do not drain the group first."""


class DestroyServerGroup(TargetedOperation[DestroyInput, TargetsOutput]):
    """Drain a server group, then delete it with its instances and whatever was made for it alone."""

    operation_type = "destroyServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("destroyAsgDescription",)
    provider: ClassVar[type[ServerGroups[Any]]] = AutoScalingGroups
    abilities = ("disable", "destroy")
    missing_is_fine = True
    example = {"account": "local", "region": "us-east-1", "serverGroupName": "shop-main-v001"}

    async def operate(self, input: DestroyInput, credentials: Credentials) -> TargetsOutput:
        targets = await self.targets(input, credentials, deleting_too=True)
        await self.destroy(input, targets, drain=not (self.context.atomic or input.skip_disable_before_destroy))
        return TargetsOutput(server_group_names=names_of(targets))

    async def destroy(self, input: ServerGroupInput, targets: list[Target], *, drain: bool) -> None:
        for target in targets:
            target.groups.refuse_if_protected(target.group)
        await self.guard(input, [(target, EVERYTHING) for target in targets])
        if drain:
            await take_out_of_service([target for target in targets if not target.group.deleting])
        await self.context.finish(
            [
                Chore(
                    each.groups.change(each.group.name, "still to be destroyed"),
                    partial(each.groups.destroy, each.group),
                )
                for each in targets
            ]
        )
