"""A red/black and a rollback of 2,000 instances, and of 20,000, through Temporal and a real worker process."""

import asyncio
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from orchestrator import OperationRequest
from tests.benchmarks.harness import Figure, bench
from tests.benchmarks.magnifier import magnified
from tests.support.fleet import add_clusters, deploy_to
from tests.support.shop import serving, succeeded

SMALL, LARGE = 2_000, 20_000
# Each of a group's instances on the local cloud stands for this share of them.
ORIGINALS = 2
# For the noise of one run on a shared machine.
TOLERANCE = 1.15


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    # Beyond what the worker held when it was idle.
    mebibytes: float
    history_mebibytes: float


def usage(process):
    """The process's CPU time, and its peak memory in MiB. It needs Linux."""
    folder = Path(f"/proc/{process.pid}")
    ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    peak = re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text())[1]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024


async def deploy_and_roll_back(cloud, instances):
    async with bench(cloud) as stand:
        [stack] = add_clusters(cloud, 1)
        cluster = f"shop-{stack}"
        with stand.worker():
            await stand.deploy(stack)
        capacity = dict.fromkeys(("min", "desired", "max"), instances)
        stages = {
            "createServerGroup": (deploy_to(stack, amiName="shop-1.1", capacity=capacity), "v001"),
            "rollbackCluster": ({"account": "local", "regions": ["us-east-1"], "cluster": cluster}, "v000"),
        }
        with magnified(cloud, instances // ORIGINALS) as endpoint:
            stand.env = stand.env | {"AWS_ENDPOINT_URL": endpoint}
            with stand.worker() as worker:
                while not await stand.client.has_worker():
                    await asyncio.sleep(0.2)
                idle_cpu, idle_memory = usage(worker)
                started, history = time.perf_counter(), 0
                for operation_type, (stage, version) in stages.items():
                    request = OperationRequest(operation_type=operation_type, stage_context=stage)
                    id = succeeded(await stand.client.wait(await stand.client.start(request))).operation_id
                    assert serving(stand.inspector, target_group=cluster) == {f"{cluster}-{version}": ORIGINALS}
                    described = await stand.temporal.get_workflow_handle(id).describe()
                    history = max(history, described.raw_info.history_size_bytes)
                cpu, memory = usage(worker)
                return Cost(time.perf_counter() - started, cpu - idle_cpu, memory - idle_memory, history / 2**20)


async def measure(cloud):
    small, large = [await deploy_and_roll_back(cloud, instances) for instances in (SMALL, LARGE)]
    units = {
        "seconds": ("time", "s"),
        "cpu_seconds": ("worker's CPU time", "s"),
        "mebibytes": ("worker's memory above idle", "MiB"),
        "history_mebibytes": ("longer history", "MiB"),
    }
    return [
        Figure(
            f"Deploy and roll back {LARGE:,} instances: {name}",
            f"{getattr(large, field):.1f} {unit}",
            f"{getattr(small, field):.1f} {unit} for {SMALL:,}",
            "No worse than linear",
            getattr(large, field) <= getattr(small, field) * LARGE / SMALL * TOLERANCE,
        )
        for field, (name, unit) in units.items()
    ]
