"""Plays seeded sequences of commands on the local cloud, and prints the shortest form of each that fails."""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

# Its environment keeps this process and its children from real AWS.
import tests.conftest  # noqa: F401
from tests.sequences import search
from tests.sequences.services import SERVICES


def tallies(job, numbers, processes):
    if processes == 1:
        yield from (job([number]) for number in numbers)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(job, [[number] for number in numbers])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.sequences", description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first sequence")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("-k", dest="only", default="", help="only services with this in their name")
    parser.add_argument("--no-shrinking", action="store_true", help="print each failure as it was found")
    parser.add_argument("--old-keys-only", action="store_true", help="leave out what the first release refuses")
    options = parser.parse_args()
    numbers = search.numbers_for(options.count, options.first, options.only)
    if not numbers or options.processes < 1:
        parser.error(f"The count and the processes must be above 0. The services are {', '.join(map(str, SERVICES))}.")
    job = partial(
        search.check, seed=options.seed, old_keys_only=options.old_keys_only, shrinking=not options.no_shrinking
    )
    total, started = search.Tally(), time.monotonic()
    for tally in tallies(job, numbers, options.processes):
        total += tally
        for problem in tally.problems:
            print(problem, end="\n\n", flush=True)
    seconds = time.monotonic() - started
    print(f"{total.sequences} sequences, {total.commands} commands, {len(total.problems)} problems, {seconds:.0f} s")
    sys.exit(bool(total.problems))


if __name__ == "__main__":
    main()
