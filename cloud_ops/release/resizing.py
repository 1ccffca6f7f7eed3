"""Gives a group the size that someone asked for."""

from typing import Any

from cloud_ops.core.saga import Action
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.guard import EVERYTHING, Removal, TrafficGuard
from cloud_ops.release.model import HealthRule, Release, ReleaseResult
from cloud_ops.release.rollout import Rollout, health_goal
from cloud_ops.release.stand_in import resize_with_care
from providers.server_groups import Capacity, HealthGoal, ServerGroup


def only_grows(group: ServerGroup, now: Capacity, size: Capacity) -> bool:
    """A disabled group does not count: more of a version that was taken out of service restores nothing."""
    return not group.disabled and size.min >= now.min and size.desired >= now.desired and size.max >= now.max


def at_most_raises_maximum(now: Capacity, size: Capacity) -> bool:
    return (size.min, size.desired) == (now.min, now.desired) and size.max >= now.max


async def resize_group(
    target: GroupTarget[Any],
    group: ServerGroup,
    size: Capacity,
    rule: HealthRule,
    check: Action,
    *,
    settle: bool = True,
) -> None:
    """`check` runs before any capacity is removed. Without `settle` only the numbers change."""
    context, journal = target.context, target.journal
    goal = health_goal(target, rule, size.desired, takes_traffic=not group.disabled).at_any_size()
    goal = goal if group.disabled else goal.serving_as(group).model_copy(update={"launches_from": None})
    with context.recovering(only_grows(group, journal.resting(group), size)), context.justified_by(check):
        await resize_with_care(target, group, size, goal if settle else None)
    overridden = settle and not await target.warn_unless_sized(group.name, size)
    if overridden and size.desired >= max(group.capacity.desired, 1) and not group.disabled:
        await target.await_healthy(group.name, goal)
    if change := journal.size_change(group):
        # This is its real size now, even if it is the one that a stopped run left.
        await journal.forget(change)


class Resize(Rollout[GroupTarget[Any]]):
    """Sizes a service's group, and leaves its version as it is."""

    def __init__(self, target: GroupTarget[Any], release: Release, group: ServerGroup, size: Capacity) -> None:
        super().__init__(target, release, group.name)
        self._group, self._size = group, size

    @property
    def entrances(self) -> list[str]:
        """A standby is scaled up before it is given traffic."""
        return []

    async def roll_out(self) -> ReleaseResult:
        target, size, before = self.target, self._size, self.release.state.size_of(self._group)
        group = await target.fresh(self.name) if self.release.state.history.temporary else self._group
        if not at_most_raises_maximum(group.capacity, size):
            self.context.yield_to_preemptor(self.name)
        removed = group.capacity.desired - size.desired if size.desired else EVERYTHING
        target.intend_to_remove(self.name, before.desired - size.desired)
        guard = TrafficGuard(target, {self.name: Removal(size.desired)} if removed > 0 else {})
        await guard.check({self.name: removed})
        await resize_group(target, group, size, self.release.health, guard.check_again)
        await guard.check_again()
        # One that has grown has just been waited for. Any other may have shrunk to instances that do not work.
        if size.desired and (size.desired <= group.capacity.desired or group.disabled):
            patience = None if size.desired > before.desired else self.context.timing.patience_seconds
            await target.await_healthy(self.name, self._serving(self.goal_for(size.desired).at_any_size()), patience)
        state = self.release.state
        for stray in state.strays:
            if stray.name != self.name:
                await self._cap(await target.fresh(stray.name))
        version = state.current if state.runs_only(state.current) else None
        return ReleaseResult(self.name, size, version=version, changed=size != before)

    async def _cap(self, stray: ServerGroup) -> None:
        """Shrinks a group that a stopped run left in service, or the next run would go back to its size."""
        target, own = self.target, self.target.journal.resting(stray)
        size = Capacity(
            min=min(own.min, self._size.min),
            desired=min(own.desired, self._size.desired),
            max=min(own.max, self._size.max),
        )
        if size == own or stray.disabled:
            return
        target.intend_to_remove(stray.name, own.desired - size.desired)
        guard = TrafficGuard(target, {stray.name: Removal(size.desired)})
        await guard.check({stray.name: stray.capacity.desired - size.desired if size.desired else EVERYTHING})
        await resize_group(target, stray, size, self.release.health, guard.check_again, settle=False)

    async def confirm(self, *, waited: bool) -> None:
        if waited and self._size.desired:
            goal = self._serving(self.target.goal(1))
            await self.target.await_healthy(self.name, goal, self.context.timing.patience_seconds)

    def _serving(self, goal: HealthGoal) -> HealthGoal:
        """A resize accepts a group that someone has just disabled, and this must not."""
        return goal.serving_as(self._group).model_copy(update={"launches_from": None})
