"""A service's tasks: where they listen, and why they stopped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import BaseModel

from providers.answers import each_of, one_of
from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.batching import batches
from providers.server_groups import Instance

Raw = Mapping[str, Any]


def last_part(arn: str) -> str:
    return arn.rpartition("/")[2]


def describe_tasks(aws: Aws, ecs_cluster: str, tasks: Sequence[str]) -> list[Raw]:
    """`tasks` are ARNs or ids."""
    asked = {last_part(each): each for each in tasks}

    def read(ids: list[str]) -> dict[str, Raw]:
        return {
            last_part(task["taskArn"]): task
            for batch in batches([asked[id] for id in ids], 100)
            for task in aws.ecs.describe_tasks(cluster=ecs_cluster, tasks=batch)["tasks"]
        }

    return each_of(aws.known(f"tasks in {last_part(ecs_cluster)}"), asked, read)


def last_listed(aws: Aws, service: Raw) -> list[str]:
    """The tasks that ECS wanted running when this run last asked. It says only which are worth describing first."""
    arns: list[str] = aws.once(f"tasks of {service['serviceArn']}", list)
    return arns


def running_tasks(aws: Aws, service: Raw) -> list[Raw]:
    """Those that ECS wants running. They are listed again unless the last ones all run, and make up its counts."""
    listed = last_listed(aws, service)
    at_rest = len(service.get("deployments", [])) == 1 and not service["pendingCount"]
    if listed and at_rest and len(listed) == service["runningCount"] == service["desiredCount"]:
        with ignoring(Kind.MISSING):
            tasks = describe_tasks(aws, service["clusterArn"], listed)
            if sum(task["lastStatus"] == task["desiredStatus"] == "RUNNING" for task in tasks) == len(listed):
                return oldest_first(tasks)
    return tasks_of(aws, service, ["RUNNING"])


def _list_tasks(aws: Aws, service: Raw, status: str) -> list[str]:
    selection: Any = {"cluster": service["clusterArn"], "serviceName": service["serviceName"], "desiredStatus": status}
    arns = [arn for page in aws.ecs.get_paginator("list_tasks").paginate(**selection) for arn in page["taskArns"]]
    if status == "RUNNING":
        aws.note(f"tasks of {service['serviceArn']}", arns)
    return arns


def tasks_of(aws: Aws, service: Raw, statuses: Sequence[str] = ("RUNNING", "STOPPED")) -> list[Raw]:
    """Lists a service's running, stopping and lately stopped tasks, oldest first. `statuses` are the desired ones."""
    ecs_cluster, arns = service["clusterArn"], []
    with ignoring(Kind.MISSING):
        # RUNNING comes first, so that a task that is told to stop between the two calls is not missed.
        for status in statuses:
            known = aws.known(f"{status} tasks")
            arns += one_of(known, service["serviceArn"], partial(_list_tasks, aws, service, status))
    tasks = describe_tasks(aws, ecs_cluster, arns)
    # ECS also lists the stopped tasks of a deleted service that had this name.
    return oldest_first(task for task in tasks if is_alive(task) or task["createdAt"] >= service["createdAt"])


def oldest_first(tasks: Iterable[Raw]) -> list[Raw]:
    """Of a task that was read twice, the later reading is kept."""
    distinct = {task["taskArn"]: task for task in tasks}
    return sorted(distinct.values(), key=lambda task: (task["createdAt"], task["taskArn"]))


class TaskKind(BaseModel):
    """The tasks of a service that have one revision and the same digests, and are not being stopped."""

    revision: str
    # By container. None for tasks that have yet to start.
    digests: dict[str, str] | None
    count: int = 0
    first_created: datetime
    last_created: datetime


def kinds_among(tasks: Iterable[Raw]) -> list[TaskKind]:
    kinds: dict[str, TaskKind] = {}
    for task in oldest_first(task for task in tasks if is_alive(task) and task["desiredStatus"] == "RUNNING"):
        revision, created = task["taskDefinitionArn"], task["createdAt"]
        pulled = {each["name"]: each["imageDigest"] for each in task.get("containers", []) if each.get("imageDigest")}
        digests = dict(sorted(pulled.items())) if task["lastStatus"] == "RUNNING" else None
        kind = kinds.setdefault(
            f"{revision} {digests}",
            TaskKind(revision=revision, digests=digests, first_created=created, last_created=created),
        )
        kind.count, kind.last_created = kind.count + 1, created
    return list(kinds.values())


def is_alive(task: Raw) -> bool:
    return task["lastStatus"] not in ("STOPPED", "DELETED")


def parse_task(task: Raw, *, has_health_check: bool) -> Instance:
    state, health = task["lastStatus"], task.get("healthStatus", "UNKNOWN")
    leaving = task["desiredStatus"] != "RUNNING"
    sound = health == "HEALTHY" or (health == "UNKNOWN" and not has_health_check)
    return Instance(
        id=last_part(task["taskArn"]),
        zone=task.get("availabilityZone", ""),
        state=state if sound or state != "RUNNING" else f"RUNNING with container health {health}",
        up=state == "RUNNING" and sound and not leaving,
        leaving=leaving,
        launched_from=task["taskDefinitionArn"],
    )


def hosts_of(aws: Aws, ecs_cluster: str, tasks: Sequence[Raw]) -> dict[str, str]:
    """The EC2 instance id of each container instance that lends these tasks its ports."""
    arns = {task["containerInstanceArn"] for task in tasks if "containerInstanceArn" in task and not _own_address(task)}
    return {
        host["containerInstanceArn"]: host["ec2InstanceId"]
        for batch in batches(sorted(arns), 100)
        for host in aws.ecs.describe_container_instances(cluster=ecs_cluster, containerInstances=batch)[
            "containerInstances"
        ]
    }


def endpoints(task: Raw, mapping: Raw, hosts: Mapping[str, str]) -> Iterator[tuple[str, int]]:
    """The target that ECS registers for a task under one of its service's load balancer mappings."""
    if address := _own_address(task):
        yield address, mapping["containerPort"]
        return
    for container in task.get("containers", []):
        for binding in container.get("networkBindings", []):
            wanted = (container["name"], binding.get("containerPort"))
            if wanted == (mapping["containerName"], mapping["containerPort"]):
                yield hosts.get(task.get("containerInstanceArn", ""), ""), binding["hostPort"]


def failed_checks(task: Raw) -> bool:
    return "health check" in task.get("stoppedReason", "").lower()


def failures_since(tasks: Sequence[Raw], since: datetime) -> list[Raw]:
    """Tasks that could not start, died, or were killed for failing checks; not those that someone stopped."""
    return [
        task
        for task in tasks
        if task["desiredStatus"] == "STOPPED"
        and (task.get("stoppingAt") or task.get("stoppedAt") or task["createdAt"]) >= since
        and (task.get("stopCode") in ("TaskFailedToStart", "EssentialContainerExited") or failed_checks(task))
    ]


def stop_reason(task: Raw) -> str:
    reason: str = task.get("stoppedReason") or task.get("stopCode", "no reason given")
    for container in task.get("containers", []):
        said = [container["reason"]] if container.get("reason", reason) not in reason else []
        if container.get("exitCode") is not None and task.get("stopCode") == "EssentialContainerExited":
            said.append(f"exit code {container['exitCode']}")
        if said:
            reason += f" ({container['name']}: {', '.join(said)})"
    return reason


def _own_address(task: Raw) -> str | None:
    details = {
        detail["name"]: detail["value"]
        for attachment in task.get("attachments", [])
        if attachment.get("type") == "ElasticNetworkInterface"
        for detail in attachment.get("details", [])
    }
    address: str | None = details.get("privateIPv4Address") or details.get("ipv6Address")
    return address
