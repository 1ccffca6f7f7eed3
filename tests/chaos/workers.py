"""Keeps worker processes running, kills and pauses them, and times how long another takes to carry on."""

import asyncio
import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.service import RPCError

from providers.settings import Timing
from providers.steps import WriteStep, step_types
from tests.support.cli import CLOUDOPS

WORKERS = 3
SECONDS_BETWEEN_KILLS = (22, 28)
PAUSE_SECONDS = (5, 90)
SECONDS_BETWEEN_PAUSES = (3, 8)
# A worker is paused with one of these in flight, since that is when a pause can do harm.
HARMFUL_CALLS = ("elasticloadbalancing:DeregisterTargets", "ecs:UpdateService", "autoscaling:SuspendProcesses")


class Workers:
    def __init__(self, temporal, env, log, running):
        self._temporal = temporal
        self._env = os.environ | env
        self._log = log
        # The ids of the operations in flight; the caller keeps it current.
        self._running = running
        self._awake = []
        self._paused = []
        self._timers = []
        self.kills = 0
        self.pauses = []
        # For each activity that a worker held when it was "killed" or "paused": from when to when it was stuck.
        self.takeovers = {"killed": [], "paused": []}
        # The same, whatever the cause, for the waits that heartbeat rarely.
        self.long_wait_takeovers = []

    def __enter__(self):
        self._awake = [self._spawn() for _ in range(WORKERS)]
        return self

    def __exit__(self, *_):
        for worker in self._awake + self._paused:
            worker.kill()
            worker.wait()

    async def keep_killing(self, random):
        while True:
            await asyncio.sleep(random.uniform(*SECONDS_BETWEEN_KILLS))
            victim = self._awake.pop(0)
            assert victim.poll() is None, "a worker died by itself"
            victim.kill()
            self.kills += 1
            self._awake.append(self._spawn())
            victim.wait()
            self._time_takeovers("killed", victim)

    async def keep_pausing(self, random, faults):
        while True:
            await asyncio.sleep(random.uniform(*SECONDS_BETWEEN_PAUSES))
            victim = await self._pause_during_a_write(faults.hold(random.choice(HARMFUL_CALLS)))
            self.pauses.append(random.uniform(*PAUSE_SECONDS))
            self._time_takeovers("paused", victim)
            try:
                await asyncio.sleep(self.pauses[-1])
            finally:
                victim.send_signal(signal.SIGCONT)
                self._awake.append(self._paused.pop())

    async def _pause_during_a_write(self, hold):
        try:
            with suppress(TimeoutError):
                await asyncio.to_thread(hold.wait, 4)
            pending = [each for some in await asyncio.gather(*map(self._pending, self._running)) for each in some]
            writers = Counter(_pid(each) for each in pending if _started(each) and _is_write(each))
            victim = max(self._awake, key=lambda worker: writers[str(worker.pid)])
            victim.send_signal(signal.SIGSTOP)
            self._awake.remove(victim)
            self._paused.append(victim)
            return victim
        finally:
            hold.release()

    def _spawn(self):
        return subprocess.Popen([*CLOUDOPS, "worker"], env=self._env, stdout=self._log, stderr=self._log)

    def _time_takeovers(self, cause, victim):
        since = time.monotonic()
        self._timers += [asyncio.create_task(self._time(cause, id, str(victim.pid), since)) for id in self._running]

    async def _time(self, cause, id, pid, since):
        """If the worker held one of this run's activities: until another has it, or it is finished."""
        held = next((each for each in await self._pending(id) if _started(each) and _pid(each) == pid), None)
        if held:
            while any(
                each.activity_id == held.activity_id and _stuck_on(each, pid) for each in await self._pending(id)
            ):
                await asyncio.sleep(0.5)
            is_long = held.activity_options.heartbeat_timeout.seconds == Timing().wait_heartbeat_seconds
            (self.long_wait_takeovers if is_long else self.takeovers[cause]).append((since, time.monotonic()))

    async def _pending(self, id):
        with suppress(RPCError):
            return (await self._temporal.get_workflow_handle(id).describe()).raw_description.pending_activities
        return []


def _pid(activity):
    return activity.last_worker_identity.partition("@")[0]


def _started(activity):
    return activity.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED


def _is_write(activity):
    step = step_types().get(activity.activity_type.name)
    return bool(step and issubclass(step, WriteStep))


def _stuck_on(activity, pid):
    """Also true between a timeout and the next attempt, when no worker has it."""
    timed_out = not _started(activity) and activity.last_failure.HasField("timeout_failure_info")
    return timed_out or _pid(activity) in (pid, "")
