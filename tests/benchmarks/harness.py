"""A local cloud, a Temporal server and worker processes, for one measurement."""

import asyncio
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from orchestrator import Client, OperationRequest
from orchestrator.client.direct.starting import require_worker
from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.local.temporal_server import TemporalServer
from providers.local.clock import Delays
from providers.settings import Timing
from tests.support.cli import process, with_settings
from tests.support.fleet import Inspector, add_clusters, deploy_to
from tests.support.serve import with_tokens
from tests.support.shop import succeeded

INSTANT = Delays(boot=0, health_check=0, drain=0, delete=0)
DEFAULT_SETTINGS = LOCAL_SETTINGS.model_copy(update={"timing": Timing()})
TOKEN = "bench"


@dataclass
class Figure:
    measure: str
    ours: str
    baseline: str
    target: str
    reached: bool

    def __str__(self):
        return f"| {self.measure} | {self.ours} | {self.baseline} | {self.target} | {'yes' if self.reached else 'NO'} |"


class Bench:
    def __init__(self, cloud, server, temporal, env):
        self.cloud, self.server, self.temporal, self.env = cloud, server, temporal, env
        self.client = Client(temporal)
        self.inspector = Inspector(cloud)

    @contextmanager
    def worker(self, prelude=""):
        """A real worker process at the default timing. `prelude` is Python that runs in it first."""
        command = [sys.executable, "-c", f"{prelude}\nfrom orchestrator.cli.main import main; main()"]
        with process("worker", command=command, env=self.env, stderr=subprocess.DEVNULL) as worker:
            yield worker

    @contextmanager
    def serve(self):
        """A real `cloudops serve`. It gives the variables that send a command through it."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with process("serve", "--port", 0, "--json", env=self.env, **options) as server:
            url = next(found[0] for line in server.stdout if (found := re.search(r'http://[^"]+', line)))
            yield {"CLOUDOPS_URL": url, "CLOUDOPS_TOKEN": TOKEN}

    async def whole_process(self, command, env=None):
        """The seconds from its start to its end. It must succeed."""
        options = {"env": os.environ | self.env | (env or {}), "stdin": subprocess.DEVNULL, "capture_output": True}
        started = time.perf_counter()
        ran = await asyncio.to_thread(subprocess.run, command, text=True, **options)
        assert ran.returncode == 0, ran
        return time.perf_counter() - started

    async def start(self, stack, **changes):
        request = OperationRequest(operation_type="createServerGroup", stage_context=deploy_to(stack, **changes))
        return await self.client.start(request)

    async def deploy(self, stack, **changes):
        return succeeded(await self.client.wait(await self.start(stack, **changes)))

    async def running_clusters(self, count, prefix, **changes):
        """Clusters that have a v000, and whose locks have gone quiet."""
        stacks = add_clusters(self.cloud, count, prefix)
        await asyncio.gather(*(self.deploy(stack, **changes) for stack in stacks))
        await require_worker(self.temporal)
        await self.until_quiet()
        return stacks

    async def until_quiet(self):
        """Lets the locks of finished operations end."""
        await asyncio.sleep(Timing().stale_read_seconds)


@asynccontextmanager
async def bench(cloud, delays=INSTANT, settings=DEFAULT_SETTINGS):
    cloud.reset(delays)
    with tempfile.TemporaryDirectory() as folder:
        async with TemporalServer() as server:
            env = with_settings(
                cloud.environment | server.environment, folder, with_tokens(settings, **{TOKEN: ("write", "local")})
            )
            yield Bench(cloud, server, await server.connect(), env)


def spread(values, format):
    """The median, and the range if there is one."""
    low, median, high = (f"{each:{format}}" for each in (min(values), statistics.median(values), max(values)))
    return median if low == high else f"{median} ({low} to {high})"


def by_tool(seconds, tools):
    """Sorts the times of tools that took turns, and leaves out the first of each."""
    return [seconds[len(tools) + number :: len(tools)] for number in range(len(tools))]


def times_as_long(measure, ours, theirs, baseline, limit):
    """For two lists of seconds that were taken in turns."""
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    figure = f"{statistics.median(ours):.2f} s; {spread(ratios, '.2f')} times as long"
    baseline = f"{baseline}: {spread(theirs, '.2f')} s"
    return Figure(measure, figure, baseline, f"at most {limit}x", statistics.median(ratios) <= limit)


async def timed(awaitable):
    started = time.perf_counter()
    await awaitable
    return time.perf_counter() - started
