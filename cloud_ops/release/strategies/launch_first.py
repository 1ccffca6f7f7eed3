"""A change in place that never dips: the replacements are healthy before any instance is terminated."""

from collections.abc import Callable

from cloud_ops.core.formats import began_before_v3
from cloud_ops.release.group_target import with_capacity
from cloud_ops.release.mending import with_policy_growth
from cloud_ops.release.strategies.in_place import InPlace, members
from cloud_ops.release.temporary import Pinned, SizeChange, Surge
from providers.outcomes import OperationFailed
from providers.server_groups import CHANGED_MEANWHILE, Capacity, HealthGoal, Instance, ServerGroup

# The most attempts. A resize by someone else starts another.
MAX_ROUNDS = 5


class LaunchFirst(InPlace):
    """Grows the group by what it replaces, waits for health, then terminates the old. So does the undo."""

    async def check(self) -> None:
        # A stopped run's, until this one makes its own.
        self._surge: SizeChange | None = self.target.journal.size_change(self.source)
        # One that the undo of a shift still needs. A group has one note of its size, so a surge's stands in for it.
        self._pin: Pinned | None = None
        # In a plan, the group as the writes so far would have left it.
        self._planned = self.source

    async def replace_instances(self, group: ServerGroup) -> HealthGoal:
        if began_before_v3():
            await self.update.oldest_first([each for each in members(group) if not self.update.made(each)])
        await self._swap(lambda instance: not self.update.suits(instance), self.goal_for)
        return self.as_asked(self.all_of(self.capacity))

    async def replace_them_again(self) -> None:
        group = await self._read()
        serving = set((await self.target.health([group]))[self.name].serving)
        new_and_serving = group.units(
            [each.id for each in members(group) if self.update.made(each) and each.id in serving]
        )
        # If the old version was down, what serves of the new one stays until as much of the old is healthy.
        needed = max(self.healthy_before, new_and_serving)
        await self._swap(self.update.made, lambda desired: self.target.goal(min(needed, desired)))

    async def _swap(self, unwanted: Callable[[Instance], bool], goal: Callable[[int], HealthGoal]) -> None:
        """Leaves the group at its own size, with none of the unwanted instances."""
        for _ in range(MAX_ROUNDS):
            group = await self._read()
            size = await self._resting(group)
            if self.capacity.desired and not (size.desired or self.context.undoing):
                message = f"Something else has emptied {self.name} in {self.target.at}, so the image was not tried."
                raise OperationFailed(CHANGED_MEANWHILE, message)
            if not (going := [each.id for each in members(group) if unwanted(each)]):
                await self._come_to_rest(group, size)
                return
            wanted = goal(size.desired)
            await self._raise(group, Surge.above(self.name, size, group.units(going), self.context.now()))
            self.context.progress(f"Launching replacements for {len(going)} instances of {self.name}")
            await self.update.await_replacements(wanted, [], going)
            group = await self._read()
            if await self._resting(group) == size:
                await self._retire(group, size, going, wanted)
        message = f"Something else keeps changing {self.name} in {self.target.at}. See who else changes this group."
        raise OperationFailed(CHANGED_MEANWHILE, message)

    async def _raise(self, group: ServerGroup, surge: Surge) -> None:
        noted = self._surge
        if not (isinstance(noted, Surge) and (noted.resting, noted.raised) == (surge.resting, surge.raised)):
            earlier = None if group.capacity == surge.resting or began_before_v3() else group.capacity
            self._surge = surge.model_copy(update={"earlier": earlier})
            pin = self.target.journal.size_change(group)
            if noted is None and isinstance(pin, Pinned) and self.context.undoing and not began_before_v3():
                self._pin = pin
            own = self._pin.without(surge.resting) if self._pin else surge.resting
            await self.target.journal.note(self._surge.model_copy(update={"resting": own}))
        await self._resize(group, surge.raised)

    async def _retire(self, group: ServerGroup, size: Capacity, going: list[str], goal: HealthGoal) -> None:
        # An old instance that died meanwhile was replaced too, and AWS might keep that newcomer over a sound one.
        healthy, leaving = set((await self.target.health([group]))[self.name].healthy), set(going)
        staying = [each for each in members(group) if each.id not in leaving]
        enough = group.units([each.id for each in staying if each.id in healthy]) >= size.desired
        spare = [each.id for each in staying if each.id not in healthy] if enough else []
        await self._resize(group, group.capacity.model_copy(update={"min": size.desired}))
        self.context.progress(f"Terminating {len(going)} replaced instances of {self.name}")
        with self.context.justified_by(lambda: self.update.await_replacements(goal, [], going)):
            await self.update.retire(going + spare)
        self._planned = self._planned.model_copy(
            update={"instances": [], "capacity": self._planned.capacity.model_copy(update={"desired": size.desired})}
        )

    async def _come_to_rest(self, group: ServerGroup, size: Capacity) -> None:
        if self._surge:
            await self._resize(group, size)
            await self.target.journal.forget(self._surge)
            if self._pin:
                await self.target.journal.note(self._pin)
            else:
                await self.target.journal.save()
            self._surge = self._pin = None
        if size != self.capacity:
            message = f"Something else has resized {self.name} in {self.target.at} meanwhile, so it has {size}."
            self.context.warn("SIZE_CHANGED", message)
            self.capacity = size

    async def _resize(self, group: ServerGroup, capacity: Capacity) -> None:
        if group.capacity != capacity:
            # Only a resize that waits for the shrink can keep AWS from taking the instances that serve.
            shrinks = capacity.desired < group.capacity.desired and not self.update.obstacle(group)
            await with_capacity(self.target).resize(group, capacity, self.target.goal(0) if shrinks else None)
        self._planned = group.model_copy(update={"capacity": capacity})

    async def _resting(self, group: ServerGroup) -> Capacity:
        if isinstance(self._surge, Surge) and not began_before_v3():
            self._surge = await with_policy_growth(self.target, self._surge, group.capacity)
        return self._surge.without(group.capacity) if self._surge else group.capacity

    async def _read(self) -> ServerGroup:
        return self._planned if self.context.planning else await self.target.fresh(self.name)
