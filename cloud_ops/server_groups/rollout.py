"""One region's deploy, as the moves that strategies are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cloud_ops.saga import CleanupTask, UndoDeclined
from cloud_ops.server_groups.capacity import share
from cloud_ops.server_groups.deploy_input import DeployInput
from cloud_ops.server_groups.guard import require_stand_in
from cloud_ops.server_groups.interface import Launch, ServerGroups
from providers.server_groups import EMPTY, Capacity, HealthGoal, ServerGroup


@dataclass
class Rollout:
    groups: ServerGroups[Any]
    input: DeployInput
    launch: Launch
    name: str
    capacity: Capacity
    source: ServerGroup | None
    # The cluster as it was before the deploy, oldest first.
    existing: list[ServerGroup]
    # What must be done once the region has committed, ahead of the strategy's own clean-up.
    unpinning: list[CleanupTask] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.context = self.groups.context
        self.goal = self._goal_for(self.capacity)
        self._size: Capacity | None = None

    async def hold_sizes(self, old: Sequence[ServerGroup]) -> None:
        """Stops the old groups from scaling in while traffic moves off them."""
        # Withdrawing may decline, which skips every undo registered before it. Letting go of the old must not be one.
        self.context.reserve_undo(self.undo_text(), self.withdraw)
        for group in old:
            await self.groups.hold_size(await self.groups.fresh(group.name))

    async def start_share(self, percentage: int) -> None:
        """Brings the new group to part of its size, healthy."""
        desired = share(self.capacity.desired, percentage)
        await self._bring_to(Capacity(min=min(self.capacity.min, desired), max=self.capacity.max, desired=desired))

    async def start_healthy_group(self) -> None:
        capacity = self.capacity
        if self.source and not self.context.atomic and capacity.min < capacity.desired:
            # Scaling policies would shrink a group that does not yet carry all the traffic.
            capacity = capacity.model_copy(update={"min": capacity.desired})
            self.unpinning.append(self.groups.defer_restore_min(self.name, capacity.min, self.capacity.min))
        await self._bring_to(capacity)
        # Only now, so that no policy or schedule moves the size that the health wait counts on.
        with self.context.undone_by(self.undo_text(), self.withdraw):
            await self.launch.carry_over_scaling(self.name)

    async def serve_side_by_side(self) -> None:
        if delay := self.input.delay_before_disable_sec if self.existing else 0:
            await self.context.sleep(delay, "Serve from both groups")
            await self.confirm_still_healthy()

    async def disable_old_groups(self) -> tuple[list[ServerGroup], list[ServerGroup]]:
        """Returns the cluster's other groups, and those of them that were active."""
        await self.serve_side_by_side()
        old = [group for group in await self.groups.cluster(self.input.cluster) if group.name != self.name]
        health = await self.groups.health(old)
        active = [group for group in old if not group.disabled or health[group.name].registered]
        for group in active:
            self.context.progress(f"Disabling {group.name}")
            await self.groups.disable(group, health[group.name])
        for group in active:
            await self.groups.await_drained(group.name)
        await self.groups.await_serving_alone(self.name, self.goal)
        return old, active

    async def confirm_still_healthy(self) -> None:
        await self.groups.await_healthy(self.name, self.goal, self.context.timing.patience_seconds)

    def destroying(self, doomed: Sequence[ServerGroup]) -> list[CleanupTask]:
        return [
            CleanupTask(
                self.groups.change(group.name, "disabled, and still to be destroyed"),
                partial(self.groups.destroy, group),
            )
            for group in doomed
        ]

    def scaling_down(self, old: Sequence[ServerGroup]) -> list[CleanupTask]:
        sized = [group for group in old if group.capacity != EMPTY or group.instances]

        async def scale_down(group: ServerGroup) -> None:
            if group is sized[0]:
                await self.context.sleep(self.input.delay_before_scale_down_sec, "Keep the old groups warm")
            self.context.progress(f"Scaling down {group.name}")
            await self.context.let_reads_catch_up()
            if (current := await self.groups.find(group.name)) and not current.deleting:
                await self.groups.resize(current, EMPTY, self.groups.goal(0))

        return [
            CleanupTask(
                self.groups.change(group.name, "disabled, and still to be scaled down"), partial(scale_down, group)
            )
            for group in sized
        ]

    def undo_text(self) -> str:
        rollback = self.input.rollback
        if not rollback.on_failure:
            return f"leave {self.name} for inspection"
        return f"destroy {self.name}" if rollback.destroy_latest else f"disable {self.name}"

    async def withdraw(self) -> None:
        group = await self.groups.look_up(self.name)
        if group and group.owner == self.context.owner and not group.deleting:
            if not self.input.rollback.on_failure:
                raise UndoDeclined("rollback.onFailure is false")
            await require_stand_in(self.groups, self.name, even_if_alone=False)
            health = (await self.groups.health([group]))[self.name]
            await self.groups.disable(group, health)
            if health.serving:
                await self.groups.await_drained(self.name)
            if not self.input.rollback.destroy_latest:
                raise UndoDeclined("it is kept disabled, since rollback.destroyLatest is false")
        await self.launch.discard(self.name)

    async def _bring_to(self, capacity: Capacity) -> None:
        # Fixed before the write, so that the first launch failure counts.
        self.goal = self._goal_for(capacity)
        with self.context.undone_by(self.undo_text(), self.withdraw):
            if self._size is None:
                self.context.progress(f"Creating {self.name} in {self.groups.at}")
                await self.launch.create(self.name, capacity)
            elif self._size != capacity:
                await self.launch.grow(self.name, self._size, capacity)
        self._size = capacity
        if not self.context.atomic:
            await self.groups.await_healthy(self.name, self.goal)
            self.context.progress(f"{self.name} is healthy")

    def _goal_for(self, capacity: Capacity) -> HealthGoal:
        return self.input.health_goal(self.groups, capacity.desired, takes_traffic=self.launch.starts_enabled)
