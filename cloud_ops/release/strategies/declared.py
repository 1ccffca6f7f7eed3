"""A service that declares how its traffic moves. The platform takes the steps, and the watch runs beside them."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from cloud_ops.core.holds import NOT_CONTINUED
from cloud_ops.release.capabilities import Monitoring
from cloud_ops.release.changes import Update
from cloud_ops.release.group_target import with_capacity
from cloud_ops.release.holding import await_continue, position_of
from cloud_ops.release.model import Release, ReleaseResult
from cloud_ops.release.strategies.in_place import Native
from cloud_ops.release.target import Target
from cloud_ops.release.traffic import TrafficShift
from cloud_ops.release.watch import Watcher
from cloud_ops.release.watch_and_shift import Watch
from providers.outcomes import OperationFailed
from providers.routes import ForwardingRule
from providers.server_groups import HealthGoal, ServerGroup
from providers.stages import Sides, Stage

# The platform's own timeout for a pause is given time to act, since it may be set to continue.
PAUSE_GRACE_SECONDS = 300


class StagedUpdate(Update):
    """Its `apply` follows the platform's deployment to the end, and tells `watcher` of each stage."""

    watcher: "StageWatcher | None" = None
    sides: list[Sides]
    # The production rules and the test rules.
    rules: list[str]
    # The new side's shares of the traffic.
    steps: list[float]
    # Those that the group must be in once `apply` has returned.
    target_groups: list[str]

    @abstractmethod
    async def make_way(self) -> bool:
        """Has the platform take back a deployment that it has not finished. If it did, `sides` may have changed."""

    @abstractmethod
    async def aimed(self, watch: Watch) -> Watch:
        """The watch as it sees the new sides. One that cannot see them is refused."""

    @abstractmethod
    async def has_moved_on(self, stage: Stage) -> bool: ...

    @abstractmethod
    def monitoring(self, until_past: Stage | None) -> Monitoring:
        """It judges the new instances alone, and each phase lasts until the deployment has moved on from the stage."""


@dataclass
class PlatformShift(TrafficShift):
    """One whose weights are only ever read."""

    @property
    def current(self) -> list[ForwardingRule]:
        return self.routes


class StageWatcher(Watcher):
    update: StagedUpdate

    def __post_init__(self) -> None:
        super().__post_init__()
        self._following = False
        self._until_past: Stage | None = None
        self._all_traffic_since: datetime | None = None

    async def follow(self, stage: Stage, goal: HealthGoal, seconds: float, share: float) -> None:
        """Watches until the deployment moves on, which it should after so many seconds."""
        self._values_from = self._values_from or self.context.now()
        self._see(stage, share)
        await self._watch(goal, seconds, _title(share))

    async def ask(self, stage: Stage, goal: HealthGoal, seconds: float, share: float) -> bool:
        """Watches a paused deployment. Returns true if a person lets it go on, and false if it has moved by itself."""
        self._see(stage, share)
        position_of(self).idle_target_groups = [] if share else [each.new for each in self.update.sides]
        try:
            await await_continue(self, goal, seconds, _title(share))
        except OperationFailed as failure:
            if failure.notices[0].code == NOT_CONTINUED:
                await self.stand(goal, PAUSE_GRACE_SECONDS, _title(share))
            if failure.notices[0].code != NOT_CONTINUED or self._until_past:
                raise
        if paused := self._until_past is not None:
            await self.stand(goal, 0, _title(share))
        position_of(self).idle_target_groups = []
        return paused

    async def stand(self, goal: HealthGoal, seconds: float, title: str) -> None:
        stage = self._until_past
        if stage and seconds:
            await super().stand(goal, seconds, title)
            if await self.update.has_moved_on(stage):
                position_of(self).waits_until = self._until_past = None
        elif stage:
            self._until_past = None
            await super().stand(goal, 0, title)
            self._until_past = stage

    def finished(self, stage: Stage) -> None:
        self._see(stage, 100)
        self._following = False

    async def hold_with_all_traffic(self, goal: HealthGoal) -> None:
        """The time for which the platform kept the old side counts."""
        now = self.context.now()
        since, self._has_had_all_traffic = self._all_traffic_since or now, True
        settling = self._settling_seconds
        late = self.context.timing.metric_delay_seconds if self.compares_errors else 0
        watched = (now - since).total_seconds()
        if self.watch or watched < settling + late:
            self._values_from = self._values_from or now
            left = max(settling, self.watch.duration if self.watch else 0) - watched
            await self._watch(goal, max(0, round(left)), _title(100), since.replace(second=0, microsecond=0))
        else:
            await self._watch(goal, 0, "before the commit")

    def _see(self, stage: Stage, share: float) -> None:
        self._following, self._until_past = True, stage
        steps = self.update.steps
        self._step, self._steps = max(1, sum(each <= share + 1 for each in steps)), len(steps)
        if share == 100 and not self._all_traffic_since:
            self._all_traffic_since = self.context.now()
            self.sources.all_traffic_from = self.context.now() + timedelta(seconds=self._settling_seconds)
        for route in [route for shift in self.shifts for route in shift.routes]:
            route.weights = stage.weights[route.rule]

    @property
    def _settling_seconds(self) -> float:
        return max((each.settling_seconds for each in self.shifts), default=0)

    @property
    def _monitoring(self) -> Monitoring:
        return self.update.monitoring(self._until_past) if self._following else super()._monitoring


def _title(share: float) -> str:
    return f"at {share:g}% of the traffic"


class Declared(Native):
    update: StagedUpdate

    @classmethod
    async def prepare(cls, target: Target[Any], release: Release, group: ServerGroup, update: Update) -> Self:
        rollout = cls(target, release, group, update)
        await rollout._prepare_watch()
        return rollout

    async def _prepare_watch(self) -> None:
        target, update = self.target, self.update
        if target.rolling_back:
            return
        routing = await target.weights.read([arn for each in update.sides for arn in (each.old, each.new)])
        shifts = [
            PlatformShift(with_capacity(target), each.old, each.new, routes, [])
            for each in update.sides
            if (
                routes := [
                    route.model_copy() for route in routing.naming(each.old, each.new) if route.rule in update.rules
                ]
            )
        ]
        watch = await update.aimed(self.release.watch) if self.release.watch else None
        watcher = await StageWatcher.prepare(target, self.name, watch, [], shifts)
        for each in watcher.sources.thresholds:
            # A minimum that is meant for a whole target group says nothing of one that has a share.
            each.min_needs_all_traffic = any(value.startswith("targetgroup/") for value in each.dimensions.values())
        if self.options.shift.compare_errors and shifts:
            await watcher.compare_errors()
        elif self.options.shift.compare_errors:
            message = f"{self.name} in {target.at} is behind no application load balancer, so no errors are compared."
            self.context.warn("ERRORS_NOT_COMPARED", message)
        watcher.update, update.watcher, self.watcher = update, watcher, watcher

    @property
    def entrances(self) -> list[str]:
        return self.source.balancers if self.source.capacity.desired else []

    async def roll_out(self) -> ReleaseResult:
        self.healthy_before = self.source.units((await self.target.health([self.source]))[self.name].healthy)
        with self.context.undone_by(f"put the former version of {self.name} back", self._undo):
            if await self.update.make_way():
                await self._prepare_watch()
            await self.watcher.begin()
            await self.update.apply()
            group = await self.target.fresh(self.name)
            # It is in its other target groups now.
            self.source = self.source.model_copy(update={"target_groups": self.update.target_groups})
            goal = await self.replace_instances(group)
            await self.target.await_healthy(self.name, goal)
            await self.watcher.conclude(goal)
        return ReleaseResult(self.name, self.capacity, self.watcher.report)
