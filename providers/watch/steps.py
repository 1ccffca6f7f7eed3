"""The steps of a watch. However long a phase lasts, it is one activity, which reports through its heartbeat."""

from abc import abstractmethod
from contextlib import nullcontext
from datetime import datetime, timedelta
from typing import ClassVar

from providers.aws.elb.weights import AwaitWeights
from providers.aws.group_wait import GroupWait
from providers.durations import format_duration
from providers.outcomes import INVALID_INPUT, Notice, OperationFailed, invalid
from providers.prometheus.client import FAILURE_CODES, PrometheusError
from providers.routes import percentages
from providers.server_groups import HealthGoal
from providers.steps import Pending, ReadStep, WaitStep
from providers.watch.alarms import FIRING, describe_alarms, judge_alarms
from providers.watch.errors import judge_errors, read_minutes, summary_of
from providers.watch.findings import Tripped, WatchFindings
from providers.watch.requests import count_requests
from providers.watch.system import MonitoringStep, Monitors
from providers.watch.thresholds import LATENESS, judge_threshold, read_values, reading_of, try_to_read
from providers.watching import (
    WATCH_FAILED,
    ComparedErrors,
    Comparison,
    Phase,
    Reading,
    Sources,
    WatchMemory,
    WatchProgress,
    thinned,
)


class CheckWatchSources(ReadStep[list[str]], MonitoringStep):
    """Refuses a missing alarm and a query that does not run. It returns the alarms that are firing."""

    sources: Sources

    def run(self, monitors: Monitors) -> list[str]:
        alarms = describe_alarms(monitors.aws, self.sources.alarms)
        problems = [
            invalid("watch.alarms", f"There is no alarm {name!r} in {self.at}.")
            for name in self.sources.alarms
            if name not in alarms
        ]
        if alarms:
            # A role that may not read the history should find that out now, and not halfway through the release.
            monitors.aws.cloudwatch.describe_alarm_history(AlarmName=next(iter(alarms)), MaxRecords=1)
        for index, threshold in enumerate(self.sources.thresholds):
            try:
                read_values(monitors, threshold, self.sources.variables, monitors.now - timedelta(minutes=1))
            except (PrometheusError, OperationFailed) as error:
                if _code(error) != INVALID_INPUT:
                    raise
                problems.append(invalid(f"watch.checks.{index}", f"The check {threshold.name} cannot run. {error}"))
        if problems:
            raise OperationFailed.of(problems)
        return [name for name in self.sources.alarms if alarms[name]["StateValue"] == FIRING]


class ReadWatchedValues(ReadStep[list[Reading]], MonitoringStep):
    """Reads the checks' points for the output. The verdict is in, so a source that fails now only leaves a gap."""

    sources: Sources
    start: datetime

    def run(self, monitors: Monitors) -> list[Reading]:
        return [
            reading_of(threshold, try_to_read(monitors, threshold, self.sources.variables, self.start, WatchFindings()))
            for threshold in self.sources.thresholds
        ]


class ReadComparedErrors(ReadStep[list[ComparedErrors]], MonitoringStep):
    """Unless it is `strict`, a failure only leaves the list empty: going back must not wait for a report."""

    comparison: Comparison
    strict: bool = False

    def run(self, monitors: Monitors) -> list[ComparedErrors]:
        comparison, read = self.comparison, []
        with nullcontext() if self.strict else WatchFindings().reading("the errors"):
            read = read_minutes(monitors.aws, comparison, monitors.now)
        return [summary_of(*each, comparison, monitors.now) for each in zip(comparison.pairs, read, strict=False)]


class WatchRelease(WaitStep, MonitoringStep):
    """Waits out one phase, and fails as soon as the release does. A provider's subclass reads the group's health."""

    timeout_code: ClassVar[str] = WATCH_FAILED

    group: str
    goal: HealthGoal
    sources: Sources
    phase: Phase
    comparison: Comparison | None = None

    def summary(self) -> str:
        seconds = (self.phase.end - self.phase.start).total_seconds()
        length = f" for {format_duration(seconds)}" if seconds else ""
        return f"Watch {self.group} in {self.at} {self.phase.title}{length}"

    @abstractmethod
    def health_wait(self, goal: HealthGoal) -> GroupWait: ...

    def check(self, monitors: Monitors) -> Pending | None:
        memory = monitors.memory.watch = monitors.memory.watch or WatchMemory()
        phase, found = self.phase, WatchFindings()
        full = self._needs_full_look(memory, monitors.now)
        try:
            with found.reading("the alarms"):
                judge_alarms(monitors.aws, self.sources, phase, monitors.now, memory.history_read, found)
            urgent = self._look_fully(monitors, memory, found) if full else self._recall(memory, found)
        except Tripped as reason:
            failure = OperationFailed.of([self._failure(str(reason))])
            failure.evidence = [each.model_dump() for each in self._checks_so_far(memory, found)]
            raise failure from None
        memory.progress = WatchProgress(
            region=self.at.region,
            server_group_name=self.group,
            title=phase.title,
            step=phase.step,
            steps=phase.steps,
            until=phase.end,
            read_at=monitors.now,
            weights=percentages(phase.routes[0].weights) if phase.routes else {},
            readings=found.readings,
            errors=found.errors or (memory.progress.errors if memory.progress else []),
        )
        return urgent or self._pending(monitors.now, found)

    def _needs_full_look(self, memory: WatchMemory, now: datetime) -> bool:
        if memory.looked_at is None or (now - memory.looked_at).total_seconds() >= self.phase.full_look_seconds:
            return True
        # A pass, and a failure for want of evidence, each rest on a full look of their own.
        overdue = self.deadline is not None and now >= self.deadline
        return now >= self.phase.end and (memory.looked_at < self.phase.end or not memory.awaited or overdue)

    def _recall(self, memory: WatchMemory, found: WatchFindings) -> Pending | None:
        found.readings += [each for each in memory.progress.readings if each.kind != "alarm"] if memory.progress else []
        found.awaited += memory.awaited
        return None

    def _look_fully(self, monitors: Monitors, memory: WatchMemory, found: WatchFindings) -> Pending | None:
        """Returns what cannot wait to mend: weights that someone has changed, or a group that is mostly down."""
        phase, awaited_of_alarms = self.phase, len(found.awaited)
        urgent = self._judge_health(monitors, found)
        if phase.routes:
            urgent = AwaitWeights(at=self.at, routes=phase.routes, vacated=phase.vacated).check(monitors.aws) or urgent
        for threshold in self.sources.thresholds if phase.values_from else []:
            start = phase.values_from or phase.start
            if memory.looked_at:
                start = max(start, memory.looked_at - 2 * LATENESS - timedelta(seconds=3 * threshold.period))
            judge_threshold(monitors, threshold, self.sources, phase, start, found)
        self._keep_earlier_points(memory, found)
        if self.sources.min_requests and phase.evidence_from:
            with found.reading("the count of requests"):
                count_requests(monitors, self.sources, phase.evidence_from, found)
        if self.comparison:
            with found.reading("the load balancer's counts of errors"):
                read = read_minutes(monitors.aws, self.comparison, monitors.now)
                judge_errors(read, self.comparison, phase, monitors.now, found)
        memory.looked_at = None if urgent or found.troubles else monitors.now
        memory.awaited = found.awaited[awaited_of_alarms:]
        return urgent

    def _judge_health(self, monitors: Monitors, found: WatchFindings) -> Pending | None:
        lacking = self.health_wait(self.goal).check(monitors.aws)
        found.readings.append(Reading(name="health", kind="health", state=lacking.detail if lacking else "healthy"))
        if lacking is None:
            return None
        if lacking.give_up and not lacking.may_mend and lacking.give_up.code not in ("UNHEALTHY", "LAUNCH_FAILED"):
            return lacking
        found.troubles.append(reason := f"it has {lacking.detail}")
        half = self.goal.model_copy(update={"units": (self.goal.units + 1) // 2})
        mostly_down = self.health_wait(half).check(monitors.aws)
        return Pending(detail=lacking.detail, give_up=self._failure(reason)) if mostly_down else None

    def _keep_earlier_points(self, memory: WatchMemory, found: WatchFindings) -> None:
        earlier = {(each.kind, each.name): each.points for each in memory.progress.readings} if memory.progress else {}
        for reading in found.readings:
            older = [each for each in earlier.get((reading.kind, reading.name), []) if [each] < reading.points[:1]]
            reading.points = thinned(older + reading.points)

    def _checks_so_far(self, memory: WatchMemory, found: WatchFindings) -> list[Reading]:
        self._keep_earlier_points(memory, found)
        readings = [*(memory.progress.readings if memory.progress else []), *found.readings]
        return [*{each.name: each for each in readings if each.kind == "check"}.values()]

    def _pending(self, now: datetime, found: WatchFindings) -> Pending | None:
        if troubles := " and ".join(found.troubles):
            return Pending(detail=troubles, give_up=self._failure(troubles), may_mend=True)
        if now < self.phase.end:
            return Pending(detail=f"until {self.phase.end:%X} UTC")
        if found.awaited and self.deadline and now >= self.deadline:
            reason = f"silence is not a pass, and stageTimeoutMs ran out waiting for {' and '.join(found.awaited)}"
            raise OperationFailed.of([self._failure(reason)])
        return Pending(detail=f"waiting for {' and '.join(found.awaited)}") if found.awaited else None

    def _failure(self, reason: str) -> Notice:
        message = f"{self.group} in {self.at} failed its watch {self.phase.title}: {reason}."
        return Notice(code=WATCH_FAILED, message=message, field="watch")


def _code(error: PrometheusError | OperationFailed) -> str | None:
    return FAILURE_CODES.get(error.status or 0) if isinstance(error, PrometheusError) else error.notices[0].code
