"""Reads ECS services as server groups. An "ECS cluster" is where a service runs; a "cluster" is Spinnaker's."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from providers.answers import each_of, one_of
from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.containers import balanced_container
from providers.aws.ecs.definitions import definition_of
from providers.aws.ecs.limits import CEILING, limits_of
from providers.aws.ecs.sizing import PARKED_TAG, SCALING_KINDS, Bounds, Parked, Sizing
from providers.aws.ecs.tasks import (
    Raw,
    TaskKind,
    endpoints,
    hosts_of,
    is_alive,
    kinds_among,
    last_part,
    parse_task,
    tasks_of,
)
from providers.aws.elb.targets import TargetState, target_group_endpoints
from providers.aws.elb.weights import read_shares
from providers.aws.managed_by import managing_tool
from providers.aws.marks import marks_in
from providers.aws.steps import Read
from providers.batching import batches
from providers.outcomes import NotYet
from providers.server_groups import Capacity, ServerGroup
from providers.service_names import NameSearch, NamesFound

DIMENSION: Any = {"ServiceNamespace": "ecs", "ScalableDimension": "ecs:service:DesiredCount"}


class EcsService(ServerGroup):
    ecs_cluster: str
    task_definition: str
    # Wholly or partly disabled.
    held_back: bool
    # Whether it has a scalable target.
    scalable: bool
    # The one behind its first load balancer.
    main_container: str | None = None
    # By load balancer, then by task: the (target id, port) pairs that ECS registers.
    endpoints: dict[str, dict[str, list[tuple[str, int]]]] = {}
    # Why its desired count is not ours to set, if it is not.
    foreign: str | None = None
    # These two are None in what an earlier release read.
    task_kinds: list[TaskKind] | None = None
    deployment_configuration: dict[str, Any] | None = None

    @property
    def launches_from(self) -> str:
        return self.task_definition


def resource_id(ecs_cluster: str, service: str) -> str:
    return f"service/{ecs_cluster}/{service}"


def scalable(ecs_cluster: str, service: str) -> dict[str, Any]:
    """How Application Auto Scaling names a service's desired count."""
    return {"ResourceId": resource_id(ecs_cluster, service), **DIMENSION}


def tags_of(raw: Raw) -> dict[str, str]:
    return {tag["key"]: tag.get("value", "") for tag in raw.get("tags", [])}


def primary_deployment(raw: Raw) -> Raw:
    return next((each for each in raw.get("deployments", []) if each["status"] == "PRIMARY"), {})


def ecs_clusters(aws: Aws) -> list[str]:
    pages = aws.ecs.get_paginator("list_clusters").paginate()
    listed = (last_part(arn) for page in pages for arn in page["clusterArns"])
    return one_of(aws.known("lists"), "ECS clusters", lambda: sorted(listed))


def describe_services(aws: Aws, ecs_cluster: str, names: Sequence[str]) -> list[Raw]:
    """Describes services, leaving out the deleted ones that ECS goes on listing as INACTIVE."""

    def read(unknown: list[str]) -> dict[str, Raw]:
        found: dict[str, Raw] = {}
        with ignoring(Kind.MISSING):
            for batch in batches(unknown, 10):
                reply = aws.ecs.describe_services(cluster=ecs_cluster, services=batch, include=["TAGS"])
                found |= {raw["serviceName"]: raw for raw in reply["services"] if raw["status"] != "INACTIVE"}
        for name, raw in found.items():
            aws.note(f"labels of {resource_id(ecs_cluster, name)}", (raw["serviceArn"], len(raw.get("tags", []))))
        return found

    return each_of(aws.known(f"services in {ecs_cluster}"), map(last_part, names), read)


def describe_service(aws: Aws, ecs_cluster: str, name: str) -> Raw | None:
    return next(iter(describe_services(aws, ecs_cluster, [name])), None)


def known_service(aws: Aws, ecs_cluster: str, name: str) -> Raw:
    """Reads a service that was just read or made, and so should be there."""
    raw = describe_service(aws, ecs_cluster, name)
    if raw is None:
        raise NotYet(f"ECS does not list the service {name}")
    return raw


def arn_and_tag_count(aws: Aws, ecs_cluster: str, name: str) -> tuple[str, int]:
    """As this run last read them. The ARN cannot be worked out, since an old service's leaves out its ECS cluster."""

    def read() -> tuple[str, int]:
        raw = known_service(aws, ecs_cluster, name)
        return raw["serviceArn"], len(raw.get("tags", []))

    found: tuple[str, int] = aws.once(f"labels of {resource_id(ecs_cluster, name)}", read)
    return found


def service_names(aws: Aws, ecs_cluster: str) -> list[str]:
    with ignoring(Kind.MISSING):
        pages = aws.ecs.get_paginator("list_services").paginate(cluster=ecs_cluster, PaginationConfig={"PageSize": 100})
        return [last_part(arn) for page in pages for arn in page["serviceArns"]]
    return []


def services_matching(aws: Aws, pattern: str, only_in: str | None = None) -> list[Raw]:
    found: list[Raw] = []
    for ecs_cluster in [only_in] if only_in else ecs_clusters(aws):
        names = [name for name in service_names(aws, ecs_cluster) if re.fullmatch(pattern, name)]
        found += describe_services(aws, ecs_cluster, names)
    return sorted(found, key=lambda raw: (raw["createdAt"], raw["serviceName"]))


def read_sizings(aws: Aws, services: Sequence[Raw]) -> list[Sizing]:
    ids = [resource_id(last_part(raw["clusterArn"]), raw["serviceName"]) for raw in services]
    known = aws.known("bounds")
    each_of(known, ids, lambda unknown: dict.fromkeys(unknown) | _read_bounds(aws, unknown))
    return [
        Sizing(count=raw["desiredCount"], bounds=known[id], parked=Parked.from_tag(tags_of(raw).get(PARKED_TAG, "")))
        for raw, id in zip(services, ids, strict=True)
    ]


def _read_bounds(aws: Aws, ids: list[str]) -> dict[str, Bounds]:
    paginator = aws.application_autoscaling.get_paginator("describe_scalable_targets")
    return {
        target["ResourceId"]: Bounds(
            min=target["MinCapacity"],
            max=target["MaxCapacity"],
            suspended=tuple(kind for kind in SCALING_KINDS if target.get("SuspendedState", {}).get(f"{kind}Suspended")),
        )
        for batch in batches(ids, 50)
        for page in paginator.paginate(ResourceIds=batch, **DIMENSION)
        for target in page["ScalableTargets"]
    }


def sizing_for_health(aws: Aws, raw: Raw) -> Sizing:
    """Its bounds are read only where they decide whether it is disabled, and so what size it has."""
    if raw["desiredCount"] and PARKED_TAG not in tags_of(raw):
        return Sizing(count=raw["desiredCount"])
    return read_sizings(aws, [raw])[0]


def has_health_check(aws: Aws, task_definition: str) -> bool | None:
    """Whether the task definition has a health check.

    None while ECS does not show a revision that was just registered.
    """
    if not (definition := definition_of(aws, task_definition)):
        return None
    return any("healthCheck" in each and each.get("essential", True) for each in definition["containerDefinitions"])


def parse_service(aws: Aws, raw: Raw, sizing: Sizing, tasks: Sequence[Raw]) -> EcsService:
    alive = [task for task in tasks if is_alive(task)]
    # UNKNOWN is what ECS says both of a task with no health check, and of one that has yet to pass it.
    undecided = {task["taskDefinitionArn"] for task in alive if task.get("healthStatus", "UNKNOWN") == "UNKNOWN"}
    checked = {arn for arn in sorted(undecided) if has_health_check(aws, arn) is not False}
    mappings, configuration = raw.get("loadBalancers", []), raw.get("deploymentConfiguration", {})
    strategy = configuration.get("strategy", "ROLLING")
    hosts = hosts_of(aws, raw["clusterArn"], alive) if mappings else {}
    targets: dict[str, dict[str, list[tuple[str, int]]]] = {}
    for mapping in mappings:
        by_task = targets.setdefault(_balancer_in_use(aws, mapping, alive, hosts), {})
        for task in alive:
            by_task.setdefault(last_part(task["taskArn"]), []).extend(endpoints(task, mapping, hosts))
    return EcsService(
        name=raw["serviceName"],
        created=raw["createdAt"],
        capacity=sizing.capacity,
        disabled=sizing.disabled,
        deleting=raw["status"] != "ACTIVE",
        owner=tags_of(raw).get(OWNER_TAG),
        managed_by=managing_tool(tags_of(raw)),
        marks=marks_in(tags_of(raw)),
        instances=[parse_task(task, has_health_check=task["taskDefinitionArn"] in checked) for task in alive],
        load_balancers=[name for name in targets if not name.startswith("arn:")],
        target_groups=[name for name in targets if name.startswith("arn:")],
        ecs_cluster=last_part(raw["clusterArn"]),
        task_definition=raw.get("taskDefinition", ""),
        held_back=sizing.held_back,
        scalable=sizing.bounds is not None,
        main_container=balanced_container(raw),
        endpoints=targets,
        foreign=_foreign(raw),
        task_kinds=kinds_among(alive),
        deployment_configuration=configuration,
        stops_first=strategy == "ROLLING" and limits_of(configuration)[CEILING] <= 100,
        own_strategy=None if strategy == "ROLLING" else strategy,
    )


def _balancer_in_use(aws: Aws, mapping: Raw, tasks: Sequence[Raw], hosts: Mapping[str, str]) -> str:
    """A service that has used ECS's blue/green has two target groups, and stays in whichever it was left in.

    During a deployment its tasks are in both. Then it is the one with more of the traffic.
    """
    named: str = mapping.get("targetGroupArn") or mapping["loadBalancerName"]
    if not (alternate := mapping.get("advancedConfiguration", {}).get("alternateTargetGroupArn")):
        return named
    own = {each for task in tasks if task["desiredStatus"] == "RUNNING" for each in endpoints(task, mapping, hosts)}
    holding = [arn for arn in (named, alternate) if not own.isdisjoint(_not_draining(aws, arn))]
    if len(holding) == 1:
        return holding[0]
    shares = read_shares(aws, {named, alternate})
    return alternate if shares.get(alternate, 0) > shares.get(named, 0) else named


def _not_draining(aws: Aws, target_group: str) -> set[tuple[str, int | None]]:
    """A new task may have the host's port that an old one has just given up."""
    targets = target_group_endpoints(aws, target_group)
    return {key for key, target in targets.items() if target.state is not TargetState.DRAINING}


def read_services(aws: Aws, services: Sequence[Raw]) -> list[EcsService]:
    sizings = read_sizings(aws, services)
    return [parse_service(aws, raw, sizing, tasks_of(aws, raw)) for raw, sizing in zip(services, sizings, strict=True)]


def _foreign(raw: Raw) -> str | None:
    if raw.get("schedulingStrategy") == "DAEMON":
        return "it is a daemon service"
    controller = raw.get("deploymentController", {}).get("type", "ECS")
    if controller == "CODE_DEPLOY":
        return (
            "its deployment controller is CODE_DEPLOY. To move it to ECS's own blue/green, which cloudops deploys, "
            "update the service with the controller ECS, the strategy BLUE_GREEN, and an advancedConfiguration for "
            "each load balancer"
        )
    return None if controller == "ECS" else f"its deployment controller is {controller}"


class FindEcsServiceNames(Read[NamesFound]):
    search: NameSearch
    # The others are listed only if this one lacks the service, so as to say where it is.
    ecs_cluster: str | None = None

    def run(self, aws: Aws) -> NamesFound:
        if self.ecs_cluster and (found := self._in(aws, self.ecs_cluster)).groups:
            return found
        names = {ecs_cluster: service_names(aws, ecs_cluster) for ecs_cluster in ecs_clusters(aws)}
        found = self.search.among(name for listed in names.values() for name in listed)
        found.ecs_clusters = [place for place, listed in names.items() if not set(found.groups).isdisjoint(listed)]
        return found

    def _in(self, aws: Aws, ecs_cluster: str) -> NamesFound:
        # ECS refuses a name that no ECS cluster could have.
        with ignoring(Kind.REFUSED):
            found = self.search.among(service_names(aws, ecs_cluster))
            return found.model_copy(update={"ecs_clusters": [ecs_cluster]})
        return NamesFound()


class FindEcsServices(Read[list[EcsService]]):
    """A name is unique only within an ECS cluster, so there may be several."""

    group: str
    # None looks in all of them.
    ecs_cluster: str | None = None

    def run(self, aws: Aws) -> list[EcsService]:
        if not re.fullmatch(r"[\w-]{1,255}", self.group, re.ASCII):
            return []
        places = [self.ecs_cluster] if self.ecs_cluster else ecs_clusters(aws)
        return read_services(aws, [raw for place in places for raw in describe_services(aws, place, [self.group])])


class ListEcsServices(Read[list[EcsService]]):
    """The services whose whole name matches, oldest first."""

    pattern: str
    # None looks in all of them.
    ecs_cluster: str | None = None
    without: str | None = None

    def run(self, aws: Aws) -> list[EcsService]:
        found = services_matching(aws, self.pattern, self.ecs_cluster)
        return read_services(aws, [raw for raw in found if raw["serviceName"] != self.without])


class ReadEcsSizing(Read[Sizing]):
    ecs_cluster: str
    group: str

    def run(self, aws: Aws) -> Sizing:
        return read_sizings(aws, [known_service(aws, self.ecs_cluster, self.group)])[0]


class FindEcsCapacity(Read[Capacity | None]):
    """None if the service is gone, or going."""

    ecs_cluster: str
    group: str

    def run(self, aws: Aws) -> Capacity | None:
        raw = describe_service(aws, self.ecs_cluster, self.group)
        return read_sizings(aws, [raw])[0].capacity if raw and raw["status"] == "ACTIVE" else None
