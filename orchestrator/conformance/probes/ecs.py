"""How ECS takes tasks and services away."""

from collections.abc import Callable

from orchestrator.conformance.probe import expect, probe
from orchestrator.conformance.sandbox import Sandbox

LIFE_CYCLE = "ECS guide, Task lifecycle"


def _drains_first(sandbox: Sandbox, label: str, stop: Callable[[str, str], object]) -> tuple[bool, str]:
    """Whether the task's target was let go of before its container was stopped, and the states that showed it."""
    ecs, cluster, target_group = sandbox.aws.ecs, sandbox.ecs_cluster, sandbox.target_group(label, "ip")
    service = sandbox.service(label, 1, target_group)
    address = sandbox.healthy_target(target_group)
    task = sandbox.until("the task", lambda: ecs.list_tasks(cluster=cluster, serviceName=service)["taskArns"])[0]
    stop(service, task)
    seen: list[tuple[str, str]] = []

    def stopped() -> bool:
        # In this order, a target that is healthy was so after the task had that status.
        status = ecs.describe_tasks(cluster=cluster, tasks=[task])["tasks"][0]["lastStatus"]
        if (both := (status, sandbox.target_states(target_group).get(address, "gone"))) not in seen:
            seen.append(both)
        return status == "STOPPED"

    sandbox.until("the task to stop", stopped, every=sandbox.timing.poll_seconds / 3)
    drained = any(state == "draining" for status, state in seen if status in ("RUNNING", "DEACTIVATING"))
    too_soon = any(state == "healthy" for status, state in seen if status not in ("RUNNING", "DEACTIVATING"))
    return drained and not too_soon, "; ".join(f"{status} and {state}" for status, state in seen)


@probe("A service that is scaled in drains a task before it stops it.", source=LIFE_CYCLE)
def scale_in_drains_first(sandbox: Sandbox) -> str:
    ecs, cluster = sandbox.aws.ecs, sandbox.ecs_cluster
    first, states = _drains_first(
        sandbox, "scaled", lambda service, _: ecs.update_service(cluster=cluster, service=service, desiredCount=0)
    )
    expect(first, states)
    return states


@probe("Does StopTask drain a service's task before it stops it?", source=LIFE_CYCLE, open_question=True)
def stop_task_drains_first(sandbox: Sandbox) -> str:
    ecs, cluster = sandbox.aws.ecs, sandbox.ecs_cluster
    first, states = _drains_first(sandbox, "stopped", lambda _, task: ecs.stop_task(cluster=cluster, task=task))
    return f"{'Yes' if first else 'No'}: {states}"


@probe(
    "A deleted service is described as DRAINING while its tasks stop, listed or not.", source="ECS API, DeleteService"
)
def service_deletion(sandbox: Sandbox) -> str:
    ecs, cluster, target_group = sandbox.aws.ecs, sandbox.ecs_cluster, sandbox.target_group("deleted", "ip")
    service = sandbox.service("deleted", 1, target_group)
    sandbox.healthy_target(target_group)
    ecs.delete_service(cluster=cluster, service=service, force=True)

    def status_once_deleted() -> str | None:
        described = ecs.describe_services(cluster=cluster, services=[service])["services"]
        status = described[0]["status"] if described else "missing"
        return None if status == "ACTIVE" else status

    status = sandbox.until("the deletion", status_once_deleted)
    expect(status == "DRAINING", f"It was {status}.")
    listed = any(arn.endswith(f"/{service}") for arn in ecs.list_services(cluster=cluster)["serviceArns"])
    return f"It was DRAINING, and {'still' if listed else 'no longer'} listed."
