"""A change in place in batches: each is terminated, and the group then launches its replacements."""

from collections import deque

from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.group_target import with_capacity
from cloud_ops.release.guard import TrafficGuard, guard_traffic
from cloud_ops.release.strategies.in_place import InPlace, members
from providers.batching import batches
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.server_groups import CHANGED_MEANWHILE, HealthGoal, ServerGroup


class TerminateFirst(InPlace):
    async def check(self) -> None:
        chosen = self.options.batches
        if strangers := sorted(set(chosen.instances) - {instance.id for instance in members(self.source)}):
            message = f"{', '.join(strangers)}: not in service in {self.name}."
            raise OperationFailed(INVALID_INPUT, message, "termination.instances")
        largest = max(map(self.source.units, batches(await self._queue(self.source), chosen.size)), default=0)
        await guard_traffic(with_capacity(self.target), {self.name: largest}, exempt=self.release.exempt)

    async def replace_instances(self, group: ServerGroup) -> HealthGoal | None:
        queue = await self._queue(group)
        await self._replace(group, list(batches(queue, self.options.batches.size)))
        staying = [*members(group), *(each for each in group.instances if each.state.endswith("Standby"))]
        if left := len({each.id for each in staying if not self.update.made(each)}.difference(queue)):
            message = f"{left} instances of {self.name} in {self.target.at} keep their former settings until replaced."
            self.context.warn("INSTANCES_NOT_REPLACED", message, "termination")
        # It does not answer for an instance that it was told to leave, and that was unhealthy already.
        units = min(self.healthy_before, self.capacity.desired) if left else self.all_of(self.capacity)
        return None if self.context.began_under_v1 else self.as_asked(units)

    async def replace_them_again(self) -> None:
        group = await self.target.fresh(self.name)
        serving = set((await self.target.health([group]))[self.name].serving)
        made = [instance.id for instance in members(group) if self.update.made(instance)]
        # Those that serve nothing can all go at once.
        if broken := [each for each in made if each not in serving]:
            await self._replace(group, [broken])
        goal = self.goal_for(min(self.healthy_before, group.capacity.desired))
        await self.target.await_healthy(self.name, goal)
        if sound := [each for each in made if each in serving]:
            group = await self.target.fresh(self.name)
            spare = len((await self.target.health([group]))[self.name].serving) - 1
            if spare < 1:
                raise UndoDeclined("the settings are back, but its only serving instance has the new ones and stays")
            await self._replace(group, list(batches(sound, min(spare, self.options.batches.size))))

    async def _queue(self, group: ServerGroup) -> list[str]:
        chosen = self.options.batches
        outdated = [instance for instance in members(group) if not self.update.made(instance)]
        if chosen.instances:
            eligible = {instance.id for instance in outdated}
            ids = [each for each in dict.fromkeys(chosen.instances) if each in eligible]
        else:
            ids = [instance.id for instance in await self.update.oldest_first(outdated)]
        return (ids[::-1] if chosen.order == "newest" and not chosen.instances else ids)[: chosen.limit]

    async def _replace(self, group: ServerGroup, rounds: list[list[str]]) -> None:
        """Judges each round by the replacements alone, so that healthy veterans cannot hide a bad image."""
        veterans = [instance.id for instance in members(group)]
        replaced: list[str] = []
        waiting, number = deque(rounds), 0
        while waiting:
            if not self.context.undoing:
                # Watch only alarms and metrics here: each batch's health was already checked.
                seconds, title = self.options.batches.pause_seconds, "between batches"
                await self.watcher.hold(self.target.goal(0), seconds, title, why="Pause before the next batch")
            batch, put_off = await self._fitting(waiting.popleft())
            waiting.extendleft([put_off] if put_off else [])
            if not batch:
                continue
            number += 1
            self.context.progress(f"Replacing batch {number} of {number + len(waiting)} in {self.name}")
            since = self.context.now()
            spared = await self.update.replace(batch)
            replaced += [each for each in batch if each not in spared]
            goal = self.goal_for(group.units(replaced)).model_copy(update={"since": since})
            gone = set(replaced)
            await self.update.await_replacements(goal, replaced, [each for each in veterans if each not in gone])
            if spared:
                await self.update.await_unprotected(spared)
                waiting.appendleft(spared)

    async def _fitting(self, batch: list[str]) -> tuple[list[str], list[str]]:
        """Splits a batch into what the group, as it now is, can spare and what must wait. Those gone are left out."""
        if self.context.planning or self.context.began_under_v1:
            return batch, []
        group = await self.target.fresh(self.name)
        if obstacle := self.update.obstacle(group):
            if self.context.undoing:
                raise UndoDeclined(f"{obstacle}, so the instances with the new settings stay")
            message = f"{self.name} in {self.target.at} cannot replace its instances: {obstacle}."
            raise OperationFailed(CHANGED_MEANWHILE, message)
        present = {instance.id for instance in members(group)}
        batch = [each for each in batch if each in present]
        guard = TrafficGuard(with_capacity(self.target), exempt=self.release.exempt)
        count = await guard.can_spare(self.name, batch)
        return batch[:count], batch[count:]
