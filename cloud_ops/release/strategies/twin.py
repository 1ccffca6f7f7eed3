"""A shift for a group that keeps its name: a temporary twin proves the version, and then the group is given it.

The original stays whole until the twin has passed the watch with all the traffic, so that going back is one change of
weights. It is then replaced in place while it has no traffic, and takes the traffic back.
"""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.capacity import share
from cloud_ops.release.changes import Launch
from cloud_ops.release.group_target import GroupTarget, with_capacity
from cloud_ops.release.marks import TWIN_OF
from cloud_ops.release.model import Release, ReleaseResult
from cloud_ops.release.new_group import launch_goal
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.shift_steps import expect_steps, take_steps
from cloud_ops.release.size_hold import SizeHold
from cloud_ops.release.stand_in import grow_to_carry
from cloud_ops.release.strategies.in_place import InPlace
from cloud_ops.release.temporary import Twinned
from cloud_ops.release.traffic import TrafficShift, needing_the_rules
from cloud_ops.release.twin_plan import plan_twin
from cloud_ops.release.twin_removal import TwinRemoval
from cloud_ops.release.twin_watch import TwinWatcher
from cloud_ops.release.watch_and_shift import Watch
from providers.outcomes import OperationFailed
from providers.routes import planned_target_group
from providers.server_groups import CHANGED_MEANWHILE, Capacity, HealthGoal, ServerGroup


class Twin(Rollout[GroupTarget[Any]]):
    def __init__(self, in_place: InPlace, release: Release, launch: Launch, note: Twinned) -> None:
        super().__init__(with_capacity(in_place.target), release, note.group)
        self.twin = self.newcomer = note.twin
        self.watcher = TwinWatcher(self.target, self.twin)
        self._in_place, self._launch, self._note = in_place, launch, note
        self._hold = SizeHold(self.target, self.name)
        self._removal = TwinRemoval(self.target, note, settled=True)
        # As it was last read before its update.
        self._original: ServerGroup = in_place.source
        # The units that all the traffic needs, and the twin's size as it was last set or read.
        self._whole = in_place.capacity.desired
        self._size: Capacity | None = None

    @classmethod
    async def prepare(cls, target: GroupTarget[Any], release: Release, in_place: type[InPlace]) -> Self:
        state, group = release.state, release.state.group
        note, routing = await plan_twin(target, release)
        unwatched = replace(release, watch=None, strategy=target.in_place)
        update = in_place(target, unwatched, group, await target.update(group, unwatched))
        await update.check()
        launch = await target.clone(state.service, group, release)
        launch.become_twin(note.twin)
        launch.marks = {TWIN_OF: group.name}
        launch.check()
        if launch.own_alarms:
            # The platform ships a fix though they are firing, and so does this unless the request has its own watch.
            watch = release.watch or Watch(allow_firing=True)
            release = replace(release, watch=watch.model_copy(update={"alarms": [*watch.alarms, *launch.own_alarms]}))
        rollout = cls(update, release, launch, note)
        # A copy has no ARN until it is made, and a watch that cannot see the twin must be refused before that.
        await rollout._prepare_watch(
            {live: routing.find(name) or planned_target_group(live, name) for live, name in note.sides.items()}
        )
        for shift in rollout.watcher.shifts:
            shift.refuse_if_too_sticky()
        return rollout

    async def roll_out(self) -> ReleaseResult:
        await self._attach()
        await take_steps(self.options.shift, self.watcher, self._ready_for)
        for shift in self.watcher.shifts:
            await shift.confirm()
        goal = self._twin_goal(self._whole)
        await self.watcher.conclude(goal)
        await self.watcher.stand_during(self._update_original, goal, f"while {self.name} is updated")
        await self.watcher.hold(goal, 0, f"before {self.name} takes the traffic back")
        await self._hand_back()
        await self.watcher.look_after_hand_back(goal)
        size = self._in_place.capacity
        unpin = CleanupTask(
            self.target.change(self.name, f"has a raised min, which should be {size.min}"), self._hold.lift
        )
        self._removal.planned = [route for shift in self.watcher.shifts for route in shift.current]
        return ReleaseResult(self.name, size, self.watcher.report, [unpin], self._removal.tasks())

    async def confirm(self, *, waited: bool) -> None:
        await self._in_place.confirm(waited=waited)

    async def _prepare_watch(self, sides: dict[str, str]) -> None:
        """`sides` has the ARN of the twin's target group for each of the original's."""
        shifts = [
            TrafficShift(
                self.target, live, side, [each for each in self._note.routes if each.sends_to(live)], [self._original]
            )
            for live, side in sides.items()
        ]
        self.watcher = await TwinWatcher.prepare(
            self.target, self.twin, self.release.watch, list(sides.values()), shifts
        )
        await self.watcher.cover(self._original)
        if self.options.shift.compare_errors:
            await self.watcher.compare_errors()

    def _temporary(self) -> AbstractContextManager[None]:
        return self.context.undone_by(f"remove {self.twin} and all that belongs to it", self._remove)

    async def _remove(self) -> None:
        await self.context.finish(self._removal.tasks())

    async def _attach(self) -> None:
        target, note = self.target, self._note
        await target.journal.note(note)
        with self._temporary():
            if note.copied:
                await self._prepare_watch(
                    {live: await target.weights.copy(live, name) for live, name in note.sides.items()}
                )
            expect_steps(self.options.shift, self.watcher)
            await self.watcher.begin()
            for shift in self.watcher.shifts:
                self._launch.join(shift.destination, instead_of=shift.source)
                shift.before_going_back = self._grow_original
                await shift.attach()

    async def _ready_for(self, percentage: int) -> HealthGoal:
        """Grows the twin to its share of what the load needs by now."""
        target = self.target
        self._original = await self._hold.renew()
        await self._follow_the_load(self._original)
        found = self._size
        desired = max(share(self._whole, percentage), found.desired if found else 1)
        # Its scaling policies may add to it, but not shrink it before it has its share.
        size = self._size = Capacity(min=desired, desired=desired, max=max(self._original.capacity.max, desired))
        # Fixed before the write, so that the first launch failure counts.
        goal = self._twin_goal(desired)
        async with needing_the_rules(self.watcher.shifts):
            with self._temporary():
                if found is None:
                    self.context.progress(f"Creating {self.twin}, a temporary twin of {self.name}, in {target.at}")
                    await self._launch.create(self.twin, size)
                    await target.await_healthy(self.twin, goal)
                    await self._launch.carry_over_scaling(self.twin)
                elif found != size:
                    await self._launch.grow(self.twin, found, size)
        return goal

    def _twin_goal(self, desired: int) -> HealthGoal:
        size = Capacity(min=desired, desired=desired, max=desired)
        goal = launch_goal(self.target, self.release.health, self._launch, size)
        return goal.model_copy(update={"launches_from": self._launch.launches_from})

    async def _update_original(self) -> None:
        """The shift may have taken hours, so the update is drawn up again from the group as it is now."""
        target, checked = self.target, self._in_place
        self.newcomer = self.name
        self.context.progress(f"{self.twin} has passed, and carries the traffic while {self.name} is updated")
        if not self.context.planning:
            group = await self._hold.renew()
            if group.launches_from != checked.source.launches_from:
                message = (
                    f"Something else has changed what {self.name} in {target.at} runs. See who else deploys there."
                )
                raise OperationFailed(CHANGED_MEANWHILE, message)
            # The update would keep whatever the group is in now, and the traffic goes back to what it was in.
            if set(group.balancers) != set(checked.source.balancers):
                message = f"Something else has changed which target groups {self.name} in {target.at} is in."
                raise OperationFailed(CHANGED_MEANWHILE, message)
            self._in_place = type(checked)(target, checked.release, group, await target.update(group, checked.release))
            await self._in_place.check()
        await self._in_place.roll_out()
        await self._require_what_was_watched()

    async def _require_what_was_watched(self) -> None:
        """Each of the two resolves a tag for itself, and the tag may have moved in between."""
        if self.context.planning or all(each.container is None or "@" in each.id for each in self.release.new_images):
            return
        found = await self.target.versions([await self.target.fresh(each) for each in (self.twin, self.name)])
        for watched, own in found[self.twin].current.beside(found[self.name].current):
            if not (watched.sidecar or watched.same_as(own)):
                message = f"{own.name} has moved since {self.twin} was watched. Deploy it again, best by its digest."
                raise OperationFailed(CHANGED_MEANWHILE, message, "image")

    async def _hand_back(self) -> None:
        await self._grow_original(updated=True)
        group = await self._hold.renew()
        self._in_place.capacity = self.target.journal.resting(group)
        goal = self._in_place.as_asked(self._in_place.all_of(group.capacity))
        for shift in self.watcher.shifts:
            await shift.hand_back(self.name, goal)
        seconds = max(shift.settling_seconds for shift in self.watcher.shifts)
        await self.context.sleep(seconds, f"Let the traffic to {self.twin} stop")
        await self.target.await_healthy(self.name, goal.at_any_size(), self.context.timing.patience_seconds)

    async def _grow_original(self, *, updated: bool = False) -> None:
        """To what all the traffic needs by now. Until it is updated, what it gains must be of the former version."""
        if self.context.planning or (group := await self.target.look_up(self.name)) is None:
            return
        await self._follow_the_load(group)
        former = None if updated else self.release.state.version_of(group)
        with self._hold.registered():
            await grow_to_carry(self.target, group, min(self._whole, group.capacity.max), former)

    async def _follow_the_load(self, original: ServerGroup) -> None:
        """Adds to what all the traffic needs whatever scaling has added to either side."""
        self._whole = max(self._whole, self.target.journal.resting(original).desired)
        if self._size and not self.context.planning:
            await self.context.let_reads_catch_up()
            if twin := await self.target.look_up(self.twin):
                self._whole += max(0, twin.capacity.desired - self._size.desired)
                self._size = twin.capacity
