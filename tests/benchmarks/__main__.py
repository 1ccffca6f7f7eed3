"""Runs the benchmarks that are named, or all of them, and prints the table of docs/performance.md."""

import asyncio
import sys

from providers.local.cloud import LocalCloud
from tests.benchmarks import (
    actions,
    bad_release,
    console,
    crowd,
    error_comparison,
    history,
    large_cluster,
    many_deploys,
    one_deploy,
    pipelines,
    polling,
    start_up,
    throughput,
)

BENCHMARKS = {
    "start-up": start_up.measure,
    "deploy": one_deploy.measure,
    "rollback": one_deploy.rollback,
    "polling": polling.measure,
    "actions": actions.measure,
    "throughput": throughput.measure,
    "shared-reads": many_deploys.shared_reads,
    "rate-limit": many_deploys.rate_limit,
    "reaction": many_deploys.reaction,
    "crowd": crowd.measure,
    "waiting": many_deploys.thousand_waiting,
    "large-cluster": large_cluster.measure,
    "bad-release": bad_release.losses,
    "errors": error_comparison.measure,
    "twin": error_comparison.twin,
    "going-back": bad_release.reaction,
    "pipelines": pipelines.measure,
    "history": history.measure,
    "console": console.measure,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from {', '.join(BENCHMARKS)}.")
    print("| Measure | cloudops | Baseline | Target | Reached |\n|---|---|---|---|---|", flush=True)
    missed = False
    with LocalCloud() as cloud:
        for name in sys.argv[1:] or BENCHMARKS:
            for figure in asyncio.run(BENCHMARKS[name](cloud)):
                print(figure, flush=True)
                missed |= not figure.reached
    sys.exit(missed)
