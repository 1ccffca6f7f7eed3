from functools import partial
from typing import ClassVar

from cloud_ops.operation import Credentials
from cloud_ops.saga import CleanupTask
from cloud_ops.server_groups.guard import EVERYTHING
from cloud_ops.server_groups.operation import ServerGroupInput
from cloud_ops.server_groups.operations.disable_server_group import take_out_of_service
from cloud_ops.server_groups.targets import Target, TargetedInput, TargetedOperation, TargetsOutput, names_of


class DestroyInput(TargetedInput):
    skip_disable_before_destroy: bool = False
    """Do not drain the group first."""


class DestroyServerGroup(TargetedOperation[DestroyInput, TargetsOutput]):
    """Drain a server group, then delete it with its instances and whatever was made for it alone."""

    operation_type = "destroyServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("destroyAsgDescription",)
    abilities = ("disable", "destroy")
    missing_is_fine = True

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
                CleanupTask(
                    each.groups.change(each.group.name, "still to be destroyed"),
                    partial(each.groups.destroy, each.group),
                )
                for each in targets
            ]
        )
