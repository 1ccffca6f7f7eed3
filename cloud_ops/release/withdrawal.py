"""The undo of a new group. It takes the group out of service only if the rest of its cluster can do without it."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.changes import Launch
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.guard import left_in
from cloud_ops.release.marks import VERDICT, GroupVerdict
from cloud_ops.release.model import OnFailure, Release
from cloud_ops.release.stand_in import grow_to_take_back, require_stand_in
from providers.server_groups import Health, ServerGroup


class Withdrawal:
    def __init__(self, target: GroupTarget[Any], release: Release, launch: Launch, name: str) -> None:
        self.target, self.context, self.launch, self.name = target, target.context, launch, name
        self.existing = release.state.groups
        self._state = release.state
        self._on_failure = release.on_failure
        # The desired size that the new group has been given so far.
        self.given = 0
        # What served when the deploy began must be served afterwards, whatever has become of the old groups.
        self._served = [old for old in self.existing if not old.disabled and old.capacity.desired]

    def registered(self) -> AbstractContextManager[None]:
        """Makes this the undo of the block's writes."""
        return self.context.undone_by(self._text(), self.withdraw)

    def reserve(self) -> None:
        """Registers this undo first, so that it runs last. Old groups then resume scaling even if it declines."""
        self.context.reserve_undo(self._text(), self.withdraw)

    async def others(self) -> list[ServerGroup]:
        return await self.target.others(self._state.service, self.name)

    async def grow_old_groups(self) -> None:
        await grow_to_take_back(self.target, self.name, self.given, self._served, self._state)

    def _text(self) -> str:
        if self._on_failure is OnFailure.LEAVE:
            return f"leave {self.name} for inspection"
        return f"destroy {self.name}" if self._on_failure is OnFailure.UNDO else f"disable {self.name}"

    async def withdraw(self) -> None:
        group = await self.target.look_up(self.name)
        if group and group.owner == self.context.owner and not group.deleting:
            try:
                await self._take_out_of_service(group)
            except UndoDeclined:
                await self.target.mark(self.name, {VERDICT: GroupVerdict.FAILED})
                raise
        await self.launch.discard(self.name)

    async def _take_out_of_service(self, group: ServerGroup) -> None:
        if self._on_failure is OnFailure.LEAVE:
            raise UndoDeclined("rollback.onFailure is false")
        served = self._served
        former = {balancer for old in served for balancer in old.balancers}
        await self.grow_old_groups()
        await require_stand_in(
            self.target,
            self.name,
            even_if_alone=bool(served) and not self.context.began_under_v1,
            balancers={*(self.launch.pair or ()), *former},
        )
        health = (await self.target.health([group]))[self.name]
        async with self.target.unless_gone(self.name):
            try:
                await self.target.disable(group, health)
            except UndoDeclined:
                # It takes several writes, and the first may have been made.
                await self.target.enable(await self.target.fresh(self.name))
                raise
            if health.serving:
                await self.target.await_drained(self.name)
        if served and (health.healthy or health.serving) and not self.context.began_under_v1:
            await self.context.rely_on(partial(self._come_back_if_alone, health, former))
        if self._on_failure is OnFailure.DISABLE:
            raise UndoDeclined("it is kept disabled, since rollback.destroyLatest is false")

    async def _come_back_if_alone(self, before: Health, former: set[str]) -> None:
        """Draining takes minutes, and what was to carry on may have failed in that time.

        `before` is the new group's health before it drained, and `former` the load balancers of the old groups.
        """
        others = await self.target.health(await self.others())
        # Health alone is not enough: a group that was detached from its load balancers is healthy, and serves nobody.
        pair = set(self.launch.pair or ())
        entrances = [{balancer} for balancer in former.intersection(before.serving_in) - pair]
        if former & pair:
            entrances.append(pair)
        deserted = any(not any(left_in(balancer, others, {}) for balancer in either) for either in entrances)
        if deserted or not any(each.healthy for each in others.values()):
            async with self.target.unless_gone(self.name):
                await self.target.enable(await self.target.fresh(self.name))
                raise UndoDeclined(f"the rest of its cluster has stopped serving, so {self.name} is enabled again")
