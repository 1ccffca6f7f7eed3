"""Keeps two worker processes running, kills them in turn, and times the recovery."""

import asyncio
import os
import subprocess
import time
from contextlib import suppress

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.service import RPCError

from tests.support.cli import CLOUDOPS

WORKERS = 2
SECONDS_BETWEEN_KILLS = (22, 28)


class Killer:
    def __init__(self, temporal, env, log, running):
        self._temporal = temporal
        self._env = os.environ | env
        self._log = log
        # The ids of the operations in flight; the caller keeps it current.
        self._running = running
        self._workers = []
        self._timers = []
        self.kills = []
        self.recoveries = []

    def __enter__(self):
        self._workers = [self._spawn() for _ in range(WORKERS)]
        return self

    def __exit__(self, *_):
        for worker in self._workers:
            worker.kill()
            worker.wait()

    async def keep_killing(self, random):
        while True:
            await asyncio.sleep(random.uniform(*SECONDS_BETWEEN_KILLS))
            victim = self._workers.pop(0)
            assert victim.poll() is None, "a worker died by itself"
            victim.kill()
            self.kills.append(died := time.monotonic())
            self._workers.append(self._spawn())
            victim.wait()
            self._timers += [asyncio.create_task(self._time(id, victim.pid, died)) for id in self._running]

    def _spawn(self):
        return subprocess.Popen([*CLOUDOPS, "worker"], env=self._env, stdout=self._log, stderr=self._log)

    async def _time(self, id, pid, died):
        """If the dead worker held one of this run's activities: until another has it, or has finished it."""
        with suppress(RPCError):
            held = [each for each in await self._pending(id) if _started(each) and _on(each, pid)]
            if not held:
                return
            while any(each.activity_id == held[0].activity_id and _on(each, pid) for each in await self._pending(id)):
                await asyncio.sleep(0.5)
            self.recoveries.append(time.monotonic() - died)

    async def _pending(self, id):
        return (await self._temporal.get_workflow_handle(id).describe()).raw_description.pending_activities


def _started(activity):
    return activity.state == PendingActivityState.PENDING_ACTIVITY_STATE_STARTED


def _on(activity, pid):
    """Also true between a timeout and the next attempt, when no worker has it."""
    timed_out = not _started(activity) and activity.last_failure.HasField("timeout_failure_info")
    return timed_out or activity.last_worker_identity.partition("@")[0] in (str(pid), "")
