"""Puts back what a run that was preempted or terminated had changed for a while, and says so."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.going_back import described
from cloud_ops.release.group_target import with_capacity
from cloud_ops.release.journal import Journal
from cloud_ops.release.model import ReleaseResult, ServiceState
from cloud_ops.release.target import Target
from cloud_ops.release.temporary import (
    BorrowedLimits,
    Detained,
    Held,
    Pinned,
    Protected,
    Shifting,
    Surge,
    TemporaryChange,
    Twinned,
    Unproven,
    size_change,
)
from cloud_ops.release.twin_removal import TwinRemoval
from providers.server_groups import Capacity, ServerGroup, target_group_name

MENDED = "MENDED"


async def with_policy_growth(target: Target[Any], surge: Surge, now: Capacity) -> Surge:
    if surge.since is None or not surge.may_have_grown(now) or target.context.planning:
        return surge
    return surge.model_copy(update={"added": await target.growth_by_policies(surge.group, surge.since)})


def say_mended(target: Target[Any], what: str) -> None:
    # A plan takes no lock, so the run that made the change may still be at work.
    if target.context.planning:
        target.context.warn(MENDED, f"Unless it is still under way, an earlier run in {target.at} left {what}.")
    else:
        target.context.warn(MENDED, f"A run that was stopped in {target.at} left {what}.")


def warn_if_unfinished(target: Target[Any], state: ServiceState) -> None:
    """For a run that leaves a stopped release as it finds it."""
    if (event := state.history.unfinished) and event.version and not state.runs_only(event.before):
        message = (
            f"A {event.kind} of {described(state, event.version)} in {target.at} was stopped part way, and this "
            "does not finish it. Deploy or roll back to settle which version serves."
        )
        target.context.warn("UNFINISHED_RELEASE", message)


class LeftByStoppedRun:
    """The temporary changes that were in the record when this run read it."""

    def __init__(self, target: Target[Any], changes: Sequence[TemporaryChange]) -> None:
        self._target, self._context = target, target.context
        self._changes = list(changes)
        self._groups: dict[str, ServerGroup] = {}
        # The run that made them had stopped by now.
        self._found_at = self._context.now()
        twins = (
            TwinRemoval(with_capacity(target), each, settled=False) for each in changes if isinstance(each, Twinned)
        )
        self.twin = next(twins, None)
        self._rest_of_removal: list[CleanupTask] = []

    def has(self, change: TemporaryChange) -> bool:
        return change in self._changes

    async def still_there(self, groups: Sequence[ServerGroup], all_groups: bool) -> list[TemporaryChange]:
        """Leaves out what someone has since put back, overruled or deleted."""
        self._groups = {group.name: group for group in groups}
        kept: list[TemporaryChange] = []
        for change in self._changes:
            if isinstance(change, Detained | Shifting | Twinned) or not (all_groups or change.group in self._groups):
                kept.append(change)
            elif group := self._groups.get(change.group):
                if isinstance(change, Surge) and size_change(group, [change]):
                    kept.append(await with_policy_growth(self._target, change, group.capacity))
                elif size_change(group, [change]) if isinstance(change, Pinned | Surge) else not group.disabled:
                    kept.append(change)
        self._changes = kept
        for change in kept:
            if not isinstance(change, Pinned | Surge) or change.group not in self._groups:
                continue
            if (size := self._groups[change.group].capacity) != change.without(size):
                say_mended(self._target, f"{change.group} at {size}. Its own size is {change.without(size)}")
        return list(kept)

    async def lift_holds(self) -> list[TemporaryChange]:
        holds: list[Held | Protected] = [each for each in self._changes if isinstance(each, Held | Protected)]
        for change in holds:
            # It only gives back what was taken away, so it passes a freeze, and no failure undoes it.
            with self._context.recovering(True):
                lifting = partial(self._put_back, change)
                await self._context.finish([CleanupTask(self._target.change(change.group, "is still held"), lifting)])
            say_mended(self._target, f"{change.group} unable to scale in, which this run puts right")
            self._changes.remove(change)
        return list(holds)

    async def withdraw_twin(self) -> None:
        """Removes it now, unless its group must first be mended. A rollback waits only for the traffic to move."""
        if (removal := self.twin) is None:
            return
        note, context = removal.note, self._context
        say_mended(self._target, f"{note.twin}, a temporary twin of {note.group}, which this run removes")
        if not await removal.original_can_serve():
            return
        with context.recovering(True):
            if self._target.rolling_back:
                unfinished = self._target.change(note.twin, "may still have traffic")
                await context.finish([CleanupTask(unfinished, removal.give_traffic_back)])
                self._rest_of_removal = context.postpone(removal.tasks())
            else:
                await context.finish(removal.tasks())
                self._changes.remove(note)
                self.twin = None

    async def await_quiet(self, leaving: Sequence[ServerGroup]) -> None:
        behind = {arn for group in leaving for arn in group.target_groups}
        for change in self._changes:
            if isinstance(change, Shifting) and (arns := sorted(behind.intersection(change.target_groups))):
                left = self._found_at + timedelta(seconds=change.settling_seconds) - self._context.now()
                names = " and ".join(map(target_group_name, arns))
                say_mended(self._target, f"traffic draining from {names}, which this run waits out")
                await self._context.sleep(left.total_seconds(), f"Let the traffic to {names} stop")

    def settled_by(self, result: ReleaseResult) -> list[TemporaryChange]:
        """What a release that has finished leaves no doubt about."""
        proven = Unproven(group=result.group)
        return [
            each for each in self._changes if each == proven or (isinstance(each, Shifting) and self._is_over(each))
        ]

    def putting_back(self, journal: Journal, result: ReleaseResult) -> list[CleanupTask]:
        """Sizes and limits wait for the commit. Shrinking a group earlier could take away its only good instances."""
        doomed = {group.name for group in result.doomed}
        return (self._rest_of_removal or (self.twin.tasks() if self.twin else [])) + [
            CleanupTask(
                self._target.change(each.group, "is not yet as it was before a stopped run"),
                partial(self._restore, journal, each),
            )
            for each in self._changes
            if isinstance(each, Pinned | Surge | BorrowedLimits) and each.group not in doomed
        ]

    def _is_over(self, shifting: Shifting) -> bool:
        return self._context.now() >= self._found_at + timedelta(seconds=shifting.settling_seconds)

    async def _put_back(self, change: Held | Protected | BorrowedLimits) -> None:
        async with with_capacity(self._target).unless_gone(change.group):
            await self._target.put_back(await self._target.fresh(change.group), change)

    async def _restore(self, journal: Journal, change: Pinned | Surge | BorrowedLimits) -> None:
        target = with_capacity(self._target)
        # The release may have sized the group itself, and then has dropped the note.
        if change not in journal.changes_on(self._groups[change.group]):
            return
        with self._context.recovering(True):
            if isinstance(change, BorrowedLimits):
                await self._put_back(change)
                say_mended(target, f"{change.group} with our deployment percentages, and it has its own again")
            else:
                async with target.unless_gone(change.group):
                    group = await target.fresh(change.group)
                    if (size := journal.resting(group)) != group.capacity:
                        shrinks = size.desired < group.capacity.desired
                        await target.resize(group, size, target.goal(0) if shrinks else None)
        await journal.forget(change)
        await journal.save()
