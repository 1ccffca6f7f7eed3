"""`make fuzz`: feeds damaged input to each reader, under a cap on time and on memory."""

import argparse
import random
import resource
import signal
import sys
import time
import traceback

from tests.fuzz.targets import TARGETS

# Temporal fails a workflow task that takes longer.
MAX_CPU_SECONDS = 2
MAX_MEMORY_BYTES = 512 * 2**20


class OutOfTime(BaseException):
    """Not an `Exception`, so that no reader can take it for bad input."""


def stop(*_):
    raise OutOfTime(f"over {MAX_CPU_SECONDS} s of CPU")


def fuzz(name, size, seed):
    """Returns the number of problems."""
    problems, slowest = 0, 0.0
    for number in range(size):
        given, read = TARGETS[name](random.Random(f"{seed}/{number}"))
        started = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
            try:
                read()
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, OutOfTime):
            problems += 1
            print(f"PROBLEM {name}, input {number}: {given!a:.300}\n{traceback.format_exc(-4)[-900:]}")
        slowest = max(slowest, time.process_time() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{name}: {size:,} inputs, {problems} problems, slowest {slowest:.2f} s, process peak {peak:.0f} MiB",
        flush=True,
    )
    return problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS, metavar="TARGET", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--size", type=int, default=2000, help="inputs for each target")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    signal.signal(signal.SIGPROF, stop)
    sys.exit(bool(sum(fuzz(name, options.size, options.seed) for name in options.targets)))
