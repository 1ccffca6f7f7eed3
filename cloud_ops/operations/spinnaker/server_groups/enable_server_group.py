from functools import partial
from typing import ClassVar

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.operation import Credentials
from cloud_ops.core.saga import Action
from cloud_ops.operations.spinnaker.server_groups.selection import (
    TargetedInput,
    TargetedOperation,
    TargetsOutput,
    names_of,
)
from cloud_ops.release.marks import served_well
from cloud_ops.release.successor import warn_of_unchecked_balancers
from cloud_ops.release.target_group_pair import shift_to_share


class EnableServerGroup(TargetedOperation[TargetedInput, TargetsOutput]):
    """Put a server group back into its load balancers, and wait until it is healthy."""

    operation_type = "enableServerGroup"
    aliases: ClassVar[tuple[str, ...]] = ("enableAsgDescription",)
    abilities = ("enable",)

    async def operate(self, input: TargetedInput, credentials: Credentials) -> TargetsOutput:
        targets = await self.targets(input, credentials)
        # Each group that was seen healthy, and how often the run had paused by then.
        seen: list[tuple[Action, int]] = []
        for target in targets:
            groups, group = target.groups, target.group
            # The request names no size, and a scaling policy may shrink an idle group as soon as it is let go.
            goal = input.health_goal(groups, group.capacity.desired).serving_as(group).at_any_size()
            if shift := await shift_to_share(groups, group):
                await shift.attach()
            await groups.enable(group)
            if not group.capacity.desired:
                self.context.warn("NO_CAPACITY", f"{group.name} is enabled but has no instances. Resize it to serve.")
            elif not self.context.atomic:
                warn_of_unchecked_balancers(self.context, goal, group.balancers)
                await groups.await_healthy(group.name, goal)
                again = partial(groups.await_healthy, group.name, goal, self.context.timing.patience_seconds)
                seen.append((again, self.context.moment.pauses))
            if shift:
                await shift.await_ready(group.name, goal)
                await shift.share_by_size(group)
            if not served_well(group):
                # Whoever enables it by name has overruled the verdict.
                await groups.mark(group.name, groups.taking_over(), group.marks)
        pauses = self.context.moment.pauses
        for look_again, then in [] if began_before_v3() else seen:
            if then != pauses:
                await look_again()
        return TargetsOutput(server_group_names=names_of(targets))
