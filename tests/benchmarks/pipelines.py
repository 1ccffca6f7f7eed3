"""What long pipelines and long waits cost."""

import asyncio
from statistics import median

from tests.benchmarks.harness import Figure, bench, timed
from tests.support.pipelines import request, stage, wait
from tests.support.shop import succeeded

# Temporal terminates a run at these.
MAX_EVENTS, MAX_BYTES = 51_200, 50 * 1024 * 1024
WATCH_SECONDS = 30


def stages(count, chained=True):
    """Each is a real operation, with an expression."""
    search = {"account": "local", "regions": ["us-east-1"], "packageName": "${parameters.package}"}
    each = (stage(str(n), "findImageFromTags", *[str(n - 1)][: n and chained], **search) for n in range(count))
    return request(*each, parameters={"package": "shop-1"})


async def measure(cloud):
    async with bench(cloud) as stack:

        async def run(pipeline, id=None):
            succeeded(await stack.client.wait(await stack.client.start_pipeline(pipeline, id=id)))

        async def history(id):
            info = (await stack.temporal.get_workflow_handle(id).describe()).raw_info
            return info.history_length, info.history_size_bytes

        with stack.worker():
            await run(stages(2))
            # On both sides of the long run, so that a change in the machine's load counts against neither.
            short = [await timed(run(stages(20))) for _ in range(2)]
            long = await timed(run(stages(200)))
            short = median(short + [await timed(run(stages(20))) for _ in range(2)])
            await run(stages(500, chained=False), "widest")
            events, size = await history("widest")
            id = await stack.client.start_pipeline(request(wait("soak", seconds=3 * 24 * 3600)))
            while not (progress := (await stack.client.status(id)).progress) or not progress.lines:
                await asyncio.sleep(0.2)
            before, _ = await history(id)
            await asyncio.sleep(WATCH_SECONDS)
            added = (await history(id))[0] - before
    return [
        Figure(
            "A chain of 200 stages", f"{long:.1f} s", f"{short:.1f} s for 20", "at most 12 times", long <= 12 * short
        ),
        Figure(
            "History of 500 parallel stages",
            f"{events} events, {size // 1024} KiB",
            "",
            "under 51,200 events and 50 MiB",
            events < MAX_EVENTS and size < MAX_BYTES,
        ),
        Figure(f"Events added in {WATCH_SECONDS} s of a three-day wait", str(added), "", "0", added == 0),
    ]
