"""`cloudops --version` and `--help`, as whole processes, beside importing Typer alone."""

import resource
import statistics
import subprocess
import sys

from tests.benchmarks.harness import Figure, spread
from tests.support.cli import CLOUDOPS

RUNS = 21
BASELINE = [sys.executable, "-c", "import typer"]


def cpu_seconds(command):
    """Neither waits for anything, so this is how long they take on an idle machine."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def beside_typer(flag):
    # The first pair only warms the caches.
    pairs = [(cpu_seconds([*CLOUDOPS, flag]), cpu_seconds(BASELINE)) for _ in range(RUNS + 1)][1:]
    ours, typer = (spread([1000 * seconds for seconds in each], ".0f") for each in zip(*pairs, strict=True))
    ratios = [mine / theirs for mine, theirs in pairs]
    return Figure(
        f"`cloudops {flag}`, in CPU time",
        f"{ours} ms; {spread(ratios, '.2f')} times as long",
        f'`python -c "import typer"`: {typer} ms',
        "at most 2x",
        statistics.median(ratios) <= 2,
    )


async def measure(_cloud):
    return [beside_typer("--version"), beside_typer("--help")]
