"""Runs one operation, and stops it part of the way if the sequence says so."""

from dataclasses import dataclass
from itertools import islice

from cloud_ops.core.earlier_run import EarlierRun
from cloud_ops.core.runtime import Interrupted
from runner.retrying import left_to_retry
from tests.sequences.model import SUCCEEDED

CANCEL, PREEMPT, TERMINATE = "cancelled", "preempted", "terminated"


@dataclass(frozen=True)
class Stop:
    """Counted from a write, so that stops still spread over a whole run when an operation gains or loses reads."""

    how: str
    writes: int
    steps: int

    @classmethod
    def draw(cls, source, ways=(CANCEL, PREEMPT, TERMINATE), most_writes=14):
        writes = min(source.randint(0, most_writes), source.randint(0, most_writes))
        return cls(source.choice(ways), writes, source.randint(0, 3 if writes else 10))


class Run:
    def __init__(self, inline, regions, operation, stage, stop=None, earlier=None, on_step=None, apply=None, **options):
        """`apply` is a number of steps, and what resets the rule at the first step after them at which it differs."""
        self._apply, self.applied = apply, None
        self._calls, self._regions, self._stop, self._on_step = inline.cloud.calls, regions, stop, on_step
        self._first_call, self._steps_past_writes = len(self._calls), 0
        # The name of the step before which it was stopped.
        self.stopped = None
        started = inline.clock.now()
        self.result = inline.run(operation, stage, self._before_step, earlier=earlier, **options)
        self.endings = [SUCCEEDED] if self.result.succeeded else [each.code for each in self.result.errors]
        self.warnings = [each.code for each in self.result.warnings]
        self._written = {call.region for call in self._writes() if not call.action.startswith("ssm:")}
        if self.result_is_lost:
            told = earlier or EarlierRun()
            self.left_to_retry = told.model_copy(update={"unknown_since": told.unknown_since or started})
        else:
            self.left_to_retry = left_to_retry(earlier, self.result, started)

    def _writes(self):
        return [call for call in islice(self._calls, self._first_call, None) if call.write]

    def _before_step(self, runtime, step):
        if self._on_step:
            self._on_step(step)
        if self._apply and not self.applied and len(runtime.steps) >= self._apply[0]:
            self.applied = self._apply[1]() and type(step).__name__
        if self._stop and not self.stopped and len(self._writes()) >= self._stop.writes:
            self._steps_past_writes += 1
            if self._steps_past_writes > self._stop.steps:
                self.stopped = type(step).__name__
                runtime.interruption = Interrupted(None if self._stop.how == CANCEL else "other")

    def wrote_in(self, region_index):
        """Notes in Parameter Store do not count: a run may be stopped between any two of them."""
        return self._regions[region_index] in self._written

    @property
    def undoes(self):
        return self._stop.how == CANCEL

    @property
    def stop_code(self):
        return "CANCELLED" if self.undoes else "PREEMPTED"

    @property
    def may_leave_things(self):
        return not self.undoes or bool(self.result.left_behind)

    @property
    def result_is_lost(self):
        return bool(self.stopped) and self._stop.how == TERMINATE

    def __str__(self):
        stop = f", {self._stop.how} before {self.stopped}" if self.stopped else ""
        stop = (f", with an apply before {self.applied}" if self.applied else "") + stop
        return stop if self.result_is_lost else f"{stop} -> {', '.join(dict.fromkeys(self.endings))}"
