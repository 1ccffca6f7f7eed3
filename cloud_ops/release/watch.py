"""One region's watch over a release, from before its first write until its commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.guarded import guarded
from cloud_ops.core.holds import Position
from cloud_ops.core.naming import cluster_of
from cloud_ops.core.saga import Action
from cloud_ops.release.capabilities import Monitoring
from cloud_ops.release.error_comparison import WatchTripped, comparison_of, require_readable, warn_unless_compared
from cloud_ops.release.target import Target
from cloud_ops.release.traffic import TrafficShift
from cloud_ops.release.watch_and_shift import Check, Watch, WatchReport
from providers.durations import format_duration
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.routes import metric_dimensions
from providers.server_groups import HealthGoal
from providers.watching import WATCH_FAILED, Comparison, Phase, Reading, Sources, Threshold

MINUTE = timedelta(minutes=1)
# Alarms are read at every poll. The rest moves slowly and costs more calls.
POLLS_PER_FULL_LOOK = 5


@dataclass
class Watcher:
    """Call `begin` before the first write, `hold` between moves, and `conclude` before the commit.

    With no `watch` and no shift, each of them does nothing but let its time pass.
    """

    target: Target[Any]
    name: str
    watch: Watch | None = None
    # One for each target group whose traffic moves.
    shifts: Sequence[TrafficShift] = ()
    sources: Sources = field(default_factory=Sources)
    compares_errors: bool = field(default=False, init=False)
    report: WatchReport | None = field(default=None, init=False)
    # Set once people can hold the release. See `holding`.
    position: Position | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.context = self.target.context
        self._began = self.context.now()
        self._already_firing: list[str] = []
        self._values_from: datetime | None = None
        self._comparison: Comparison | None = None
        self._has_had_all_traffic = False
        self._step, self._steps = 1, 1

    @classmethod
    async def prepare(
        cls,
        target: Target[Any],
        name: str,
        watch: Watch | None,
        balancers: list[str],
        shifts: Sequence[TrafficShift] = (),
    ) -> Self:
        """Refuses what cannot be watched, and writes nothing."""
        if watch is None:
            return cls(target, name, None, shifts)
        balanced = await _balancers_of(target, balancers, shifts) if watch.checks or watch.min_requests else {}
        variables = {"group": name, "cluster": cluster_of(name), **target.at.model_dump()}
        if balanced:
            dimensions = metric_dimensions(*next(iter(balanced.items())))
            variables |= {"targetGroup": dimensions["TargetGroup"], "loadBalancer": dimensions["LoadBalancer"]}
        elif watch.min_requests:
            message = f"{name} in {target.at} is behind no application load balancer, so no requests can be counted."
            raise OperationFailed(INVALID_INPUT, message, "watch.minRequests")
        sources = Sources(
            alarms=list(dict.fromkeys(watch.alarms)),
            thresholds=[_threshold(check) for check in watch.checks],
            variables=variables,
            min_requests=watch.min_requests,
            target_groups=balanced,
        )
        watcher = cls(target, name, watch, shifts, sources)
        if sources.alarms or sources.thresholds:
            watcher._refuse_if_all_fire(await target.monitoring(name).check(sources))
        return watcher

    async def compare_errors(self) -> None:
        """Has the shifts' two sides compared once traffic moves. Like `prepare`, it may refuse, and writes nothing."""
        if self.shifts and not began_before_v3():
            await require_readable(self.context, self._monitoring, self.shifts)
            self.compares_errors = True

    async def begin(self) -> None:
        """Notes which alarms are firing already. Earlier regions may have taken hours, so it reads them again."""
        if self.sources.alarms:
            self._already_firing = await self._monitoring.check(Sources(alarms=self.sources.alarms))
        self._refuse_if_all_fire(self._already_firing)
        self._began, at = self.context.now(), self.target.at
        for alarm in self._already_firing:
            message = f"The alarm {alarm} in {at} is firing already, so it is left out until it has recovered."
            self.context.warn("ALARM_ALREADY_FIRING", message, "watch.alarms")

    async def hold(self, goal: HealthGoal, seconds: float, title: str, why: str = "") -> None:
        """Watches for so long, or with 0 takes one look. With nothing to watch it sleeps, for the reason `why`."""
        if self.watch or self.shifts:
            await self._watch(goal, seconds, title)
        else:
            await self.context.sleep(seconds, why)

    async def hold_step(self, goal: HealthGoal, seconds: float, percentages: list[int], percentage: int) -> None:
        """Watches one step of a shift. The last one is the watch with all the traffic."""
        self._step, self._steps = percentages.index(percentage) + 1, len(percentages)
        if percentage == 100:
            self._has_had_all_traffic = True
            seconds = max(seconds, self.watch.duration if self.watch else 0, 1 if self.compares_errors else 0)
        # The new group is alone in its target group, so all of this minute's requests there were its own.
        minute = self.context.now().replace(second=0, microsecond=0)
        await self._watch(goal, seconds, f"at {percentage}% of the traffic", minute if seconds and percentage else None)

    async def stand(self, goal: HealthGoal, seconds: float, title: str) -> None:
        """Watches a release that stays where it is. It can fail, but has nothing more to prove."""
        # `seconds` is only the longest that it may be held, so it is not announced.
        await self._watch(goal, seconds, title, quietly=True)

    async def stand_during(self, work: Action, goal: HealthGoal, title: str) -> None:
        """Like `stand`, for as long as the work takes. A trip ends the work."""
        if self.context.planning:
            await work()
        else:
            await guarded(work, partial(self._watch, goal, self.context.wait_seconds, title, quietly=True))

    async def hold_with_all_traffic(self, goal: HealthGoal) -> None:
        """Watches for the watch's duration, unless that has been done."""
        if self.watch and not self._has_had_all_traffic:
            self._has_had_all_traffic = True
            # Requests are counted by the minute, and this one may hold some that the old groups served.
            next_minute = self.context.now().replace(second=0, microsecond=0) + MINUTE
            await self._watch(goal, self.watch.duration, "with all its traffic", next_minute)

    async def conclude(self, goal: HealthGoal) -> None:
        """Watches for the duration if that is still to do, or takes a last look. Then it fills `report`."""
        if self._has_had_all_traffic:
            await self._watch(goal, 0, "before the commit")
        await self.hold_with_all_traffic(goal)
        if (self.watch or self._comparison) and not self.context.planning:
            self.report = await self._report(passed=True)
            if self._comparison:
                warn_unless_compared(self.context, f"{self.name} in {self.target.at}", self.report.errors)

    async def _report(self, *, passed: bool) -> WatchReport:
        """After a trip, going back waits for this, so the checks are not read again."""
        start, named = self._values_from or self._began, dict.fromkeys(self.watch.alarms if self.watch else ())
        return WatchReport(
            region=self.target.at.region,
            server_group_name=self.name,
            alarms=[alarm for alarm in named if alarm not in self._already_firing],
            already_firing=self._already_firing,
            checks=await self._monitoring.values(self.sources, start) if passed and self.sources.thresholds else [],
            errors=await self._monitoring.errors(self._comparison) if self._comparison else [],
            passed=passed,
        )

    def _refuse_if_all_fire(self, firing: list[str]) -> None:
        if (
            self.watch
            and firing
            and firing == self.sources.alarms
            and not (self.watch.allow_firing or began_before_v3())
        ):
            message = (
                f"Every alarm of the watch is firing already in {self.target.at} ({', '.join(firing)}), so none could "
                "catch a bad release. Wait until one has recovered or, if this is the fix, add --allow-firing."
            )
            raise OperationFailed("ALARM_ALREADY_FIRING", message, "watch.alarms")

    @property
    def _monitoring(self) -> Monitoring:
        return self.target.monitoring(self.name)

    async def _watch(
        self,
        goal: HealthGoal,
        seconds: float,
        title: str,
        evidence_from: datetime | None = None,
        *,
        quietly: bool = False,
    ) -> None:
        if self.context.planning:
            if seconds:
                self.context.plan_wait(f"Watch {self.name} {title} for {format_duration(seconds)}")
            return
        now = self.context.now()
        if seconds:
            # A side with no traffic would fall below any minimum.
            self._values_from = self._values_from or (
                None if self.position and self.position.idle_target_groups else now
            )
        if seconds and not quietly:
            self.context.progress(f"Watching {self.name} {title} for {format_duration(seconds)}")
        moved = any(route.sends_to(shift.destination) for shift in self.shifts for route in shift.current)
        if self.compares_errors and moved and not self._comparison:
            self._comparison = comparison_of(self.context, self.shifts, now)
        if self._comparison and not any(route.sends_to(each.source) for each in self.shifts for route in each.current):
            self._comparison.old_idle_from = self._comparison.old_idle_from or now
        phase = Phase(
            title=title,
            step=self._step,
            steps=self._steps,
            start=now,
            end=now + timedelta(seconds=seconds),
            full_look_seconds=POLLS_PER_FULL_LOOK * self.context.timing.poll_seconds,
            alarms_from=self._began,
            already_firing=self._already_firing,
            values_from=self._values_from,
            evidence_from=evidence_from,
            routes=[route for shift in self.shifts for route in shift.current],
            vacated=self.shifts[0].source if self.shifts else None,
        )
        try:
            # A scaling policy that shrinks the group says nothing against the release.
            await self._monitoring.watch(goal.at_any_size(), self.sources, phase, self._comparison)
        except OperationFailed as error:
            if not ((self._comparison or error.evidence) and error.notices[0].code == WATCH_FAILED):
                raise
            tripped = WatchTripped.of(error.notices)
            checks = [Reading.model_validate(each) for each in error.evidence or []]
            tripped.report = (await self._report(passed=False)).model_copy(update={"checks": checks})
            raise tripped from None


async def _balancers_of(target: Target[Any], balancers: list[str], shifts: Sequence[TrafficShift]) -> dict[str, str]:
    """Finds the load balancer of each target group whose requests count. In a shift, only the new side's do."""
    asked = [shift.source for shift in shifts] or [each for each in balancers if each.startswith("arn:")]
    known = (await target.weights.read(asked)).target_groups if asked else {}
    found = {arn: balancer for arn in asked if arn in known and (balancer := known[arn].balancer)}
    # The new side may not belong to the load balancer yet.
    return {shift.destination: found[shift.source] for shift in shifts if shift.source in found} or found


def _threshold(check: Check) -> Threshold:
    metric = check.cloudwatch.model_dump() if check.cloudwatch else {}
    return Threshold(query=check.prometheus, **metric, **check.model_dump(exclude={"prometheus", "cloudwatch"}))
