"""Runs the benchmarks that are named, or all of them, and prints the table of docs/project/performance.md."""

import asyncio
import sys
import time
import traceback

from providers.local.cloud import LocalCloud
from tests.benchmarks import (
    actions,
    bad_release,
    calls,
    console,
    crowd,
    ecs_deploys,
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

# What one deploy costs. Together they take a few minutes, and the name "quick" stands for them.
QUICK = {
    "calls": calls.measure,
    "polling": polling.measure,
    "ecs-deploy": ecs_deploys.beside_ecs_deploy,
    "deploy": one_deploy.measure,
    "rollback": one_deploy.rollback,
    "start-up": start_up.measure,
    "services": ecs_deploys.many_beside_few,
}
BENCHMARKS = QUICK | {
    "ansible": one_deploy.beside_ansible,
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
# Several times what the longest takes. A run that is stuck retries for ever.
MAX_SECONDS = 900


def reached(name, cloud):
    """Prints its figures. One that breaks does not stop the rest."""
    started = time.monotonic()
    try:
        figures = asyncio.run(asyncio.wait_for(BENCHMARKS[name](cloud), MAX_SECONDS))
    except Exception:
        print(f"{name} broke: {traceback.format_exc()}", file=sys.stderr)
        return False
    print(*figures, sep="\n", flush=True)
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return all(figure.reached for figure in figures)


if __name__ == "__main__":
    names = [name for word in sys.argv[1:] for name in (QUICK if word == "quick" else [word])]
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from quick, {', '.join(BENCHMARKS)}.")
    print("| Measure | cloudops | Baseline | Target | Reached |\n|---|---|---|---|---|", flush=True)
    with LocalCloud() as cloud:
        missed = [name for name in names or BENCHMARKS if not reached(name, cloud)]
    sys.exit(f"Missed or broken: {', '.join(missed)}" if missed else 0)
