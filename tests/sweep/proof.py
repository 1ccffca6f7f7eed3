"""`make proof`: the evidence behind docs/project/reliability.md. Progress goes to stderr, and the figures to stdout."""

import argparse
import math
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

# Its environment keeps this process and its children from real AWS.
import tests.conftest  # noqa: F401
from tests.scenarios import EXAMPLE, scenarios
from tests.sequences import search
from tests.sweep import bound, jobs, mutations, paused_worker

PARTS = ("sweep", "interference", "redblack", "mutations", "sequences")
BASELINE_FAILURES = 0.04
GOAL = 1e-7
# Enough runs with three or more faults are sampled for the bound to come to this share of the goal.
MARGIN = 0.9
BASELINE_DEPLOYS = 10_000
# For each scenario, in each of the two sweeps.
TRIALS = 24
BATCHES = 20
SEQUENCES = 1000
# Added to the longest run seen with two faults, since a pair is run with one kind from each class.
SPARE_CALLS = 10


class Proof:
    def __init__(self, pool, options):
        self.pool = pool
        self.size, self.seed, self.only = options.size, options.seed, options.only
        self.trials = options.trials or max(1, round(TRIALS * options.size))
        self.started = time.monotonic()
        self.figures = {}
        self.problems = []

    def each(self, title, job, items, *arguments):
        futures = {self.pool.submit(job, item, *arguments): item for item in items}
        for done, future in enumerate(as_completed(futures), start=1):
            problems = getattr(future.result(), "problems", [])
            self.problems += problems
            elapsed = time.monotonic() - self.started
            print(f"[{elapsed:4.0f} s] {title} {done}/{len(futures)}: {futures[future]}", file=sys.stderr)
            for problem in problems[:5]:
                print(f"  PROBLEM {problem}", file=sys.stderr)
            if problems[5:]:
                print(f"  and {len(problems) - 5} more", file=sys.stderr)
        return [future.result() for future in futures]

    def tally(self, *arguments):
        return sum(self.each(*arguments), jobs.Tally())

    def scenarios(self):
        chosen = [each for each in scenarios() if any(word.lower() in str(each).lower() for word in self.only)]
        if not chosen:
            self.problems.append(f"No scenario is named like {self.only}.")
        return chosen

    def sweep(self):
        chosen = self.scenarios()
        tally = self.tally("sweep", jobs.sweep, map(str, chosen), self.trials, self.seed)
        operations = sum(each.name == EXAMPLE for each in chosen)
        self.figures["Fault sweep: operations, further scenarios"] = f"{operations}, {len(chosen) - operations}"
        self.figures["Fault sweep: runs, problems"] = f"{tally.runs:,} of {tally.possible:,}, {len(tally.problems)}"

    def interference(self):
        tallies = self.each("interference", jobs.interference, map(str, self.scenarios()), self.trials, self.seed)
        tally = sum(tallies, jobs.Tally())
        self.figures["Interference sweep: scenarios"] = sum(each.runs > 0 for each in tallies)
        self.figures["Interference sweep: runs, problems"] = (
            f"{tally.runs:,} of {tally.possible:,}, {len(tally.problems)}"
        )

    def redblack(self):
        numbers = range(1, len(self.pool.submit(jobs.red_black_calls).result()) + 1)
        rate = bound.rate_for(BASELINE_FAILURES, self.each("no retries", jobs.harm, numbers))
        self.figures["Red/black: AWS calls with no fault"] = len(numbers)
        self.figures["Fault rate for each call, p"] = f"{rate:.5f}"
        count = self.per_batch(BASELINE_DEPLOYS)
        failed, deploys = (
            sum(self.each("baseline", jobs.baseline, range(BATCHES), count, rate, self.seed)),
            count * BATCHES,
        )
        self.figures["With no retries at p: deploys failed"] = f"{failed:,} of {deploys:,} ({failed / deploys:.2%})"

        singles = self.tally("single faults", jobs.singles, numbers)
        pairs = self.tally("pairs", jobs.pairs, numbers, self.size, self.seed)
        calls = max(singles.most_calls, pairs.most_calls) + SPARE_CALLS
        chance = bound.chance_of_three_or_more(calls, rate)
        count = self.per_batch(bound.clean_runs_for(MARGIN * GOAL / chance))
        many = self.tally("three or more", jobs.samples, range(BATCHES), count, calls, rate, self.seed)
        for title, tally in (("One fault", singles), ("Two faults", pairs), ("Three or more faults", many)):
            self.figures[f"{title}: runs, problems"] = f"{tally.runs:,}, {len(tally.problems)}"
        if self.size < 1 or singles.problems or pairs.problems or many.problems:
            self.figures["Failure rate at p"] = "no bound: that takes a full run with no problem"
            return
        share = bound.share_at_most(many.runs)
        self.figures["Calls in a run with up to two faults, at most, N"] = calls
        self.figures["Chance of three or more faults in N calls"] = f"{chance:.2e}"
        self.figures["Share of those runs that fail, at most (95%)"] = f"{share:.3%}"
        self.figures["**Failure rate at p, at most (95%)**"] = f"**{chance * share:.7%}**"
        if chance * share >= GOAL:
            self.problems.append(f"The bound is not under {GOAL:.5%}.")

    def mutations(self):
        # It spends its time waiting for timeouts, so it starts first.
        unfenced = self.pool.submit(paused_worker.problem_without_the_fence)
        names = list(mutations.MUTATIONS)
        found = dict(zip(names, self.each("mutations", mutations.first_problem, names), strict=True))
        for name, problem in (found | {"the fence": unfenced.result()}).items():
            self.figures[f"Without {name}"] = f"caught: {problem[:200]}" if problem else "NOT CAUGHT"
            if not problem:
                self.problems.append(f"The sweep does not notice the loss of {name}.")

    def sequences(self):
        batches = search.batches(math.ceil(SEQUENCES * self.size))
        tally = sum(self.each("sequences", search.check, batches, self.seed), search.Tally())
        self.figures["Sequences, commands, problems"] = (
            f"{tally.sequences:,}, {tally.commands:,}, {len(tally.problems)}"
        )

    def per_batch(self, total):
        return math.ceil(total * self.size / BATCHES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--size", type=float, default=1, help="the share of runs to make; above 1, more are sampled")
    parser.add_argument("--trials", type=int, help=f"for each scenario in a sweep; by default {TRIALS} times the size")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("-k", dest="only", nargs="+", default=[""], help="sweep only scenarios with one of these words")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS) or options.size <= 0:
        parser.error(f"The parts are {', '.join(PARTS)}, and the size must be above 0.")
    with ProcessPoolExecutor(options.processes, multiprocessing.get_context("spawn")) as pool:
        proof = Proof(pool, options)
        for part in options.parts:
            getattr(proof, part)()
    minutes = (time.monotonic() - proof.started) / 60
    proof.figures["Size, seed, processes, minutes"] = (
        f"{options.size:g}, {options.seed}, {options.processes}, {minutes:.1f}"
    )
    print("| Figure | Value |\n|---|---|")
    for name, value in proof.figures.items():
        print(f"| {name} | {value} |")
    if proof.problems:
        sys.exit(f"{len(proof.problems)} problems. The first: {proof.problems[0]}")


if __name__ == "__main__":
    main()
