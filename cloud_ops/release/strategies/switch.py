"""Back to a group that was kept: it comes to full size, and then the others leave service."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.clean_up import CleanUp
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.guard import EVERYTHING, Newcomer, guard_traffic, require_idle
from cloud_ops.release.marks import rolled_back_at
from cloud_ops.release.model import Release, ReleaseResult
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.stand_in import resize_with_care
from cloud_ops.release.successor import warn_of_unchecked_balancers
from cloud_ops.release.target_group_pair import shift_towards
from cloud_ops.release.temporary import Pinned, TemporaryChange
from cloud_ops.release.traffic import TrafficShift
from providers.server_groups import Capacity, HealthGoal, ServerGroup


class Switch(Rollout[GroupTarget[Any]]):
    def __init__(
        self, target: GroupTarget[Any], release: Release, good: ServerGroup, leaving: Sequence[ServerGroup]
    ) -> None:
        super().__init__(target, release, good.name)
        self.good = good
        self.leaving = list(leaving)
        # Where the groups are in target groups that swap roles.
        self._shift: TrafficShift | None = None
        self.capacity = self._enough()

    @classmethod
    async def prepare(
        cls, target: GroupTarget[Any], release: Release, good: ServerGroup, leaving: Sequence[ServerGroup]
    ) -> Self:
        switch, cluster = cls(target, release, good, leaving), release.state.groups
        shift = switch._shift = await shift_towards(target, good, cluster)
        covered = [*good.balancers, shift.source] if shift else good.balancers
        await guard_traffic(
            target,
            # What the good group serves now is counted again as the newcomer.
            {group.name: EVERYTHING for group in (*leaving, good)},
            newcomer=Newcomer(switch._goal().units, good.balanced, covered),
            listed=cluster,
        )
        return switch

    @property
    def entrances(self) -> list[str]:
        return self.good.balancers if self.capacity.desired and not self._shift else []

    @property
    def first_changes(self) -> list[TemporaryChange]:
        # A stopped run's note on the group's size must stand until the group is resized.
        size, noted = self.capacity, self.target.journal.size_change(self.good)
        return (
            [] if noted or size.min == size.desired else [Pinned(group=self.name, pinned=size.desired, real=size.min)]
        )

    async def roll_out(self) -> ReleaseResult:
        target, good, shift = self.target, self.good, self._shift
        names = ", ".join(group.name for group in self.leaving)
        target.rolling_back = True
        self.context.progress(f"Rolling back from {names} to {good.name} in {target.at}")
        if self.release.version and good.disabled:
            good = self.good = await target.ready_to_serve(good, self.release.version)
        goal = self._goal()
        warn_of_unchecked_balancers(self.context, goal, good.balancers)
        if shift:
            await shift.attach()
        await target.enable(await target.fresh(good.name))
        unpinning = await self._grow(goal, target.just_enabled)
        await self.context.sleep(self.options.delay_before_disable, "Serve from both groups")
        # Unless it had to shrink, the resize has just waited for this.
        if self.options.delay_before_disable or good.capacity.desired > self.capacity.desired or began_before_v3():
            await target.await_healthy(good.name, goal)
        while await self._is_outgrown():
            goal = self._goal()
            unpinning = await self._grow(goal, target.fresh)

        async def confirm() -> None:
            await target.await_healthy(good.name, goal, self.context.timing.patience_seconds)
            if shift:
                await shift.confirm()

        if shift:
            await shift.await_ready(good.name, goal)
            await shift.hand_over()
        await target.journal.await_quiet(self.leaving)
        for group in self.leaving:
            async with target.unless_gone(group.name):
                await target.mark(group.name, rolled_back_at(self.context.now()), group.marks)
                with self.context.justified_by(confirm):
                    await self._take_out(group.name)
        await confirm()
        await target.mark(good.name, target.taking_over(), good.marks)
        working = [each for each in self.leaving if self.options.empties_older and target.works_while_disabled(each)]
        clean_up = CleanUp(target, confirm).scaling_down(working, 0)
        return ReleaseResult(good.name, self.capacity, unpinning=unpinning, clean_up=clean_up)

    async def confirm(self, *, waited: bool) -> None:
        target = self.target
        if self.context.began_under_v1:
            return
        await target.warn_unless_sized(self.name, self.capacity)
        async with target.checking_size_again(self.name, self.capacity):
            for group in self.leaving:
                await require_idle(target, group.name)
            await target.await_healthy(self.name, self._goal().at_any_size(), self.context.timing.patience_seconds)
            if self._shift:
                await self._shift.confirm()

    async def _take_out(self, name: str) -> None:
        target = self.target
        group = await (target.fresh if self.context.began_under_v1 else target.untouched)(name)
        async with target.unless_gone(name):
            await target.disable(group, (await target.health([group]))[name])
        if not self.context.atomic:
            async with target.unless_gone(name):
                await target.await_drained(name)

    async def _grow(self, goal: HealthGoal, read: Callable[[str], Awaitable[ServerGroup]]) -> list[CleanupTask]:
        """Brings the good group to full size, and returns the clean-up that lets it scale in again."""
        target, capacity, unpinning = self.target, self.capacity, []
        # Scaling policies would shrink the group before it has the traffic.
        pinned = capacity.model_copy(update={"min": capacity.desired})
        if pinned != capacity:
            await target.journal.note(Pinned(group=self.name, pinned=pinned.min, real=capacity.min))
            unpinning = [target.defer_restore_min(self.name, pinned.min, capacity.min, noted=True)]
        # The undo must not empty it if the others have gone meanwhile.
        await resize_with_care(
            target, await read(self.name), pinned, goal, even_if_alone=not self.context.began_under_v1
        )
        return unpinning

    async def _is_outgrown(self) -> bool:
        """Raises `capacity` if a group that is leaving has scaled out since it was read."""
        for index, before in enumerate([] if self.context.began_under_v1 else self.leaving):
            group = await self.target.look_up(before.name)
            if group and not group.disabled and self.target.journal.resting(group).desired > self.capacity.desired:
                self.leaving[index] = group
                self.capacity = self._enough()
                return True
        return False

    def _enough(self) -> Capacity:
        """For the good group to carry what any of them was sized for, and what those that shared the load carried."""
        resting, state = self.target.journal.resting, self.release.state
        sizes = [resting(group) for group in (self.good, *self.leaving)]
        shared = sum(
            resting(group).desired for group in self.leaving if not (group.disabled or state.is_unproven(group))
        )
        desired = max(shared, *(each.desired for each in sizes))
        return Capacity(
            min=max(each.min for each in sizes), max=max(desired, *(each.max for each in sizes)), desired=desired
        )

    def _goal(self) -> HealthGoal:
        return self.goal_for(self.capacity.desired).serving_as(self.good)
