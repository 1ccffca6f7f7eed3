"""Runs an operation with no Temporal, through the same resolver, context and executor as a worker."""

import asyncio
import copy
import json
import uuid
from datetime import timedelta

from cloud_ops.core.context import Context, Mode
from cloud_ops.core.execution import Outcome, Status, execute, outcome_from_exception
from cloud_ops.core.registry import installed_operations
from cloud_ops.core.runtime import WAITS_END_WHEN, RetriesExhausted
from orchestrator.local.settings import LOCAL_SETTINGS
from providers.attempts import Attempt, HeartbeatState, Transient
from providers.executor import Executor
from providers.local.clock import Delays, VirtualClock
from providers.local.seed import REGIONS
from providers.retries import give_up_time, poll_pauses, retry_delay
from providers.settings import Timing
from providers.steps import WaitStep, result_adapter
from providers.watch.steps import WatchRelease
from runner.contract import result_of
from runner.resolver import Resolver
from runner.systems import systems_for

# Production's own patience: on a virtual clock it costs nothing.
INLINE_SETTINGS = LOCAL_SETTINGS.model_copy(update={"timing": Timing()})
INLINE_DELAYS = Delays(
    boot=2,
    health_check=3,
    drain=2,
    delete=2,
    relaunch=60,
    zone_retry=10,
    group_check=1,
    sluggish=90,
    hook=20,
    iam=34,
    alarm=60,
    weight=Timing().weight_delay_seconds,
    stale_read=Timing().stale_read_seconds,
    late_write=Timing().late_write_seconds,
)
LOOKS_IN_A_PHASE = 6


class InlineRuntime:
    longest_pause = 60

    def __init__(self, executor, clock, before_step):
        self.executor = executor
        self.clock = clock
        self.before_step = before_step
        self.steps = []
        self.run_id = uuid.uuid4().hex
        self._trunk = self
        self.interruption = None
        self.undo_deadline = None
        self.unanswered = False
        self.holds = self.person = None

    @property
    def interruption(self):
        return self._trunk._interruption

    @interruption.setter
    def interruption(self, interruption):
        self._trunk._interruption = interruption

    def branch(self):
        return copy.copy(self)

    def now(self):
        return self.clock.now()

    def report(self, progress):
        pass

    def begin_undo(self):
        self.undo_deadline = self.now() + timedelta(seconds=self.executor.timing.retry_window_seconds)

    def patched(self, change):
        return True

    def went_unanswered(self, step):
        return self.unanswered

    def raise_if_interrupted(self):
        if self.interruption and (self.undo_deadline is None or self.interruption.preempted_by):
            raise self.interruption

    async def sleep(self, seconds, why):
        self.raise_if_interrupted()
        self.clock.sleep(seconds)

    async def perform(self, step):
        self.before_step(self, step)
        self.unanswered = False
        self.raise_if_interrupted()
        self.steps.append(step)
        # Through JSON both ways, as under Temporal.
        step = type(step).model_validate_json(json.dumps(step.to_wire()))
        adapter = result_adapter(type(step))
        return adapter.validate_json(adapter.dump_json(self._retry(step)))

    def _retry(self, step):
        timing = self.executor.timing
        limit = give_up_time(timing, step, self.now())
        give_up_at = limit if step.retry_limit_seconds else self.undo_deadline or limit
        attempt = Attempt(run_id=self.run_id, memory=HeartbeatState())
        while True:
            try:
                return self._poll(step, attempt) if isinstance(step, WaitStep) else self.executor.run(step, attempt)
            except Transient as error:
                self.unanswered |= error.in_doubt
                if error.is_bug:
                    raise
                self.raise_if_interrupted()
                self.clock.sleep(retry_delay(timing, attempt.number, in_doubt=error.in_doubt).total_seconds())
                if self.now() >= give_up_at:
                    raise RetriesExhausted(f"{step.summary()}: {error}") from None
            attempt = Attempt(run_id=self.run_id, number=attempt.number + 1, memory=attempt.memory)

    def pauses(self):
        return poll_pauses(self.executor.timing)

    def _poll(self, step, attempt):
        start = self.now()
        for pause in self.pauses():
            if self.executor.poll(step, attempt):
                return
            if self.person:
                self.person(self.holds, self.now())
            self.raise_if_interrupted()
            if WAITS_END_WHEN.get()():
                return
            self.clock.sleep(max(pause, min(self._thinly(step, start).total_seconds(), self.longest_pause)))

    def _thinly(self, step, start):
        """A long wait is polled more thinly than a worker would, or half an hour would cost a test seconds."""
        if isinstance(step, WatchRelease) and self.now() < step.phase.end and not self.person:
            return min((step.phase.end - step.phase.start) / LOOKS_IN_A_PHASE, step.phase.end - self.now())
        return (self.now() - start) / 8


def continues_at_once(holds, now):
    """An `Inline.person` who passes every manual step."""
    if holds.held:
        holds.go_on("someone", now, number=holds.number)


class Inline:
    """Puts the cloud on a virtual clock, which moves only while an operation waits or `clock.sleep` is called."""

    def __init__(self, cloud, settings=INLINE_SETTINGS):
        self.cloud = cloud
        self.settings = settings
        self.faults = cloud.faults
        # The steps of the latest run, in order.
        self.steps = []
        self.runtime = self.run_id = None
        self.runtime_class = InlineRuntime
        # Called with the run's `Holds` and the time, between the polls of each wait. It may pause or continue.
        self.person = None
        self._use_virtual_time()

    @property
    def clock(self):
        self._use_virtual_time()
        return self.cloud.clock

    def _use_virtual_time(self):
        if not isinstance(self.cloud.clock, VirtualClock):
            self.cloud.clock = VirtualClock()
        if self.cloud.delays is self.cloud.default_delays:
            self.cloud.delays = INLINE_DELAYS

    def settle(self):
        """Lets instances boot, pass their checks, drain and go."""
        delays = self.cloud.delays
        self.clock.sleep(2 * (delays.boot + delays.health_check + delays.drain + delays.delete) + delays.late_write)

    def aws(self, service, region=REGIONS[0]):
        return self.cloud.client(service, region)

    def run(
        self,
        operation_type,
        stage_context,
        before_step=lambda runtime, step: None,
        earlier=None,
        stopped=False,
        **flags,
    ):
        """`before_step` may change the cloud, or set `runtime.interruption`.

        `stopped` says that the last run was a deploy which this rollback stopped, as the lock would tell it.
        """
        argument = {"operationType": operation_type, "stageContext": stage_context, **flags}
        resolution = Resolver(installed_operations(), self.settings).resolve(argument)
        if resolution.errors:
            outcome = Outcome(Status.FAILED, errors=resolution.errors)
        else:
            mode = Mode(earlier=earlier, **flags)
            outcome = asyncio.run(self._execute(resolution, stage_context, mode, before_step, stopped))
        outcome.warnings = resolution.warnings + outcome.warnings
        return result_of(outcome, "inline", operation_type)

    async def _execute(self, resolution, stage_context, mode, before_step, stopped):
        timing = self.settings.timing
        sessions = self.cloud.sessions(self.settings.accounts, timing, in_process=True)
        executor = Executor(systems_for(self.settings, sessions, rate_limited=False), timing, self.clock.now)
        runtime = self.runtime = self.runtime_class(executor, self.clock, before_step)
        self.steps = runtime.steps
        operation_class = installed_operations().by_key[resolution.operation]
        input = operation_class.input_type().model_validate(stage_context)
        operation = operation_class(Context(runtime, uuid.uuid4().hex, mode, timing, input.stage_timeout_ms / 1000))
        operation.context.stopped_deploys = [self.run_id] if stopped else []
        runtime.holds, runtime.person = operation.context.holds, self.person
        self.run_id = self.run_id if mode.plan else operation.context.owner
        try:
            await operation.clusters(input, resolution.credentials)
        except Exception as error:
            return outcome_from_exception(error)
        outcome = await execute(operation, input, resolution.credentials)
        # As the cluster lock does for its next holder.
        self.clock.sleep(operation.context.seconds_until_quiet())
        return outcome
