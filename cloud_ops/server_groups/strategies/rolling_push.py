"""No new group: an existing one gets new launch settings, and its instances are replaced in batches."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from cloud_ops.saga import UndoDeclined
from cloud_ops.server_groups.deploy_input import DeployInput
from cloud_ops.server_groups.guard import guard_traffic
from cloud_ops.server_groups.interface import ServerGroups, Update
from providers.batching import batches
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.server_groups import Instance, ServerGroup


def members(group: ServerGroup) -> list[Instance]:
    return [instance for instance in group.instances if not instance.leaving]


@dataclass
class RollingPush:
    """One region's push."""

    fields: ClassVar[tuple[str, ...]] = ("termination",)
    launches_first: ClassVar[bool] = False

    groups: ServerGroups[Any]
    input: DeployInput
    update: Update
    source: ServerGroup
    healthy_before: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.context = self.groups.context
        self.name = self.source.name
        self.capacity = self.source.capacity

    async def check(self) -> None:
        termination = self.input.termination
        if strangers := sorted(set(termination.instances) - {instance.id for instance in members(self.source)}):
            message = f"{', '.join(strangers)}: not in service in {self.name}."
            raise OperationFailed(INVALID_INPUT, message, "termination.instances")
        if not (self.update.replaces_by_itself or self.launches_first):
            queue = await self._queue(self.source)
            largest = max(map(self.source.units, batches(queue, termination.concurrent_relaunches)), default=0)
            await guard_traffic(
                self.groups, {self.name: largest}, exempt=self.input.deployed.get(self.groups.at.region, [])
            )

    async def roll_out(self) -> None:
        termination = self.input.termination
        self.healthy_before = self.source.units((await self.groups.health([self.source]))[self.name].healthy)
        undo = f"put the former settings and instances of {self.name} back"
        with self.context.undone_by(
            undo if self.input.rollback.on_failure else f"leave {self.name} for inspection", self._undo
        ):
            await self.update.apply()
            group = await self.groups.fresh(self.name)
            if self.update.replaces_by_itself:
                await self.groups.await_healthy(self.name, self.input.health_goal(self.groups, group.capacity.desired))
                return
            queue = await self._queue(group)
            await self._replace(group, list(batches(queue, termination.concurrent_relaunches)))
        staying = [*members(group), *(each for each in group.instances if each.state.endswith("Standby"))]
        if left := sum(not self.update.made(each) and each.id not in queue for each in staying):
            message = f"{left} instances of {self.name} in {self.groups.at} keep their former settings until replaced."
            self.context.warn("INSTANCES_NOT_REPLACED", message, "termination")

    async def _queue(self, group: ServerGroup) -> list[str]:
        termination = self.input.termination
        outdated = [instance for instance in members(group) if not self.update.made(instance)]
        if termination.instances:
            ids = [each for each in dict.fromkeys(termination.instances) if each in {one.id for one in outdated}]
        else:
            ids = [instance.id for instance in await self.update.oldest_first(outdated)]
        return (ids[::-1] if termination.order == "newest" and not termination.instances else ids)[: termination.limit]

    async def _replace(self, group: ServerGroup, rounds: list[list[str]]) -> None:
        """Judges each round by the replacements alone, so that healthy veterans cannot hide a bad image."""
        veterans = [instance.id for instance in members(group)]
        replaced: list[str] = []
        for number, batch in enumerate(rounds, start=1):
            if not self.context.undoing:
                await self.context.sleep(self.input.termination.wait_time, "Pause before the next batch")
            self.context.progress(f"Replacing batch {number} of {len(rounds)} in {self.name}")
            replaced += batch
            goal = self.input.health_goal(self.groups, group.units(replaced))
            await self.update.replace(batch)
            await self.update.await_replacements(goal, replaced, [each for each in veterans if each not in replaced])

    async def _undo(self) -> None:
        if not self.input.rollback.on_failure:
            raise UndoDeclined("rollback.onFailure is false")
        await self.update.revert()
        group = await self.groups.fresh(self.name)
        serving = (await self.groups.health([group]))[self.name].serving
        made = [instance.id for instance in members(group) if self.update.made(instance)]
        # Those that serve nothing can all go at once.
        if broken := [each for each in made if each not in serving]:
            await self._replace(group, [broken])
        goal = self.input.health_goal(self.groups, min(self.healthy_before, group.capacity.desired))
        await self.groups.await_healthy(self.name, goal)
        if sound := [each for each in made if each in serving]:
            group = await self.groups.fresh(self.name)
            spare = len((await self.groups.health([group]))[self.name].serving) - 1
            if spare < 1:
                raise UndoDeclined("the settings are back, but its only serving instance has the new ones and stays")
            await self._replace(group, list(batches(sound, min(spare, self.input.termination.concurrent_relaunches))))
        await self.update.discard()
