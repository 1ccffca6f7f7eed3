"""Red/black deploys on real Temporal with file storage, while calls fail and workers and the server are killed."""

import argparse
import asyncio
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from orchestrator import Client, OperationRequest, Unavailable
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import TemporalServer
from providers.local.clock import Delays
from providers.local.cloud import LocalCloud
from providers.settings import Timing
from tests.chaos.killer import Killer
from tests.support.cli import with_settings
from tests.support.fleet import Inspector, add_clusters, deploy_to

# The rate at which a deploy with no retries fails 4% of the time; `make proof` measures it.
BASE_RATE = 0.0011
HEAVY_RATE = 0.3
CLUSTERS = 40
# The workers run at the default timing, and the cloud stays just within what that allows.
DELAYS = Delays(boot=1, health_check=1, drain=1, delete=1, stale_read=2.5, late_write=8)
RECOVERY_TARGET_SECONDS = 15


class Chaos:
    def __init__(self, cloud, server, temporal, stacks):
        self.cloud, self.server, self.client = cloud, server, Client(temporal)
        self.inspector = Inspector(cloud)
        self.versions = dict.fromkeys(stacks, 0)
        self.running = set()
        self.problems = []
        self.done = 0

    async def phase(self, count, rate, seed):
        self.done, first_call = 0, len(self.cloud.calls)
        self.cloud.faults.random(rate, seed=seed)
        started, tickets = time.monotonic(), iter(range(count))

        async def one_cluster(stack):
            for _ in tickets:
                await self.deploy(stack)
                self.done += 1
                if self.done % max(1, count // 20) == 0:
                    print(f"  {self.done}/{count} in {time.monotonic() - started:.0f} s, {len(self.problems)} problems")

        await asyncio.gather(*map(one_cluster, self.versions))
        calls = Counter(call.outcome for call in self.cloud.calls[first_call:])
        print(
            f"{count} deploys at {rate:.2%} in {time.monotonic() - started:.0f} s; {calls.total()} calls: {dict(calls)}"
        )

    async def deploy(self, stack):
        name = f"shop-{stack}-v{self.versions[stack]:03d}"
        self.versions[stack] += 1
        request = OperationRequest(
            operation_type="createServerGroup", stage_context=deploy_to(stack, maxRemainingAsgs=2)
        )
        while True:
            try:
                self.running.add(await self.client.start(request, id=name))
                result = await self.client.wait(name)
                break
            except Unavailable:
                await asyncio.sleep(1)
        self.running.discard(name)
        if not result.succeeded or result.output["serverGroupNames"] != [f"us-east-1:{name}"]:
            self.problems.append(f"{name}: {result.status} {result.errors} {result.output}")
        elif not await asyncio.to_thread(self.inspector.serves_alone, stack, name, 2):
            self.problems.append(f"{name} succeeded, but does not serve alone")

    async def restart_server_at(self, done):
        while self.done < done:
            await asyncio.sleep(0.1)
        print(f"  SIGKILL to the Temporal server, with {len(self.running)} deploys in flight")
        self.server.stop(kill=True)
        await self.server.start()

    def survivors(self):
        return [
            f"shop-{stack}-v{n:03d}" for stack, count in self.versions.items() for n in range(max(0, count - 2), count)
        ]


async def run(size, seed, folder):
    with LocalCloud(delays=DELAYS) as cloud, (folder / "workers.log").open("w") as log:
        async with TemporalServer(database=folder / "temporal.db") as server:
            temporal = await server.connect()
            chaos = Chaos(cloud, server, temporal, add_clusters(cloud, min(CLUSTERS, max(1, size // 2))))
            settings = LOCAL_SETTINGS.model_copy(update={"timing": Timing()})
            env = with_settings(cloud.environment | server.environment, folder, settings)
            with Killer(temporal, env, log, chaos.running) as killer:
                async with asyncio.TaskGroup() as tasks:
                    killing = tasks.create_task(killer.keep_killing(random.Random(seed)))
                    print("A first version of each cluster, so that every deploy after it is a red/black")
                    await chaos.phase(len(chaos.versions), 0, seed)
                    await asyncio.gather(chaos.phase(size, BASE_RATE, seed), chaos.restart_server_at(size // 2))
                    await chaos.phase(max(1, size // 10), HEAVY_RATE, seed + 1)
                    killing.cancel()
            await asyncio.sleep(DELAYS.late_write + 1)
            return report(chaos.problems, chaos.inspector.orphans(chaos.survivors()), killer)


def report(problems, orphans, killer):
    gaps = [later - earlier for earlier, later in pairwise(killer.kills)]
    print(f"{len(killer.kills)} workers killed, at most {max(gaps, default=0):.0f} s apart")
    if recoveries := killer.recoveries:
        median = statistics.median(recoveries)
        print(f"Death to progress elsewhere: median {median:.1f} s, worst {max(recoveries):.1f} s, n={len(recoveries)}")
        if median >= RECOVERY_TARGET_SECONDS:
            problems = [*problems, f"the median recovery is not under {RECOVERY_TARGET_SECONDS} s"]
    print(
        *problems,
        *(f"orphan: {name}" for name in orphans),
        f"{len(problems)} problems, {len(orphans)} orphans",
        sep="\n",
    )
    return not problems and not orphans


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--size", type=int, default=1000, help="deploys at the base rate; a tenth as many follow at 30%%"
    )
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(run(options.size, options.seed, Path(scratch))) else 1)
