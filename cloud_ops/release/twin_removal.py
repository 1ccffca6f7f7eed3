"""Takes a twin away, however far it got: after its release, in an undo, or when a later run finds it."""

from functools import partial
from typing import Any

from cloud_ops.core.saga import CleanupTask, UndoDeclined
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.stand_in import grow_to_carry
from cloud_ops.release.temporary import Twinned
from providers.outcomes import OperationFailed
from providers.routes import ForwardingRule, WeightChange
from providers.server_groups import CHANGED_MEANWHILE, target_group_name


class TwinRemoval:
    def __init__(self, target: GroupTarget[Any], note: Twinned, *, settled: bool) -> None:
        """`settled` says that the last change of weights is known to have taken effect."""
        self.note = note
        self._target, self._context = target, target.context
        self._moved_at = None if settled else self._context.now()
        # In a plan, the rules as the writes so far would have left them.
        self.planned: list[ForwardingRule] | None = None

    def tasks(self) -> list[CleanupTask]:
        """ECS may refuse to touch a service whose target group no rule names, so the twin goes first."""
        target, note = self._target, self.note
        rules = ", ".join(route.label for route in note.routes)
        copies = note.sides.values() if note.copied else ()
        return [
            CleanupTask(target.change(note.twin, "is a temporary twin, still to be deleted"), self._delete_twin),
            *(
                CleanupTask(
                    step.change().model_copy(update={"detail": "is a twin's, and may still be there"}),
                    partial(self._context.write, step),
                )
                for step in target.twin_leftovers(note.twin)
            ),
            CleanupTask(target.at.change("listenerRule", rules, "may still name a twin's target group"), self._detach),
            *(
                CleanupTask(
                    target.at.change("targetGroup", name, "is a temporary copy, still to be deleted"),
                    partial(target.weights.delete_copy, name),
                )
                for name in copies
            ),
            CleanupTask(target.change(note.group, "has a record that still names its twin"), self._forget),
        ]

    async def give_traffic_back(self) -> None:
        """Gives the original whatever a rule still sends to the twin."""
        routes = await self._routes()
        if changes := [(each, vacated) for each in routes if (vacated := self.note.vacated(each)) != each]:
            ours = {route.rule for route in self.note.routes}
            for route in [each for each, _ in changes if each.rule not in ours]:
                message = (
                    f"{route.label} sent to {self.note.twin}, which is going, so it now sends to {self.note.group}."
                )
                self._context.warn("TRAFFIC_MOVED", message)
            twin, group = [await self._target.look_up(name) for name in (self.note.twin, self.note.group)]
            if twin and group:
                await grow_to_carry(self._target, group, min(twin.capacity.desired, group.capacity.max), None)
            with self._context.justified_by(self._require_original):
                await self._write(changes)
            self._moved_at = self._context.now()

    async def original_can_serve(self) -> bool:
        """False while the twin is all that is healthy."""
        routing = await self._target.weights.read([*self.note.sides, *self.note.sides.values()])
        pairs = [(live, side) for live, name in self.note.sides.items() if (side := routing.find(name))]
        known = [arn for pair in pairs for arn in pair if arn in routing.target_groups]
        healthy = await self._target.weights.healthy_targets(known)
        return all(healthy.get(live) or not healthy[side] for live, side in pairs)

    async def _require_original(self) -> None:
        if not await self.original_can_serve():
            problem = f"{self.note.group} in {self._target.at} has nothing healthy, so {self.note.twin} stays"
            raise UndoDeclined(problem) if self._context.undoing else OperationFailed(CHANGED_MEANWHILE, f"{problem}.")

    async def _require_no_need_of_twin(self) -> None:
        await self._require_original()
        for route in await self._routes():
            if self.note.vacated(route) != route:
                message = f"Something else has set {route.label} to {route.split()}, so {self.note.twin} stays."
                raise OperationFailed(CHANGED_MEANWHILE, message)

    async def _delete_twin(self) -> None:
        context, note = self._context, self.note
        await self.give_traffic_back()
        if self._moved_at:
            settling = context.timing.weight_delay_seconds + max(route.sticky_seconds for route in note.routes)
            waited = (context.now() - self._moved_at).total_seconds()
            await context.sleep(settling - waited, f"Let the traffic to {note.twin} stop")
        with context.justified_by(self._require_no_need_of_twin):
            await self._target.delete_twin(note.twin, note.group)

    async def _detach(self) -> None:
        if changes := [(each, bare) for each in await self._routes() if (bare := self.note.without_twin(each)) != each]:
            await self._write(changes)

    async def _forget(self) -> None:
        await self._target.journal.forget(self.note)
        await self._target.journal.save()

    async def _routes(self) -> list[ForwardingRule]:
        """Those that name the twin's side. Of an idle target group that was lent, only those that the twin changed."""
        if self._context.planning and self.planned is not None:
            return self.planned
        await self._context.let_reads_catch_up()
        sides, ours = set(self.note.sides.values()), {route.rule for route in self.note.routes}
        return [
            route
            for route in (await self._target.weights.read(sorted(sides))).routes
            if not sides.isdisjoint(map(target_group_name, route.weights)) and (self.note.copied or route.rule in ours)
        ]

    async def _write(self, changes: list[tuple[ForwardingRule, ForwardingRule]]) -> None:
        weights = self._target.weights
        await weights.write([WeightChange(route=after, expected=[before.weights]) for before, after in changes])
        self.planned = [after for _, after in changes]
