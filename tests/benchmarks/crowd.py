"""How soon a deploy notices health while a thousand others share its worker and its load balancer reads."""

import asyncio
import statistics
from dataclasses import replace
from datetime import timedelta

from providers.local.seed import REGIONS
from tests.benchmarks.harness import INSTANT, Figure, bench, spread
from tests.benchmarks.many_deploys import BURST, LIMIT, next_write
from tests.benchmarks.slow_deploy import BOOT, DRAIN, HEALTH
from tests.benchmarks.waiters import HELD_SECONDS, awaiting_health, draining
from tests.support.shop import groups

DEPLOYS = 1000
PROBES, SECONDS_BETWEEN_PROBES = 15, 5


def share_of_a_region(seconds):
    """How many of a steady flow of nine-minute deploys are in a stage that lasts so long."""
    return round(DEPLOYS * seconds / (BOOT + HEALTH + DRAIN) / len(REGIONS))


async def reactions(cloud):
    async with bench(cloud) as run:
        with run.worker():
            probes, crowd = await run.running_clusters(PROBES, "p"), []
            for region in REGIONS:
                cloud.delays = replace(INSTANT, drain=HELD_SECONDS)
                crowd += await draining(run, share_of_a_region(DRAIN), "d", region)
                cloud.delays = replace(INSTANT, boot=HELD_SECONDS)
                crowd += await awaiting_health(run, share_of_a_region(BOOT), "b", region, "shop-1.0")
            cloud.delays = INSTANT
            for region in REGIONS:
                crowd += await awaiting_health(run, share_of_a_region(HEALTH), "h", region, "shop-unhealthy")

            cloud.delays, ids = replace(INSTANT, health_check=HEALTH), []
            cloud.faults.rate_limit(LIMIT, BURST)
            for stack in probes:
                ids.append(await run.start(stack))
                await asyncio.sleep(SECONDS_BETWEEN_PROBES)
            written = [await next_write(run, id) for id in ids]
            assert [(await each.describe()).close_time for each in crowd] == [None] * len(crowd)
        cloud.faults.clear()
    created = {name: group["CreatedTime"] for name, group in groups(run.inspector).items()}
    healthy = [created[f"shop-{stack}-v001"] + timedelta(seconds=HEALTH) for stack in probes]
    seconds = [(write - health).total_seconds() for write, health in zip(written, healthy, strict=True)]
    assert min(seconds) > 0
    return seconds


async def measure(cloud):
    ours = await reactions(cloud)
    return [
        Figure(
            f"Last instance healthy to the next write among {DEPLOYS:,} deploys, in seconds",
            spread(ours, ".1f"),
            "Spinnaker polls every 10 s",
            "under 10",
            statistics.median(ours) < 10,
        )
    ]
