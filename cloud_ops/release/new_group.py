"""What the strategies that make a new group have in common: the moves that each is a short list of."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.capacity import share
from cloud_ops.release.changes import Launch
from cloud_ops.release.clean_up import CleanUp
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.guard import EVERYTHING, Newcomer, guard_traffic
from cloud_ops.release.marks import VERDICT, GroupVerdict, last_good
from cloud_ops.release.model import HealthRule, Release, ReleaseResult
from cloud_ops.release.rollout import Rollout, health_goal
from cloud_ops.release.successor import guard_balancers, warn_of_other_owners, warn_of_unchecked_balancers
from cloud_ops.release.target_group_pair import join_live_side, pair_mark
from cloud_ops.release.temporary import Held, Pinned, TemporaryChange
from cloud_ops.release.traffic import TrafficShift
from cloud_ops.release.traffic_shares import confirm_weight_kept, gets_no_traffic, warn_if_idle
from cloud_ops.release.watch import Watcher
from cloud_ops.release.withdrawal import Withdrawal
from providers.server_groups import EMPTY, Capacity, Health, HealthGoal, ServerGroup

# Works the new group's size out from its source, if it has one.
SizeRule = Callable[[ServerGroup | None], Capacity]


class NewGroup(Rollout[GroupTarget[Any]]):
    replaces_old_groups: ClassVar[bool] = True
    # Whether the group starts at its full size, unless weights move its traffic.
    starts_whole: ClassVar[bool] = False

    def __init__(
        self, target: GroupTarget[Any], release: Release, launch: Launch, name: str, source: ServerGroup | None
    ) -> None:
        super().__init__(target, release, name)
        self.launch = launch
        self.source = source
        # The cluster as it was before the deploy, oldest first.
        self.existing: list[ServerGroup] = list(release.state.groups)
        self.watcher = Watcher(target, name)
        # With the strategy weighted, unless nothing serves yet.
        self.shift: TrafficShift | None = None
        self.capacity = EMPTY
        self.goal = self._goal_for(EMPTY)
        # What the group is marked with at its commit, beside that it served.
        self.marks: dict[str, str] = {}
        self.withdrawal = Withdrawal(target, release, launch, name)
        # The size that the group has been given so far.
        self.size: Capacity | None = None
        # None when the request alone gives the size.
        self._size_for: SizeRule | None = None
        self._unpinning: list[CleanupTask] = []
        self._doomed: Sequence[ServerGroup] = ()
        self._committing = False
        # Set once it has been seen to serve alone: how often the run had paused before that.
        self._alone_after: int | None = None

    @classmethod
    async def prepare(
        cls,
        target: GroupTarget[Any],
        release: Release,
        launch: Launch,
        name: str,
        source: ServerGroup | None,
        size_for: SizeRule,
        *,
        follows_source: bool,
        checks_weights: bool = True,
    ) -> Self:
        """A plan has no use for the weights as they are, if it has already planned to move them."""
        rollout, context = cls(target, release, launch, name, source), target.context
        if checks_weights and not context.atomic:
            await rollout.choose_target_group()
        # A twin that a stopped run left may have all the traffic, until this run takes it back.
        weighed = checks_weights and not (rollout.shift or target.journal.left_twin)
        idle = weighed and await warn_if_idle(target, launch.balancers)
        rollout.capacity, rollout._size_for = size_for(source), size_for if follows_source else None
        shifts = [rollout.shift] if rollout.shift else []
        rollout.watcher = await Watcher.prepare(target, name, release.watch, launch.balancers, shifts)
        if release.options.shift.compare_errors:
            await rollout.watcher.compare_errors()
        rollout.goal = rollout._goal_for(rollout.capacity)
        if not context.atomic:
            warn_of_unchecked_balancers(context, rollout.goal_for(0), launch.balancers)
        launch.check()
        rollout.check()
        if cls.replaces_old_groups:
            serves = launch.starts_enabled and not idle
            newcomer = Newcomer(rollout.goal.units if serves else 0, bool(launch.balancers))
            removed = {group.name: EVERYTHING for group in rollout.existing}
            replaced = sum(
                target.journal.resting(each).desired for each in release.state.without_strays if not each.disabled
            )
            target.intend_to_remove(release.state.service, replaced - rollout.capacity.desired)
            await guard_traffic(target, removed, release.exempt, newcomer, rollout.existing)
            warn_of_other_owners(target, rollout.existing)
            rollout._guard_balancers(rollout.existing, release.state.health)
            if idle and rollout.entrances and not (context.force or began_before_v3()):
                raise gets_no_traffic(target, name)
        return rollout

    @property
    def entrances(self) -> list[str]:
        """A group that replaces nothing may be meant to wait for its traffic. A shift confirms its own weights."""
        takes_over = self.replaces_old_groups and self.launch.starts_enabled and self.capacity.desired
        return list(self.launch.balancers) if takes_over and not (self.shift or self.launch.pair) else []

    @property
    def first_changes(self) -> list[TemporaryChange]:
        return [pin] if self.starts_whole and not self.shift and (pin := self._pin()) else []

    @property
    def just_confirmed(self) -> bool:
        return self._alone_after == self.context.moment.pauses and not began_before_v3()

    async def choose_target_group(self) -> None:
        await join_live_side(self.target, self.launch, self.existing, self.replaces_old_groups)

    def check(self) -> None:
        """May refuse, before anything is written in any region."""

    @abstractmethod
    async def take_over(self) -> list[CleanupTask]:
        """The strategy itself. It returns the clean-up that follows the commit."""

    async def catch_up(self) -> None:
        """Raises the new group's size if its source has scaled out while earlier regions were deployed."""
        current = await self.target.look_up(self.source.name) if self.source and self._size_for else None
        if current and self.follow_source([current]):
            self.existing = [current if group.name == current.name else group for group in self.existing]

    async def roll_out(self) -> ReleaseResult:
        await self.watcher.begin()
        clean_up = await self.take_over()
        await self.watcher.conclude(self.goal)
        await self._confirm_weights()
        if self.size and not self.context.atomic:
            with self.withdrawal.registered():
                await self.target.mark(self.name, self.target.taking_over() | self.marks)
        self._committing = True
        return ReleaseResult(self.name, self.capacity, self.watcher.report, self._unpinning, clean_up, self._doomed)

    async def hold_sizes(self, old: Sequence[ServerGroup]) -> None:
        """Stops the old groups from scaling in while traffic moves off them."""
        self.withdrawal.reserve()
        await self.target.journal.note(*(Held(group=group.name) for group in old if self.target.can_scale_in(group)))
        for group in old:
            async with self.target.unless_gone(group.name):
                await self.target.hold_size(await self.target.fresh(group.name))

    async def start_share(self, percentage: int) -> None:
        """Brings the new group to part of its size, healthy."""
        desired = share(self.capacity.desired, percentage)
        size = Capacity(min=min(self.capacity.min, desired), max=self.capacity.max, desired=desired)
        await self._bring_to(size, None)

    async def start_healthy_group(self) -> None:
        await self._bring_to_full_size()
        # Only now, so that no policy or schedule moves the size that the health wait counts on.
        with self.withdrawal.registered():
            await self.launch.carry_over_scaling(self.name)

    async def serve_side_by_side(self) -> None:
        delay = self.options.delay_before_disable if self.existing else 0
        await self.watcher.hold(self.goal, delay, "beside the old groups", why="Serve from both groups")
        if delay:
            await self.confirm_still_healthy()

    async def disable_old_groups(self) -> tuple[list[ServerGroup], list[ServerGroup]]:
        """Returns the cluster's other groups, and those of them that were active."""
        await self.serve_side_by_side()
        await self.target.journal.await_quiet(self.existing)
        moment = self.context.moment
        with moment.reusing_reads():
            old = await self.keep_up_with_source()
            health = await self.target.health(old)
        active = [group for group in old if not group.disabled or health[group.name].registered]
        # Someone may have enabled one since the deploy was checked.
        self._guard_balancers(active, health)
        for group in active:
            self.context.progress(f"Disabling {group.name}")
            async with self.target.unless_gone(group.name):
                with self.context.justified_by(self.confirm_still_healthy), moment.reusing_reads():
                    await self.target.disable(group, health[group.name])
        # Ahead of the draining, which takes minutes in which a bad release would have all the traffic.
        await self.watcher.hold_with_all_traffic(self.goal)
        with moment.reusing_reads():
            for group in active:
                async with self.target.unless_gone(group.name):
                    await self.target.await_drained(group.name)
            self._alone_after = moment.pauses
            await self.target.await_serving_alone(self.name, self.goal)
        return old, active

    async def keep_up_with_source(self) -> list[ServerGroup]:
        """Grows the new group for as long as its source has grown. Returns the cluster's other groups."""
        old = await self.withdrawal.others()
        while not self.context.began_under_v1 and self.follow_source(old):
            self.context.progress(f"The source has grown, so {self.name} grows to {self.capacity.desired} first")
            await self._bring_to_full_size()
            old = await self.withdrawal.others()
        return old

    def follow_source(self, current: Sequence[ServerGroup]) -> bool:
        """Raises `capacity` if the source is among these groups and has grown. Returns whether it did."""
        source = self.source
        # A source in another region or account may have a namesake here.
        same = [group for group in current if source and (group.name, group.created) == (source.name, source.created)]
        if not (source and same and self._size_for) or same[0].capacity.desired <= source.capacity.desired:
            return False
        if same[0].disabled:
            # An ECS service that another tool has disabled shows its maximum as its size.
            return False
        capacity = self._size_for(same[0])
        if capacity.desired <= self.capacity.desired:
            return False
        self.capacity = capacity
        return True

    async def confirm_still_healthy(self) -> None:
        """Reads again that the new group serves as the request asked. Once it is recorded, it may scale in."""
        goal = self.goal.at_any_size() if self._committing else self.goal
        await self.target.await_healthy(self.name, goal, self.context.timing.patience_seconds)
        await self._confirm_weights()

    async def confirm(self, *, waited: bool) -> None:
        if self.context.atomic or self.context.began_under_v1:
            return
        pauses = self.context.moment.pauses
        with self.context.moment.reusing_reads():
            as_asked = await self.target.warn_unless_sized(self.name, self.capacity)
        if as_asked and not waited and (pauses == self.context.moment.pauses or began_before_v3()):
            return
        async with self.target.checking_size_again(self.name, self.capacity):
            if self._alone_after is not None:
                await self.target.await_serving_alone(self.name, self.goal.at_any_size())
                await self._confirm_weights()
            else:
                await self.confirm_still_healthy()

    def destroying(self, doomed: Sequence[ServerGroup]) -> list[CleanupTask]:
        self._doomed = doomed
        return CleanUp(self.target, self.confirm_still_healthy).destroying(doomed)

    def spare(self, old: Sequence[ServerGroup], active: Sequence[ServerGroup]) -> list[ServerGroup]:
        """The old groups to empty: all but the one to go back to, and that too if it would go on working."""
        target, warm = self.target, last_good(active) or last_good(old)
        idle = [each for each in old if each is not warm and each.instances and target.can_be_emptied(each)]
        unwanted = [each for each in old if each in idle or target.works_while_disabled(each)]
        return unwanted if self.options.empties_older else []

    def scaling_down(self, old: Sequence[ServerGroup]) -> list[CleanupTask]:
        clean_up = CleanUp(self.target, self.confirm_still_healthy)
        return clean_up.scaling_down(old, self.options.delay_before_scale_down)

    def _guard_balancers(self, old: Sequence[ServerGroup], health: Mapping[str, Health]) -> None:
        guard_balancers(self.context, old, health, [*self.launch.balancers, *(self.launch.pair or ())])

    async def _confirm_weights(self) -> None:
        if self.shift:
            await self.shift.confirm()
        elif self.launch.pair:
            await confirm_weight_kept(self.target, self.launch.pair[0])

    def _pin(self) -> Pinned | None:
        """Scaling policies would shrink a group that does not yet carry all the traffic."""
        size = self.capacity
        needed = self.source and not self.context.atomic and size.min < size.desired
        return Pinned(group=self.name, pinned=size.desired, real=size.min) if needed else None

    async def _bring_to_full_size(self) -> None:
        capacity = self.capacity
        if pin := self._pin():
            self._unpinning = [self.target.defer_restore_min(self.name, capacity.desired, capacity.min, noted=True)]
            capacity = capacity.model_copy(update={"min": capacity.desired})
        await self._bring_to(capacity, pin)

    async def _bring_to(self, capacity: Capacity, pin: Pinned | None) -> None:
        # Fixed before the write, so that the first launch failure counts.
        goal = self._goal_for(capacity)
        self.withdrawal.given = capacity.desired
        with self.withdrawal.registered():
            if pin and self.size != capacity:
                await self.target.journal.note(pin)
            if self.size is None:
                self.context.progress(f"Creating {self.name} in {self.target.at}")
                # An atomic caller finishes the deploy itself, so nothing of ours would ever change the verdict.
                if not self.context.atomic and not self.context.began_under_v1:
                    self.launch.marks = (
                        {VERDICT: GroupVerdict.DEPLOYING} | pair_mark(self.launch) | dict(self.launch.marks)
                    )
                await self.launch.create(self.name, capacity)
            elif self.size != capacity:
                await self.launch.grow(self.name, self.size, capacity)
        self.size = capacity
        self.goal = goal.model_copy(update={"launches_from": self.launch.launches_from})
        if not self.context.atomic:
            with self.context.moment.reusing_reads():
                await self.target.await_healthy(self.name, self.goal)
            self.context.progress(f"{self.name} is healthy")

    def _goal_for(self, capacity: Capacity) -> HealthGoal:
        return launch_goal(self.target, self.release.health, self.launch, capacity)


def launch_goal(target: GroupTarget[Any], rule: HealthRule, launch: Launch, capacity: Capacity) -> HealthGoal:
    """What the request asks of the new group."""
    goal = health_goal(target, rule, capacity.desired, takes_traffic=launch.starts_enabled)
    return goal.model_copy(update={"balancers": launch.balancers, "enabled": launch.starts_enabled})
