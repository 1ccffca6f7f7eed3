"""An image that is healthy and fails half its requests: what it costs, and how soon the traffic goes back."""

import asyncio
import random
import statistics
from dataclasses import replace

from orchestrator import OperationRequest
from providers.settings import Timing
from tests.benchmarks.harness import Figure, bench
from tests.support.delivery import ALARM, Sides
from tests.support.inline import INLINE_DELAYS, Inline, InlineRuntime
from tests.support.providers import V0, Ec2
from tests.support.shop import codes, deploy, succeeded

RUNS = 9
# A minute to boot, and AWS's default intervals for health checks, draining and alarms.
AWS_LIKE = replace(INLINE_DELAYS, boot=60, health_check=30, drain=300, alarm=60)
# AWS publishes no figure for how long a new weight takes. These are a guess, and the most that a worker allows for.
USUAL_DELAY, WORST_DELAY = 10, Timing().weight_delay_seconds
WATCH = {"alarms": [ALARM], "duration": "15m"}


class FullPolls(InlineRuntime):
    """Polls a long wait as often as a worker does."""

    longest_pause = 0


def requests_lost(cloud, weight_delay, strategy, offset):
    """On a virtual clock. `offset` moves the release against the alarm's evaluations."""
    cloud.reset(replace(AWS_LIKE, weight=weight_delay))
    inline = Inline(cloud)
    inline.runtime_class = FullPolls
    ec2, sides = Ec2(inline), Sides(inline)
    succeeded(ec2.create())
    sides.add_alarm()
    inline.clock.sleep(offset)
    fields = sides.weighted(pause="5m", compare_errors=False) if strategy == "weighted" else {"strategy": strategy}
    result = ec2.create(image="flaky", watch=WATCH, **fields)
    assert (codes(result.errors), ec2.serving()) == (["WATCH_FAILED"], {V0: 2}), result
    return cloud.requests().failed


def median_lost(cloud, weight_delay, strategy):
    return statistics.median(requests_lost(cloud, weight_delay, strategy, 60 * run / RUNS) for run in range(RUNS))


async def losses(cloud):
    # The in-process runtime starts an event loop of its own.
    red_black, usual, worst = [
        await asyncio.to_thread(median_lost, cloud, *each)
        for each in [(USUAL_DELAY, "redblack"), (USUAL_DELAY, "weighted"), (WORST_DELAY, "weighted")]
    ]
    return [
        Figure(
            "Requests lost to a bad release, at 100 a second",
            f"weighted: {usual:.0f} ({red_black / usual:.1f}x fewer) if a weight takes {USUAL_DELAY} s, "
            f"{worst:.0f} ({red_black / worst:.1f}x) if it takes {WORST_DELAY:g} s",
            f"red/black with the same watch: {red_black:.0f}",
            f"at least 10x, at {USUAL_DELAY} s",
            red_black >= 10 * usual,
        )
    ]


def _creation(stage):
    return OperationRequest(operation_type="createServerGroup", stage_context=stage)


async def reaction(cloud):
    """On the wall clock, through Temporal and a worker process."""
    source, seconds = random.Random(1), []
    async with bench(cloud) as run:
        with run.worker():
            for number in range(RUNS):
                # Each release has a cluster of its own, since the last one's run still holds its lock.
                cloud.reset(cloud.delays)
                sides, stage = Sides(run.inspector), deploy(stack=f"w{number}")
                succeeded(await run.client.wait(await run.client.start(_creation(stage))))
                stage |= sides.weighted(pause="5m", watch={"alarms": [sides.add_alarm()]})
                id = await run.client.start(_creation(stage))
                while not any(each.weights.get(sides.names[1]) == 5 for each in (await run.client.status(id)).watches):
                    await asyncio.sleep(0.5)
                # Past the quick polls with which a wait begins, and anywhere between two of the later ones.
                await asyncio.sleep(source.uniform(6, 12))
                cloud.hold_alarm(ALARM)
                [alarm] = sides.cloudwatch.describe_alarms(AlarmNames=[ALARM])["MetricAlarms"]
                while sides.split() != (100, 0):
                    await asyncio.sleep(0.2)
                write = [call for call in cloud.calls if call.action.endswith(":ModifyListener")][-1]
                seconds.append((write.at - alarm["StateUpdatedTimestamp"]).total_seconds())
                await run.temporal.get_workflow_handle(id).terminate()
    median = statistics.median(seconds)
    assert min(seconds) > 0
    figure = f"median {median:.1f} s, worst {max(seconds):.1f} s"
    return [Figure("An alarm firing to the write that moves traffic back", figure, "", "under 5 s", median < 5)]
