"""What one slow deploy costs on Temporal Cloud, by the server's own count of actions, beside the first release."""

import re
from collections import Counter
from dataclasses import replace

import httpx

from providers.settings import Timing
from tests.benchmarks.harness import DEFAULT_SETTINGS, INSTANT, Bench, Figure, bench
from tests.benchmarks.slow_deploy import BOOT, CAPACITY, DRAIN, HEALTH

# Heartbeats need a real clock, so every delay and every setting is this many times shorter.
FASTER = 6
# No AWS call may take longer than a sixth of it, and moto is no faster than before.
UNSCALED = {"write_timeout_seconds"}
# The first release refuses a key that it does not know.
FIRST_TIMING_KEYS = set(Timing.model_fields) - {
    "wait_heartbeat_seconds",
    "weight_delay_seconds",
    "metric_delay_seconds",
}


async def actions_so_far(run):
    async with httpx.AsyncClient(trust_env=False) as http:
        text = (await http.get(f"http://127.0.0.1:{run.server._metrics_port}/metrics")).text
    counts = Counter()
    for kind, count in re.findall(r'^action\{action_type="(\w+)".*namespace="default".* (\d+)$', text, re.MULTILINE):
        counts[kind] += int(count)
    return counts


async def actions_of_a_deploy(cloud, worker, keys):
    timing = Timing(**{key: value / FASTER for key, value in Timing() if key in keys - UNSCALED})
    async with bench(cloud, settings=DEFAULT_SETTINGS.model_copy(update={"timing": timing})) as run:
        with worker(run):
            [stack] = await run.running_clusters(1, "a", capacity=CAPACITY)
            before = await actions_so_far(run)
            cloud.delays = replace(INSTANT, boot=BOOT / FASTER, health_check=HEALTH / FASTER, drain=DRAIN / FASTER)
            elbv2 = cloud.client("elbv2")
            [group] = elbv2.describe_target_groups(Names=[f"shop-{stack}"])["TargetGroups"]
            delay = {"Key": "deregistration_delay.timeout_seconds", "Value": str(DRAIN // FASTER)}
            elbv2.modify_target_group_attributes(TargetGroupArn=group["TargetGroupArn"], Attributes=[delay])
            await run.deploy(stack, capacity=CAPACITY)
            await run.until_quiet()
            assert run.inspector.serves_alone(stack, f"shop-{stack}-v001", CAPACITY["desired"])
            return await actions_so_far(run) - before


def described(actions):
    heartbeats = sum(count for kind, count in actions.items() if "Heartbeat" in kind)
    return f"{actions.total()}, of which {heartbeats} are heartbeats"


async def measure(cloud):
    ours = await actions_of_a_deploy(cloud, Bench.worker, set(Timing.model_fields))
    first = await actions_of_a_deploy(cloud, Bench.first_releases_worker, FIRST_TIMING_KEYS)
    ratio = first.total() / ours.total()
    figure, baseline = f"{described(ours)}; {ratio:.1f}x fewer", f"first release: {described(first)}"
    return [Figure("Temporal actions of a nine-minute red/black", figure, baseline, "3x fewer", ratio >= 3)]
