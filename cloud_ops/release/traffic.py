"""Moves traffic from one target group to another by weights, and back."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.runtime import RetriesExhausted
from cloud_ops.core.saga import Action, UndoDeclined
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.temporary import Shifting
from providers.durations import format_duration
from providers.outcomes import OperationFailed
from providers.routes import ForwardingRule, WeightChange
from providers.server_groups import CHANGED_MEANWHILE, HealthGoal, ServerGroup, target_group_name

# While traffic moves back, the side that takes it is looked at this often, up to a limit that keeps the history short.
LOOK_SECONDS = 10
MOST_LOOKS = 24


@dataclass
class TrafficShift:
    """Call `attach`, then `await_ready` and `move` for each step, and `await_quiet` before any group leaves."""

    target: GroupTarget[Any]
    source: str
    destination: str
    # Those that send to `source`, as they were found.
    routes: list[ForwardingRule]
    # The enabled groups behind `source`.
    leaving: Sequence[ServerGroup]
    # Set once they are being disabled. Going back must then wait for all of them.
    disabling: bool = field(default=False, init=False)
    before_going_back: Action | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.context = self.target.context
        self._attached = [route.weighing({self.destination: 0} | route.weights) for route in self.routes]
        # Every state that the routes may have been left in by this run, the latest last.
        self._written = [self.routes]
        self._healthy_before: dict[str, int] = {}
        self._moved_at: datetime | None = None
        self._confirm_ready: Action | None = None

    @property
    def current(self) -> list[ForwardingRule]:
        return self._written[-1]

    @property
    def settling_seconds(self) -> float:
        """How long requests may go on arriving by the weights that a route had before."""
        return self.context.timing.weight_delay_seconds + max(route.sticky_seconds for route in self.routes)

    def refuse_if_too_sticky(self) -> None:
        for route in self.routes:
            if route.sticky_seconds > self.context.wait_seconds:
                message = (
                    f"{route.label} keeps each client on its target group for {format_duration(route.sticky_seconds)}, "
                    "and the old group must stay that long. Shorten that stickiness, or raise stageTimeoutMs above it."
                )
                raise OperationFailed("CONSTRAINT_NOT_MET", message, "stageTimeoutMs")

    async def attach(self) -> None:
        """Names `destination` in every route with a weight of 0, since only then are its targets checked."""
        health = await self.target.health(self.leaving)
        self._healthy_before = {group.name: group.units(health[group.name].healthy) for group in self.leaving}
        await self.target.journal.note(
            Shifting(target_groups=[self.source, self.destination], settling_seconds=self.settling_seconds)
        )
        if not began_before_v3():
            self.context.after_undo(self._end_on_the_healthy_side)
        if self._attached != self.routes:
            with self.context.undone_by(f"take {target_group_name(self.destination)} out of the rules", self._detach):
                await self._write(self._attached)
        await self.confirm()

    async def move(self, percentage: int) -> None:
        """Gives `destination` this share of what the two had together, and reads that back."""
        self.context.progress(f"Moving {percentage}% of the traffic to {target_group_name(self.destination)}")
        await self._move_to([self._split(route, percentage) for route in self._attached])

    async def _move_to(self, routes: list[ForwardingRule]) -> None:
        assert self._confirm_ready, "await_ready or rely_on comes first"
        with (
            self.context.undone_by(f"move the traffic back to {target_group_name(self.source)}", self._go_back),
            self.context.justified_by(self._confirm_ready),
        ):
            await self._write(routes)
        self._moved_at = self.context.now()
        await self.confirm()

    async def confirm(self) -> None:
        await self.target.weights.confirm(self.current, self.source)

    async def await_quiet(self) -> None:
        """Returns once `source` gets no more requests, and confirms that the weights are still as they were set."""
        if self._moved_at:
            left = self._moved_at + timedelta(seconds=self.settling_seconds) - self.context.now()
            await self.context.sleep(left.total_seconds(), f"Let the traffic to {target_group_name(self.source)} stop")
        await self.confirm()
        self.disabling = True

    async def await_ready(self, name: str, goal: HealthGoal) -> None:
        """Waits for the group that is to get the traffic. Its targets must pass, whatever the request calls healthy."""
        goal = goal.model_copy(update={"units": goal.units or 1, "target_groups": True})

        async def healthy(at_most_seconds: float | None) -> None:
            async with needing_the_rules([self]):
                await self.target.await_healthy(name, goal, at_most_seconds)

        await healthy(None)
        self.rely_on(partial(healthy, self.context.timing.patience_seconds))

    def rely_on(self, check: Action) -> None:
        """Has the check confirm, just before each move, that `destination` can take the traffic."""
        self._confirm_ready = check

    async def hand_over(self) -> None:
        """Moves all the traffic in one step, and returns once `source` gets no more."""
        await self.move(100)
        await self.await_quiet()

    async def hand_back(self, name: str, goal: HealthGoal) -> None:
        """Gives all the traffic to `source` again, once the named group is ready for it there."""
        await self.await_ready(name, goal)
        self.context.progress(f"Moving the traffic back to {target_group_name(self.source)}")
        await self._move_to(self._attached)

    async def share_by_size(self, group: ServerGroup) -> None:
        """Gives the group the share that it would have if it were in one target group with the others."""
        others = sum(self._healthy_before.values())
        await self.move(100 * group.capacity.desired // (group.capacity.desired + others) or 1)

    def _split(self, route: ForwardingRule, percentage: int) -> ForwardingRule:
        pair = route.weights[self.source] + route.weights[self.destination]
        # Beside a third target group the two keep their sum, so that it keeps its share.
        total = 100 if pair == sum(route.weights.values()) else pair
        share = math.ceil(total * percentage / 100)
        return route.weighing(route.weights | {self.source: total - share, self.destination: share})

    async def _write(self, routes: list[ForwardingRule]) -> None:
        # The step compares the weights with those last written, so it must not be shown earlier ones.
        await self.context.let_reads_catch_up()
        changes = [
            WeightChange(route=after, expected=[before.weights])
            for before, after in zip(self.current, routes, strict=True)
        ]
        self._written.append(routes)
        await self.target.weights.write(changes)

    async def _restore(self, routes: list[ForwardingRule]) -> None:
        """Puts back each route that still has weights of this run's, and leaves any other alone."""
        changes = [
            WeightChange(route=route, expected=[written[index].weights for written in self._written])
            for index, route in enumerate(routes)
        ]
        await self.target.weights.write(changes, skip_changed=True)
        self._written.append(routes)

    async def _go_back(self) -> None:
        target, context, source = self.target, self.context, target_group_name(self.source)
        if not any(self._healthy_before.values()):
            raise UndoDeclined(f"{source} had nothing healthy to go back to")
        if self.before_going_back:
            await self.before_going_back()
        for name, units in self._healthy_before.items():
            # A group that was never touched may have lost an instance, which must not keep a bad release serving.
            goal = target.goal(units if self.disabling else (units + 1) // 2)
            # Health proves nothing of a group that someone has detached from the target group.
            goal = goal.model_copy(update={"balancers": [self.source] if units else []})
            await target.await_healthy(name, goal, None if self.disabling else context.timing.patience_seconds)
        await self._restore(self._attached)
        looks = 1 if began_before_v3() else min(MOST_LOOKS, math.ceil(self.settling_seconds / LOOK_SECONDS)) or 1
        for _ in range(looks):
            why = f"Let the traffic to {target_group_name(self.destination)} stop"
            await context.sleep(self.settling_seconds / looks, why)
            if not began_before_v3() and await self._only_destination_is_healthy():
                raise UndoDeclined(f"{source} has nothing healthy any more")
        await context.let_reads_catch_up()
        had_some = {route.rule for route in self.routes if route.sends_to(self.destination)}
        ours = {route.rule for route in self.routes}
        for route in (await target.weights.read([self.destination])).routes:
            if route.sends_to(self.destination) and route.rule in ours - had_some:
                raise UndoDeclined(f"something else has set {route.label} to {route.split()}")

    async def _only_destination_is_healthy(self) -> bool:
        healthy = await self.target.weights.healthy_targets([self.source, self.destination])
        return bool(healthy[self.destination] and not healthy[self.source])

    async def _end_on_the_healthy_side(self) -> None:
        """For an undo that stopped part way, since the side that it was going back to has failed."""
        context, target = self.context, self.target
        if context.planning or len(self._written) == 1 or not context.saga.left_behind:
            return
        if not (await target.weights.healthy_targets([self.source]))[self.source]:
            # A group that the undo has just enabled again needs a moment to pass its checks.
            for _ in range(MOST_LOOKS):
                if await self._only_destination_is_healthy():
                    await self._restore([self._split(route, 100) for route in self._attached])
                    names = target_group_name(self.source), target_group_name(self.destination)
                    context.warn(
                        "TRAFFIC_MOVED",
                        f"{names[0]} in {target.at} has nothing healthy, so {names[1]} has the traffic.",
                    )
                    return
                await context.sleep(context.timing.patience_seconds / MOST_LOOKS, "Wait for a healthy side")

    async def _detach(self) -> None:
        await self._restore(self.routes)


@asynccontextmanager
async def needing_the_rules(shifts: Sequence[TrafficShift]) -> AsyncIterator[None]:
    """Nothing starts or turns healthy in a target group that an apply has taken out of its rule.

    So where the block fails and a rule has changed, the failure is that change, and not the version's.
    """
    try:
        yield
    except OperationFailed as failure:
        for shift in [] if began_before_v3() or failure.notices[0].code == CHANGED_MEANWHILE else shifts:
            with suppress(RetriesExhausted):
                try:
                    await shift.confirm()
                except OperationFailed as cause:
                    if cause.notices[0].code == CHANGED_MEANWHILE:
                        raise cause from None
        raise
