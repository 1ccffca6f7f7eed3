"""What the strategies that make no group have in common, and the one that leaves the replacing to the platform."""

from abc import abstractmethod
from typing import Any, Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.changes import Update
from cloud_ops.release.model import OnFailure, Release, ReleaseResult
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.target import Target
from cloud_ops.release.watch import Watcher
from providers.server_groups import Capacity, HealthGoal, Instance, ServerGroup


def members(group: ServerGroup) -> list[Instance]:
    return [instance for instance in group.instances if not instance.leaving]


class InPlace(Rollout[Target[Any]]):
    """An existing group gets new launch settings, and its instances are replaced."""

    def __init__(self, target: Target[Any], release: Release, group: ServerGroup, update: Update) -> None:
        super().__init__(target, release, group.name)
        self.source = group
        self.update = update
        self.capacity = target.journal.resting(group)
        self.watcher = Watcher(target, group.name)
        self.healthy_before = 0

    @classmethod
    async def prepare(cls, target: Target[Any], release: Release, group: ServerGroup, update: Update) -> Self:
        rollout = cls(target, release, group, update)
        rollout.watcher = await Watcher.prepare(target, group.name, release.watch, group.balancers)
        await rollout.check()
        if not target.rolling_back:
            await rollout.require_traffic()
        return rollout

    async def check(self) -> None:
        """May refuse, before anything is written in any region."""

    @abstractmethod
    async def replace_instances(self, group: ServerGroup) -> HealthGoal | None:
        """Returns what must hold once it has. `group` already has the new settings."""

    @abstractmethod
    async def replace_them_again(self) -> None:
        """For the undo, once the former settings are back."""

    async def roll_out(self) -> ReleaseResult:
        with self.context.moment.reusing_reads():
            self.healthy_before = self.source.units((await self.target.health([self.source]))[self.name].healthy)
        await self.watcher.begin()
        undo = f"put the former settings and instances of {self.name} back"
        leave = self.release.on_failure is OnFailure.LEAVE
        with self.context.undone_by(f"leave {self.name} for inspection" if leave else undo, self._undo):
            await self.update.apply()
            # A watch needs to know the size that the group has come to.
            settled = self.update.confirmed and not self.watcher.watch
            if not settled and (goal := await self.replace_instances(await self.target.fresh(self.name))):
                await self.target.await_healthy(self.name, goal)
                await self.watcher.conclude(goal)
        return ReleaseResult(self.name, self.capacity, self.watcher.report)

    async def confirm(self, *, waited: bool) -> None:
        goal = self.as_asked(min(self.healthy_before, self.capacity.desired))
        await self.target.await_healthy(self.name, goal, self.context.timing.patience_seconds)

    def all_of(self, capacity: Capacity) -> int:
        """The units that must be healthy. A group that someone has emptied meanwhile does not pass for want of any."""
        return max(capacity.desired, min(self.source.capacity.desired, 1))

    def as_asked(self, units: int) -> HealthGoal:
        """The group serves as it did, with the new settings. The request names no size."""
        goal = self.goal_for(units).serving_as(self.source).at_any_size()
        return goal.model_copy(update={"launches_from": self.update.launches_from})

    async def _undo(self) -> None:
        if self.release.on_failure is OnFailure.LEAVE:
            raise UndoDeclined("rollback.onFailure is false")
        await self.update.revert()
        await self.replace_them_again()
        await self.update.discard()


class Native(InPlace):
    """The platform replaces the instances itself, as ECS does its tasks."""

    async def replace_instances(self, group: ServerGroup) -> HealthGoal:
        return self.as_asked(self.all_of(group.capacity))

    async def replace_them_again(self) -> None:
        group = await self.target.fresh(self.name)
        if began_before_v3():
            await self.target.health([group])
        await self.target.await_healthy(self.name, self.goal_for(min(self.healthy_before, group.capacity.desired)))
