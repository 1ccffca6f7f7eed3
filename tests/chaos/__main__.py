"""Deploys, rollbacks and resizes on EC2 and ECS, while calls fail, workers are killed and paused, and Temporal dies."""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from cloud_ops.core.registry import installed_operations
from orchestrator import Client, OperationRequest, Unavailable
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import TemporalServer
from providers.local.clock import Delays
from providers.local.cloud import LocalCloud
from providers.settings import Timing
from runner.lock.messages import LOCK_WORKFLOW
from tests.chaos.clusters import Fleet
from tests.chaos.slowest import long_stops
from tests.chaos.workers import Workers
from tests.support.cli import with_settings

# The rate at which a deploy with no retries fails 4% of the time; `make proof` measures it.
BASE_RATE = 0.0011
HEAVY_RATE = 0.3
HEAVY_SECONDS = 45
CLUSTERS = 24
# The default timing, except that an unanswered write is watched for 18 s and not 60, which keeps the run short.
TIMING = Timing(late_write_seconds=3)
# A late write lands long after its retry, so that only the watch stands between it and the next step.
DELAYS = Delays(boot=1, health_check=1, drain=1, delete=1, stale_read=2.5, late_write=12)
MEDIAN_AFTER_KILL_SECONDS, WORST_AFTER_PAUSE_SECONDS = 15, 30
MEDIAN_FOR_LONG_WAITS_SECONDS = TIMING.wait_heartbeat_seconds + 5
# How long workers may take to find the server again.
RECONNECT_SECONDS = 15
STUCK_SECONDS = 600


class Chaos:
    def __init__(self, cloud, server, temporal, fleet, seed):
        self.cloud, self.server, self.temporal, self.fleet = cloud, server, temporal, fleet
        self.client, self.seed = Client(temporal), seed
        self.running = set()
        self.problems = []
        self.done = Counter()
        self.seconds = Counter()
        self.unanswered = 0
        self.server_down = (0, 0)
        self.started = time.monotonic()

    def say(self, text):
        print(f"[{time.monotonic() - self.started:4.0f} s] {text}")

    async def operate(self, count):
        tickets = iter(range(count))

        async def on(cluster):
            source = random.Random(f"{self.seed}/{cluster.name}")
            for number in tickets:
                if problem := await self._run(cluster, f"{cluster.name}.{number}", *cluster.next_operation(source)):
                    self.problems.append(problem)
                    self.say(f"PROBLEM {problem}")
                    # What it should look like is no longer known.
                    return
                if self.done.total() % max(1, count // 10) == 0:
                    self.say(f"{self.done.total()} of {count} operations")

        await asyncio.gather(*map(on, self.fleet.clusters))

    async def _run(self, cluster, id, operation_type, stage_context):
        request = OperationRequest(operation_type=operation_type, stage_context=stage_context)
        started = time.monotonic()
        try:
            result = await asyncio.wait_for(self._result(id, request), STUCK_SECONDS)
        except TimeoutError:
            return f"{operation_type} {id} is stuck: {(await self.client.status(id)).progress}"
        finally:
            self.running.discard(id)
            self.seconds[id] = time.monotonic() - started
        self.done[f"{operation_type} on {cluster.provider.cloud_provider}"] += 1
        self.unanswered += sum(warning.code == "WRITE_UNANSWERED" for warning in result.warnings)
        cluster.announced_copies += sum("is registered again" in warning.message for warning in result.warnings)
        if not result.succeeded:
            return f"{operation_type} {id} ended {result.status}: {result.errors}"
        cluster.has_served = True
        problem = await asyncio.to_thread(cluster.problem)
        return problem and f"{operation_type} {id} succeeded, but {problem}"

    async def _result(self, id, request):
        while True:
            try:
                self.running.add(await self.client.start(request, id=id))
                return await self.client.wait(id)
            except Unavailable:
                await asyncio.sleep(1)

    async def disturb_cloud_and_server(self, count):
        self.cloud.faults.random(BASE_RATE, seed=self.seed)
        await self._until_done(count // 4)
        self.say(f"{HEAVY_RATE:.0%} of calls fail for {HEAVY_SECONDS} s")
        self.cloud.faults.random(HEAVY_RATE, seed=self.seed)
        await asyncio.sleep(HEAVY_SECONDS)
        self.cloud.faults.random(BASE_RATE, seed=self.seed + 1)
        await self._until_done(count * 2 // 3)
        self.say(f"SIGKILL to the Temporal server, with {len(self.running)} operations in flight")
        killed = time.monotonic()
        self.server.stop(kill=True)
        await self.server.start()
        self.server_down = (killed, time.monotonic() + RECONNECT_SECONDS)

    async def _until_done(self, count):
        while self.done.total() < count:
            await asyncio.sleep(0.1)

    async def explain_the_slowest(self):
        self.say(f"The median operation took {statistics.median(self.seconds.values()):.0f} s")
        for id, seconds in self.seconds.most_common(3):
            stops = await long_stops(self.temporal.get_workflow_handle(id))
            self.say(f"{id} took {seconds:.0f} s: {'; '.join(stops) or 'it never stood still for long'}")

    async def stuck_locks(self):
        """Those that are still there well after the last late write could have landed."""
        await asyncio.sleep(DELAYS.late_write)
        query = f"WorkflowType = '{LOCK_WORKFLOW}' AND ExecutionStatus = 'Running'"
        for _ in range(90):
            if not (locks := [run.id async for run in self.temporal.list_workflows(query)]):
                break
            await asyncio.sleep(1)
        return locks


async def run(size, seed, folder):
    # It imports every step, which is how a write is told from a wait.
    installed_operations()
    with LocalCloud(delays=DELAYS) as cloud, (folder / "workers.log").open("w") as log:
        async with TemporalServer(database=folder / "temporal.db") as server:
            temporal = await server.connect()
            fleet = Fleet(cloud, min(CLUSTERS, size // 4))
            chaos = Chaos(cloud, server, temporal, fleet, seed)
            settings = LOCAL_SETTINGS.model_copy(update={"timing": TIMING})
            env = with_settings(cloud.environment | server.environment, folder, settings)
            with Workers(temporal, env, log, chaos.running) as workers:
                async with asyncio.TaskGroup() as tasks:
                    disturbances = [
                        tasks.create_task(workers.keep_killing(random.Random(seed))),
                        tasks.create_task(workers.keep_pausing(random.Random(seed), cloud.faults)),
                        tasks.create_task(chaos.disturb_cloud_and_server(size)),
                    ]
                    await chaos.operate(size)
                    for disturbance in disturbances:
                        disturbance.cancel()
                # Every worker is awake again, so whatever a paused one was about to do, it has now tried.
                locks = await chaos.stuck_locks()
            await chaos.explain_the_slowest()
            return report(chaos, workers, locks)


def report(chaos, workers, locks):
    fleet, calls = chaos.fleet, Counter(call.outcome for call in chaos.cloud.calls)
    problems = chaos.problems or [
        f"at the end, {problem}" for cluster in fleet.clusters if (problem := cluster.problem())
    ]
    chaos.say(f"{chaos.done.total()} operations: {dict(sorted(chaos.done.items()))}")
    print(f"{calls.total():,} calls: {dict(calls)}; {chaos.unanswered} writes were reported as unanswered")
    print(f"{workers.kills} workers killed; {len(workers.pauses)} paused, for {list(map(round, workers.pauses))} s")
    down, up = chaos.server_down
    for what, takeovers, judge, target in (
        ("from a killed worker", workers.takeovers["killed"], statistics.median, MEDIAN_AFTER_KILL_SECONDS),
        ("from a paused worker", workers.takeovers["paused"], max, WORST_AFTER_PAUSE_SECONDS),
        ("of a long wait", workers.long_wait_takeovers, statistics.median, MEDIAN_FOR_LONG_WAITS_SECONDS),
    ):
        # Nothing can be taken over while the server is away.
        seconds = [end - start for start, end in takeovers if end < down or start > up]
        if not seconds:
            problems.append(f"there was no takeover {what}, so the run is too small to show anything")
            continue
        middle = statistics.median(seconds)
        print(f"Takeover {what}: median {middle:.1f} s, worst {max(seconds):.1f} s, of {len(seconds)}")
        if judge(seconds) >= target:
            problems.append(f"the {judge.__name__} takeover {what} is not under {target} s")
    found = {
        "problem": problems,
        "outage": list(fleet.outages.values()),
        "orphan": fleet.orphans(),
        "stuck lock": locks,
    }
    print(*(f"{kind}: {each}" for kind, some in found.items() for each in some), sep="\n")
    print(", ".join(f"{len(some)} {kind}s" for kind, some in found.items()))
    return not any(found.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200, help="the number of operations")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(run(options.size, options.seed, Path(scratch))) else 1)
