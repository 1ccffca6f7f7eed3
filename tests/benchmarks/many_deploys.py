"""Many deploys at once: what their waiting costs, and how they share a rate limit."""

import asyncio
import random
import statistics
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, timedelta

from tests.benchmarks.harness import INSTANT, Figure, bench, timed
from tests.benchmarks.waiters import awaiting_health, is_waiting
from tests.support.shop import groups

NO_SHARING = "from runner.steps import activities; activities.UNBATCHED_POLLS = float('inf')"
# Not the region of the timed deploys, whose listing would otherwise grow with the number of waiters.
WAITERS_REGION = "us-east-2"
WATCH_SECONDS = 36
# A target group's default interval.
HEALTH_CHECK_SECONDS = 30
LIMIT, BURST = 10, 40
# Waits poll in bursts, so a median of a few timed deploys is mostly luck.
PROBES = 31


async def add_waiters(run, count, prefix):
    """Groups that never turn healthy, once all of them have settled into their wait."""
    handles = await awaiting_health(run, count, prefix, WAITERS_REGION, "shop-unhealthy")
    await asyncio.sleep(10)
    return handles


async def shared_reads(cloud):
    async def reads_a_second(prelude):
        async with bench(cloud, replace(INSTANT, boot=3600)) as run:
            with run.worker(prelude):
                handles = await add_waiters(run, 200, "w")
                first = len(cloud.calls)
                await asyncio.sleep(WATCH_SECONDS)
                reads = sum(call.action.startswith("autoscaling:") for call in cloud.calls[first:])
                assert all([await is_waiting(handle) for handle in handles])
                return reads / WATCH_SECONDS

    ours, unshared = await reads_a_second(""), await reads_a_second(NO_SHARING)
    figure = f"{ours:.2f} a second ({unshared / ours:.0f}x fewer)"
    baseline = f"one for each poll: {unshared:.0f} a second"
    return [Figure("Auto Scaling reads, 200 groups booting", figure, baseline, "10x fewer", unshared >= 10 * ours)]


async def rate_limit(cloud):
    async with bench(cloud) as run:
        with run.worker():
            stacks = await run.running_clusters(100, "r")
            first = len(cloud.calls)
            cloud.faults.rate_limit(LIMIT, BURST)
            seconds = await timed(asyncio.gather(*map(run.deploy, stacks)))
        assert all(run.inspector.serves_alone(stack, f"shop-{stack}-v001", 2) for stack in stacks)
    calls = cloud.calls[first:]
    served = Counter(call.action.partition(":")[0] for call in calls if call.outcome == "ok")
    floor, throttled = (max(served.values()) - BURST) / LIMIT, 1 - served.total() / len(calls)
    figure = f"{seconds:.0f} s ({seconds / floor:.2f}x); {throttled:.1%} of {len(calls)} calls throttled; none failed"
    reached = seconds <= 1.3 * floor and throttled < 0.05
    baseline = f"the limit alone: {floor:.0f} s"
    return [
        Figure(f"100 deploys at {LIMIT} calls a second a service", figure, baseline, "at most 1.3x, under 5%", reached)
    ]


async def reaction(cloud):
    async with bench(cloud) as run:
        with run.worker():
            stacks = await run.running_clusters(15, "q")
            source, healthy_at, ids = random.Random(1), {}, []
            for stack in stacks:
                # Each boots for a different time, so that the polls fall anywhere.
                cloud.delays = delays = replace(INSTANT, boot=source.uniform(8, 14), health_check=HEALTH_CHECK_SECONDS)
                ids.append(await run.start(stack))
                while (group := groups(run.inspector).get(f"shop-{stack}-v001")) is None:
                    await asyncio.sleep(0.1)
                healthy_at[stack] = group["CreatedTime"] + timedelta(seconds=delays.boot + delays.health_check)
            assert all([(await run.client.wait(id)).succeeded for id in ids])
            waits = [await next_write(run, id) - healthy_at[stack] for id, stack in zip(ids, stacks, strict=True)]
    median = statistics.median(wait.total_seconds() for wait in waits)
    assert min(waits) > timedelta()
    figure = f"median {median:.1f} s, worst {max(waits).total_seconds():.1f} s"
    return [
        Figure("Last instance healthy to the next write", figure, "Spinnaker polls every 10 s", "under 3 s", median < 3)
    ]


async def next_write(run, id):
    """Waits for the write that follows the health wait, and returns when it had been made."""
    scheduled = None
    async for event in run.temporal.get_workflow_handle(id).fetch_history_events(wait_new_event=True):
        if event.activity_task_scheduled_event_attributes.activity_type.name == "SuspendProcesses":
            scheduled = event.event_id
        if event.activity_task_completed_event_attributes.scheduled_event_id == scheduled:
            return event.event_time.ToDatetime(UTC)
    raise AssertionError(f"{id} ended without disabling its old group")


async def thousand_waiting(cloud):
    async with bench(cloud) as run:

        async def latency(stacks):
            return statistics.median([await timed(run.deploy(stack)) for stack in stacks])

        with run.worker() as worker:
            probes = await run.running_clusters(2 * PROBES, "p")
            handles = await add_waiters(run, 100, "w")
            with_hundred = await latency(probes[:PROBES])
            handles += await add_waiters(run, 900, "x")
            with_thousand = await latency(probes[PROBES:])
            mebibytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(worker.pid)])) / 1024
            pending = [(await handle.describe()).raw_description.pending_activities for handle in handles]
    assert all(len(each) == 1 for each in pending)
    restarted = sum(each[0].attempt > 1 for each in pending)
    figure = (
        f"{mebibytes:.0f} MiB; {with_thousand:.2f} s ({with_thousand / with_hundred:.2f}x); {restarted} waits restarted"
    )
    reached = mebibytes < 1024 and with_thousand <= 2 * with_hundred
    measure = "One worker, 1,000 waiting: memory, and a new red/black"
    return [Figure(measure, figure, f"100 waiting: {with_hundred:.2f} s", "under 1 GiB, at most 2x", reached)]
