"""What in a group's own set-up stands in the way of replacing its instances."""

from dataclasses import dataclass
from typing import Any, Self

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.refusals import refuse_unless_forced
from cloud_ops.targets.ec2.groups import SIZING_PROCESSES, AutoScalingGroups
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup
from providers.aws.ec2.refreshes import (
    AwaitRefreshEnded,
    AwaitWarmPool,
    CancelInstanceRefresh,
    DeleteWarmPool,
    FindRunningRefresh,
    PutWarmPool,
)
from providers.outcomes import OperationFailed
from providers.steps import Location


def refuse_if_sizing_is_suspended(groups: AutoScalingGroups, group: AutoScalingGroup, field: str) -> None:
    if paused := [process for process in SIZING_PROCESSES if process in group.suspended]:
        message = f"{group.name} in {groups.at} cannot replace instances with {' and '.join(paused)} suspended."
        raise OperationFailed("CONSTRAINT_NOT_MET", message, field)


def refuse_if_on_standby(groups: AutoScalingGroups, group: AutoScalingGroup) -> None:
    """Such an instance cannot be replaced, and would return to service as it is. That must not hold a rollback up."""
    if resting := ", ".join(each.id for each in group.instances if each.state.endswith("Standby")):
        problem, warning = (
            f"{resting}, on standby in {group.name}, would keep the former version.",
            "INSTANCES_NOT_REPLACED",
        )
        if groups.rolling_back:
            groups.context.warn(warning, problem, "service")
        else:
            remedy = "Return that to service first, or terminate it."
            refuse_unless_forced(groups.context, "CONSTRAINT_NOT_MET", problem, remedy, "service", warning=warning)


async def refuse_if_refreshing(context: Context, at: Location, name: str, field: str) -> None:
    if not began_before_v3() and (refresh := await context.read(FindRunningRefresh(at=at, group=name))):
        message = (
            f"The instance refresh {refresh} is replacing the instances of {name} in {at}. Let it end, or cancel it "
            f"with `aws autoscaling cancel-instance-refresh --auto-scaling-group-name {name}`."
        )
        raise OperationFailed("CONSTRAINT_NOT_MET", message, field)


@dataclass(frozen=True)
class Obstacles:
    """Those that a rollback clears away. A deploy can wait, so it is refused instead."""

    groups: AutoScalingGroups
    name: str
    refresh: str | None = None
    warm_pool: dict[str, Any] | None = None

    @classmethod
    async def check(cls, groups: AutoScalingGroups, group: AutoScalingGroup, field: str) -> Self:
        context, at, name = groups.context, groups.at, group.name
        if began_before_v3():
            return cls(groups, name)
        # Such protection is not for the length of a job, so waiting would not help. The undo would meet it too.
        if group.protects_new_instances and group.instances:
            problem = f"{name} in {at} protects every instance from scale-in, and replacing them would end their work."
            remedy = "Change its template with updateLaunchTemplate, and let whatever protects them retire them."
            refuse_unless_forced(context, "PROTECTED", problem, remedy, field, warning="PROTECTION_IGNORED")
        if groups.rolling_back:
            refresh = await context.read(FindRunningRefresh(at=at, group=name, if_allowed=True))
            return cls(groups, name, refresh, group.warm_pool)
        await refuse_if_refreshing(context, at, name, field)
        if group.warm_pool:
            problem = f"{name} in {at} has a warm pool, which must be emptied or it would bring the old image back."
            remedy = "Use an instance refresh, or delete the pool first."
            refuse_unless_forced(context, "UNSUPPORTED", problem, remedy, field, warning="WARM_POOL_EMPTIED")
        return cls(groups, name, warm_pool=group.warm_pool)

    async def stop_refresh(self) -> None:
        """It would go on terminating instances, and at its end would point the group at what it was rolling out."""
        context, at = self.groups.context, self.groups.at
        if self.refresh:
            await context.write(CancelInstanceRefresh(at=at, group=self.name, refresh_id=self.refresh))
            context.warn("REFRESH_CANCELLED", f"The instance refresh of {self.name} in {at} is cancelled for good.")
            await context.wait(AwaitRefreshEnded(at=at, group=self.name))

    async def renew_warm_pool(self) -> None:
        """For when the group's settings have changed, since the instances in its pool keep those that they had."""
        context, at = self.groups.context, self.groups.at
        if self.warm_pool:
            await context.let_reads_catch_up()
            await context.write(DeleteWarmPool(at=at, group=self.name))
            await context.wait(AwaitWarmPool(at=at, group=self.name, present=False))
            await context.write(PutWarmPool(at=at, group=self.name, settings=self.warm_pool))
            await context.wait(AwaitWarmPool(at=at, group=self.name, present=True))
