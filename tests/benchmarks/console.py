"""The console's first page, with 50 services and with 500."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack

import httpx

from orchestrator.server.serving import serving
from providers.local.seed import REGIONS
from tests.benchmarks.harness import DEFAULT_SETTINGS, Figure, bench, timed
from tests.support.fleet import Inspector, add_clusters
from tests.support.foreign_groups import image_id, subnets

SIZES = (50, 500)
REPEATS = 100
# So that the loads span several refreshes of what the server has cached.
PAUSE_SECONDS = 0.5
FILL_SECONDS = 600


def add_services(cloud, count, region):
    """Each is a group of two instances behind a target group of its own."""
    inspector, elbv2 = Inspector(cloud), cloud.client("elbv2", region)
    data = {"ImageId": image_id(inspector, "shop-1.0", region), "InstanceType": "t3.micro"}
    cloud.client("ec2", region).create_launch_template(LaunchTemplateName="shop", LaunchTemplateData=data)
    network = ",".join(subnets(inspector, region))
    for stack in add_clusters(cloud, count, region=region):
        (target_group,) = elbv2.describe_target_groups(Names=[f"shop-{stack}"])["TargetGroups"]
        cloud.client("autoscaling", region).create_auto_scaling_group(
            AutoScalingGroupName=f"shop-{stack}-v000",
            MinSize=2,
            MaxSize=2,
            LaunchTemplate={"LaunchTemplateName": "shop", "Version": "1"},
            VPCZoneIdentifier=network,
            TargetGroupARNs=[target_group["TargetGroupArn"]],
        )


def seeing_only(region):
    account = DEFAULT_SETTINGS.accounts["local"].model_copy(update={"regions": [region]})
    return DEFAULT_SETTINGS.model_copy(update={"accounts": {"local": account}})


async def shows_all(http, url, size):
    page = (await http.get(url)).raise_for_status().text
    return f">{size} services<" in page and page.count("2 of 2 healthy") == min(size, 50)


async def filled(http, url, size):
    async with asyncio.timeout(FILL_SECONDS):
        while not await shows_all(http, url, size):
            await asyncio.sleep(0.1)


async def milliseconds(http, url, size):
    started = time.perf_counter()
    assert await shows_all(http, url, size)
    return (time.perf_counter() - started) * 1000


async def measure(cloud):
    """Each size has a region and a server of its own. They are timed in turns, so any load slows both alike."""
    async with bench(cloud) as run, AsyncExitStack() as servers, httpx.AsyncClient(trust_env=False, timeout=60) as http:
        sites = []
        for size, region in zip(SIZES, REGIONS, strict=True):
            await asyncio.to_thread(add_services, cloud, size, region)
            url = await servers.enter_async_context(serving(run.temporal, seeing_only(region), "127.0.0.1", 0))
            sites.append((http, url, size))
        with run.worker():
            async with asyncio.timeout(FILL_SECONDS):
                while not await run.client.has_worker():
                    await asyncio.sleep(0.2)
            cold = [await timed(filled(*site)) for site in sites]
            turns = []
            for _ in range(REPEATS):
                turns.append([await milliseconds(*site) for site in sites])
                await asyncio.sleep(PAUSE_SECONDS)
    small, large = map(statistics.median, zip(*turns, strict=True))
    return [
        Figure(
            f"The console's first page, with {SIZES[1]} services",
            f"{large:.0f} ms (after a start, {cold[1]:.1f} s to fill)",
            f"{small:.0f} ms with {SIZES[0]} ({cold[0]:.1f} s to fill)",
            "at most 3 times, once filled",
            large <= 3 * small,
        )
    ]
