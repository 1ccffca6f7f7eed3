"""What one slow deploy costs on Temporal Cloud, by the server's own count of actions."""

import re
from collections import Counter
from dataclasses import replace

import httpx

from providers.settings import Timing
from tests.benchmarks.harness import DEFAULT_SETTINGS, INSTANT, Figure, bench
from tests.benchmarks.slow_deploy import BOOT, CAPACITY, DRAIN, HEALTH

# Heartbeats need a real clock, so every delay and every setting is this many times shorter.
FASTER = 6
# No AWS call may take longer than a sixth of it, and moto is no faster than before.
UNSCALED = {"write_timeout_seconds"}


async def actions_so_far(run):
    async with httpx.AsyncClient(trust_env=False) as http:
        text = (await http.get(f"http://127.0.0.1:{run.server._metrics_port}/metrics")).text
    counts = Counter()
    for kind, count in re.findall(r'^action\{action_type="(\w+)".*namespace="default".* (\d+)$', text, re.MULTILINE):
        counts[kind] += int(count)
    return counts


async def actions_of_a_deploy(cloud):
    timing = Timing(**{key: value / FASTER for key, value in Timing() if key not in UNSCALED})
    async with bench(cloud, settings=DEFAULT_SETTINGS.model_copy(update={"timing": timing})) as run:
        with run.worker():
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
    actions = await actions_of_a_deploy(cloud)
    title = "Temporal actions of a nine-minute red/black"
    return [Figure(title, described(actions), "", "at most 50", actions.total() <= 50)]
