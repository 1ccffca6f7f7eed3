"""Runs one scenario again and again, each time with an outside change, with two, or with one during a fault."""

import random
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, repeat
from types import SimpleNamespace
from typing import NamedTuple

from cloud_ops.core.runtime import Interrupted
from providers.local.clock import VirtualClock
from providers.steps import WriteStep
from tests.support.delivery import ALARM, listeners_as_written
from tests.support.inline import Inline, InlineRuntime
from tests.sweep.interference.judges import JUDGES, JUDGES_OF_TWO_CHANGES
from tests.sweep.interference.observation import Observation, observe
from tests.sweep.interference.outside_changes import (
    APPLY,
    CHANGES,
    DEREGISTER,
    OF_ALARMS,
    OF_SCHEDULES,
    REWEIGH,
    SECOND_CHANGES,
    UNROUTING,
    make_change,
)
from tests.sweep.sampling import sample

WAIT = "a wait"
OUTAGE_SECONDS = 120


class Trial(NamedTuple):
    change: str
    group: str
    # Moments are counted from 1: each AWS call is one, and so is the end of each wait. 0 is before the run.
    moment: int
    # A later change in the same run.
    then: "Trial | None" = None
    # An action that gets only 5xx for a while from that moment on. The change then comes during its retries.
    outage: str | None = None


@dataclass
class Moment:
    # An IAM action, or WAIT.
    what: str
    write: bool
    # The cloud just before a call, and just after it. An outside change at this moment comes later than both.
    before: Observation
    after: Observation


@dataclass
class Run:
    trial: Trial | None
    start: Observation
    moments: list = field(default_factory=list)
    result: object = None
    # Whether the outside change was made.
    changed: bool = False
    # The moment of each change.
    changed_at: list = field(default_factory=list)
    # Once everything that was under way has finished.
    settled: Observation | None = None
    # Simulated requests that found no target fit to answer them.
    dropped: float = 0
    dropped_before_change: float = 0

    def last_wait_before(self, number):
        """The moment at which the last wait before that one ended, or 0."""
        return max((n for n, each in enumerate(self.moments[: number - 1], start=1) if each.what == WAIT), default=0)

    def __str__(self):
        if self.trial is None:
            return "no outside change"
        return self._described(self.trial)

    def _described(self, trial):
        change, group, number, then, outage = trial
        what = self.moments[number - 1].what if 0 < number <= len(self.moments) else "the start or the end"
        more = f", then {self._described(then)}" if then else f", during an outage of {outage}" if outage else ""
        return f"{change} of {group} after moment {number} ({what}){more}"


class WatchedRuntime(InlineRuntime):
    """Calls `on_wait` each time that the operation has waited."""

    def __init__(self, on_wait, executor, clock, before_step):
        def sleep(seconds):
            clock.sleep(seconds)
            on_wait()

        super().__init__(executor, SimpleNamespace(now=clock.now, sleep=sleep), before_step)

    def pauses(self):
        """Polls ever more rarely, since many of these runs sit out a whole timeout."""
        return chain((3, 3, 3, 6, 12, 30, 70), repeat(600))


class InterferenceSweep:
    def __init__(self, cloud, scenario):
        self.scenario = scenario
        self.inline = Inline(cloud)
        self.stage_context = scenario.build(self.inline)
        self._snapshot, self._time, self._delays = cloud.snapshot(), self.inline.clock.now(), cloud.delays
        self._apply = listeners_as_written(cloud.client("elbv2"))
        # The moment at which every run is cancelled, if it is the undo that is swept.
        self.cancel_at = None
        self.changed_first = cache(lambda change, group: self.run(Trial(change, group, 0)))
        self.changed_alone = cache(self._changed_alone)
        self.reference = self.run()
        self.must_drop_no_request = scenario.must_drop_no_request(self.reference)

    def run(self, trial=None):
        inline, cloud = self.inline, self._restored()
        run = Run(trial, observe(cloud))
        latest, requests = run.start, cloud.requests()

        def reach(what=None, write=False):
            nonlocal latest
            if what:
                run.moments.append(Moment(what, write, latest, latest := observe(cloud)))
            if self.cancel_at == len(run.moments):
                inline.runtime.interruption = Interrupted()
            if trial is None:
                return
            now = len(run.moments)
            if trial.outage and trial.moment == now:
                cloud.faults.outage(OUTAGE_SECONDS, trial.outage)
            retrying = what == WAIT and now > trial.moment and not run.changed_at
            if retrying if trial.outage else trial.moment == now:
                run.dropped_before_change = (cloud.requests() - requests).dropped
                run.changed = self._make(trial.change, trial.group)
            elif not (trial.then and trial.then.moment == now and self._make(*trial.then[:2])):
                return
            run.changed_at.append(now)
            latest = observe(cloud)

        def before_step(_, step):
            nonlocal latest
            latest = observe(cloud) if isinstance(step, WriteStep) else latest

        reach()
        cloud.watchers.append(lambda call: reach(call.action, call.write))
        inline.runtime_class = partial(WatchedRuntime, partial(reach, WAIT))
        run.result = inline.run(self.scenario.operation_type, self.stage_context, before_step, **self.scenario.flags)
        inline.settle()
        run.settled, run.dropped = observe(cloud), (cloud.requests() - requests).dropped
        return run

    def turn_to_the_undo(self):
        """From now on each run is cancelled as late as it can still be undone. Returns False if it never can."""
        writes = [number for number, each in enumerate(self.reference.moments, start=1) if each.write]

        @cache
        def cancelled_at(number):
            self.cancel_at = number
            return self.run()

        def is_too_late(number):
            result = cancelled_at(number).result
            return result.status != "CANCELLED" or bool(result.output)

        # What has committed stays in the output, so the first write that is too late can be found by halving.
        for number in reversed(writes[: bisect_left(writes, True, key=is_too_late)]):
            run = cancelled_at(number)
            if run.result.rolled_back and not (is_too_late(number) or run.result.left_behind):
                self.cancel_at, self.reference = number, run
                return True
        return False

    def trials(self):
        """Each outside change, to each group of the clusters that the operation changes, at each moment."""
        run = self.reference
        touched = {
            name
            for each in run.moments
            if each.write
            for name in {*each.before.groups, *each.after.groups}
            if (each.before.groups.get(name), each.before.served_by(name))
            != (each.after.groups.get(name), each.after.served_by(name))
        }
        # ECS replaces a service's tasks after the write, which so shows no change by itself.
        touched |= {self.stage_context.get("service")} & set(run.start.groups)
        changes = [*CHANGES, *[REWEIGH, APPLY] * any(each.after.routes != run.start.routes for each in run.moments)]
        changes += UNROUTING * self.scenario.puts_into_service + OF_ALARMS * (ALARM in str(self.stage_context))
        changes += [DEREGISTER] * (self.scenario.provider == "ecs" and self.scenario.operation_type != "runTask")
        clusters = {name.rpartition("-v")[0] or name for name in touched}
        return [
            Trial(change, name, number)
            for number, moment in enumerate(run.moments, start=1)
            for name in moment.after.groups
            if (name.rpartition("-v")[0] or name) in clusters and number >= (self.cancel_at or 0)
            for change in (OF_SCHEDULES if moment.after.groups[name].provider == "schedule" else changes)
            if change != DEREGISTER or moment.after.groups[name].provider != "aws"
        ]

    def during_outages(self):
        """Each loss of a group while each of the operation's writes is being retried."""
        moments = self.reference.moments
        return [
            trial._replace(outage=moments[trial.moment].what)
            for trial in self.trials()
            if trial.change in SECOND_CHANGES and trial.moment < len(moments) and moments[trial.moment].write
        ]

    def sample_of_two(self, count, *seed):
        """Half are two changes, of which the second comes after the first write, and half a change with a fault."""
        source, trials, outages = random.Random(str(seed)), self.trials(), self.during_outages()
        writes = [number for number, each in enumerate(self.reference.moments, start=1) if each.write]
        pairs = []
        for first in source.sample(trials, min(len(trials), count // 2)):
            later = [
                each
                for each in trials
                if each.change in SECOND_CHANGES and each.moment > max(first.moment, *writes[:2])
            ]
            pairs += [first._replace(then=source.choice(later))] if later else []
        return pairs + source.sample(outages, min(len(outages), count - count // 2))

    def sample(self, count, *seed):
        def at_a_read(trial):
            moment = self.reference.moments[trial.moment - 1]
            return not (moment.write or moment.what == WAIT)

        return sample(self.trials(), count, seed, kind=lambda trial: trial.change, at_a_read=at_a_read)

    def check(self, trial=None):
        return self.judge(self.run(trial))

    def judge(self, run):
        """What is wrong with the run; nothing, if all is well."""
        judges = JUDGES_OF_TWO_CHANGES if run.trial and run.trial.then else JUDGES
        problems = dict.fromkeys(problem for judge in judges for problem in judge(self, run))
        cancelled = f" cancelled at moment {self.cancel_at}," if self.cancel_at else ""
        return [f"{self.scenario},{cancelled} with {run}: {problem}" for problem in problems]

    def _make(self, change, group):
        return self._apply() if change == APPLY else make_change(self.inline.cloud, change, group)

    def _changed_alone(self, change, group):
        """What the outside change leaves when no operation runs."""
        self._restored()
        self._make(change, group)
        self.inline.settle()
        return observe(self.inline.cloud)

    def _restored(self):
        cloud = self.inline.cloud
        cloud.restore(self._snapshot)
        cloud.clock, cloud.delays = VirtualClock(self._time), self._delays
        return cloud
