"""ECS's calls on services and their tasks, answered from `ecs_tasks`, with AWS's refusals and idempotency."""

from typing import Any

from moto.core.exceptions import ServiceException
from moto.ecs.exceptions import InvalidParameterException, ServiceNotFoundException
from moto.elbv2.models import elbv2_backends

from providers.local.patches.ecs_blue_green import deploy_by_strategy, has_strategy
from providers.local.patches.ecs_calls import Json, answers
from providers.local.patches.ecs_definitions import find_definition
from providers.local.patches.ecs_deployments import deployments
from providers.local.patches.ecs_tasks import Service, SimulatedTask, deploy, reconcile, services, stop
from providers.local.simulation import simulation

# Settings that ECS does not show on the service itself.
ONLY_ON_REVISION = ("gatewayConnectors", "monitoring")
ONLY_ON_DEPLOYMENT = ("serviceConnectConfiguration", "volumeConfigurations", "vpcLatticeConfigurations")
DEFAULTS = {
    "desiredCount": 0,
    "loadBalancers": [],
    "serviceRegistries": [],
    "placementConstraints": [],
    "placementStrategy": [],
    "healthCheckGracePeriodSeconds": 0,
    "deploymentConfiguration": {"minimumHealthyPercent": 100, "maximumPercent": 200},
    "deploymentController": {"type": "ECS"},
    "schedulingStrategy": "REPLICA",
    "enableExecuteCommand": False,
    "propagateTags": "NONE",
    "tags": [],
}


def _in_cluster(backend: Any, request: Json) -> dict[str, Service]:
    ecs_cluster = backend._get_cluster(request.get("cluster", "default")).name
    return {name: service for (place, name), service in services(backend).items() if place == ecs_cluster}


def _named(backend: Any, request: Json, key: str = "service") -> Service:
    service = _in_cluster(backend, request).get(request[key].rpartition("/")[2])
    if service is None:
        raise ServiceNotFoundException()
    return service


def _described(service: Service, *, tags: bool = True) -> Json:
    states = [task.raw["lastStatus"] for task in service.tasks]
    counts = {"runningCount": states.count("RUNNING"), "pendingCount": states.count("PENDING")}
    hidden = (*ONLY_ON_REVISION, *([] if tags else ["tags"]))
    revisions = {"currentServiceRevisions": [{"arn": _revision(service)["serviceRevisionArn"]}]}
    deployment = service.deployment | {key: service.raw[key] for key in ONLY_ON_DEPLOYMENT if key in service.raw}
    shown = {key: value for key, value in service.raw.items() if key not in hidden}
    # An earlier deployment is listed for as long as it has tasks.
    earlier = {task.raw["startedBy"]: task.raw["taskDefinitionArn"] for task in service.tasks if task.alive}
    active = [
        {"id": id, "status": "ACTIVE", "taskDefinition": arn} for id, arn in earlier.items() if id != deployment["id"]
    ]
    return shown | counts | revisions | {"deployments": [deployment, *active]}


def _revision(service: Service) -> Json:
    return service.latest.revision() | {key: service.raw[key] for key in ONLY_ON_REVISION if key in service.raw}


def _active_definition(backend: Any, name: str) -> Json:
    definition = find_definition(backend, name)
    if definition["status"] != "ACTIVE":
        raise ServiceException("ClientException", "TaskDefinition is inactive")
    return definition


def _discovery_names(raw: Json) -> set[tuple[str | None, str]]:
    """The names that it serves under in Service Connect, each with its namespace."""
    connect = raw.get("serviceConnectConfiguration", {})
    served = connect.get("services", []) if connect.get("enabled") else []
    return {(connect.get("namespace"), each.get("discoveryName") or each["portName"]) for each in served}


def _check_discovery_names(backend: Any, raw: Json) -> None:
    for other in services(backend).values():
        if other.raw["status"] != "INACTIVE" and _discovery_names(raw) & _discovery_names(other.raw):
            raise InvalidParameterException(f"SC service is already used by {other.raw['serviceArn']}")


def _check(backend: Any, raw: Json, definition: Json) -> None:
    awsvpc = definition.get("networkMode") == "awsvpc"
    if awsvpc != ("networkConfiguration" in raw):
        raise InvalidParameterException(
            "Network Configuration must be provided when, and only when, networkMode is awsvpc."
        )
    groups = elbv2_backends[backend.account_id][backend.region_name].target_groups
    ports = {
        (container["name"], each["containerPort"])
        for container in definition["containerDefinitions"]
        for each in container.get("portMappings", [])
    }
    for mapping in raw["loadBalancers"]:
        name, port, group = (
            mapping["containerName"],
            mapping["containerPort"],
            groups.get(mapping.get("targetGroupArn")),
        )
        if (name, port) not in ports:
            raise InvalidParameterException(f"The container {name} did not have a container port {port} defined.")
        if group is None or (group.target_type == "ip") != awsvpc:
            raise InvalidParameterException("The target group does not exist, or does not suit the network mode.")


@answers
def create_service(backend: Any, request: Json) -> Json:
    """The same token and arguments give the same service. A name is taken until its service is INACTIVE."""
    cluster, name = backend._get_cluster(request.get("cluster", "default")), request["serviceName"]
    existing = services(backend).get((cluster.name, name))
    if existing and "clientToken" in request and existing.request == request:
        return {"service": _described(existing)}
    if existing and existing.raw["status"] == "DRAINING":
        raise InvalidParameterException("Unable to Start a service that is still Draining.")
    if existing and existing.raw["status"] == "ACTIVE":
        raise InvalidParameterException("Creation of service was not idempotent.")
    definition = _active_definition(backend, request["taskDefinition"])
    raw: Json = DEFAULTS | {key: value for key, value in request.items() if key not in ("cluster", "clientToken")}
    if "launchType" not in raw and "capacityProviderStrategy" not in raw:
        strategy = cluster.default_capacity_provider_strategy
        raw |= {"capacityProviderStrategy": strategy} if strategy else {"launchType": "EC2"}
    _check(backend, raw, definition)
    _check_discovery_names(backend, raw)
    raw |= {
        "serviceArn": f"{cluster.arn.replace(':cluster/', ':service/')}/{name}",
        "clusterArn": cluster.arn,
        "status": "ACTIVE",
        "createdAt": simulation.now(),
        "events": [],
    }
    # As on AWS, the stopped tasks of a former service of this name are still listed.
    service = services(backend)[cluster.name, name] = Service(backend, raw, definition, request)
    service.tasks = list(existing.tasks) if existing else []
    deploy(service, definition)
    service.latest.swapped = False if has_strategy(raw) else None
    return {"service": _described(service)}


@answers
def update_service(backend: Any, request: Json) -> Json:
    service = _named(backend, request)
    if service.raw["status"] != "ACTIVE":
        raise ServiceException("ServiceNotActiveException", "Service was not ACTIVE.")
    no_settings = ("cluster", "service", "taskDefinition", "forceNewDeployment")
    changes = {key: value for key, value in request.items() if key not in no_settings}
    definition = (
        _active_definition(backend, request["taskDefinition"]) if "taskDefinition" in request else service.definition
    )
    if set(changes) != {"desiredCount"} or definition is not service.definition:
        _check(backend, service.raw | changes, definition)
    service.raw |= changes
    if definition is service.definition and not request.get("forceNewDeployment"):
        reconcile(service)
    elif has_strategy(service.raw):
        deploy_by_strategy(service, definition)
    else:
        deploy(service, definition)
    return {"service": _described(service)}


@answers
def delete_service(backend: Any, request: Json) -> Json:
    """The service is DRAINING until its last task has stopped."""
    service = _named(backend, request)
    if service.raw["desiredCount"] and not request.get("force"):
        raise InvalidParameterException("The service cannot be stopped while it is scaled above 0.")
    if service.raw["status"] == "ACTIVE":
        service.raw |= {"status": "DRAINING", "desiredCount": 0}
        reconcile(service)
    return {"service": _described(service)}


@answers
def list_services(backend: Any, request: Json) -> Json:
    """A DRAINING service is not listed, though its name is still taken."""
    listed = _in_cluster(backend, request).values()
    return {"serviceArns": [each.raw["serviceArn"] for each in listed if each.raw["status"] == "ACTIVE"]}


@answers
def describe_services(backend: Any, request: Json) -> Json:
    if not 0 < len(request["services"]) <= 10:
        raise InvalidParameterException("service names can have at most 10 items, and cannot be empty.")
    known, names = _in_cluster(backend, request), [each.rpartition("/")[2] for each in request["services"]]
    return {
        "services": [
            _described(known[name], tags="TAGS" in request.get("include", [])) for name in names if name in known
        ],
        "failures": [{"arn": name, "reason": "MISSING"} for name in names if name not in known],
    }


@answers
def describe_service_revisions(backend: Any, request: Json) -> Json:
    """Of an earlier revision, only the task definition and the images are kept."""
    revisions = [each.revision() for each in deployments(backend) if each.superseded]
    revisions += map(_revision, services(backend).values())
    wanted = request["serviceRevisionArns"]
    return {"serviceRevisions": [each for each in revisions if each["serviceRevisionArn"] in wanted], "failures": []}


def _tasks(backend: Any, request: Json) -> dict[str, tuple[Service, SimulatedTask]]:
    return {
        task.raw["taskArn"].rpartition("/")[2]: (service, task)
        for service in _in_cluster(backend, request).values()
        for task in service.tasks
    }


@answers
def list_tasks(backend: Any, request: Json) -> Json:
    if "serviceName" in request:
        tasks = _named(backend, request, "serviceName").tasks
    else:
        tasks = [task for _, task in _tasks(backend, request).values()]
    status = request.get("desiredStatus", "RUNNING")
    return {"taskArns": [task.raw["taskArn"] for task in tasks if task.raw["desiredStatus"] == status]}


@answers
def describe_tasks(backend: Any, request: Json) -> Json:
    if not 0 < len(request["tasks"]) <= 100:
        raise InvalidParameterException("Tasks cannot be empty, or longer than 100.")
    known, ids = _tasks(backend, request), [each.rpartition("/")[2] for each in request["tasks"]]
    return {
        "tasks": [known[each][1].raw for each in ids if each in known],
        "failures": [{"arn": each, "reason": "MISSING"} for each in ids if each not in known],
    }


@answers
def stop_task(backend: Any, request: Json) -> Json:
    """Its service replaces it."""
    found = _tasks(backend, request).get(request["task"].rpartition("/")[2])
    if found is None:
        raise InvalidParameterException("The referenced task was not found.")
    service, task = found
    reason = request.get("reason", "Task stopped by user")
    stop(service, task, "UserInitiated", reason, drains=not simulation.unknowns.stops_undrained)
    reconcile(service)
    return {"task": task.raw}


@answers
def update_task_protection(backend: Any, request: Json) -> Json:
    """As the API's UpdateTaskProtection has it: for two hours unless told, and only for the tasks of a service."""
    seconds = 60 * request.get("expiresInMinutes", 120) if request["protectionEnabled"] else 0
    known = _tasks(backend, request)
    for service, task in [known[id] for each in request["tasks"] if (id := each.rpartition("/")[2]) in known]:
        task.protected_until = simulation.later(seconds)
        simulation.after(seconds, reconcile, service)
    return _protection(backend, request)


def _protection(backend: Any, request: Json) -> Json:
    known, ids = _tasks(backend, request), [each.rpartition("/")[2] for each in request["tasks"]]
    return {
        "protectedTasks": [
            {"taskArn": task.raw["taskArn"], "protectionEnabled": task.protected}
            | ({"expirationDate": task.protected_until} if task.protected else {})
            for _, task in (known[each] for each in ids if each in known)
        ],
        "failures": [{"arn": each, "reason": "TASK_NOT_VALID"} for each in ids if each not in known],
    }


@answers
def get_task_protection(backend: Any, request: Json) -> Json:
    return _protection(backend, request)


def _retag(backend: Any, arn: str, removed: list[str], added: list[Json]) -> Json:
    *_, ecs_cluster, name = arn.split("/")
    raw = _named(backend, {"cluster": ecs_cluster, "service": name}).raw
    raw["tags"] = [tag for tag in raw["tags"] if tag["key"] not in removed] + added
    return {}


@answers
def tag_resource(backend: Any, request: Json) -> Json:
    if ":service/" not in request["resourceArn"]:
        raise NotImplementedError("only a service can be tagged after it is made")
    return _retag(backend, request["resourceArn"], [tag["key"] for tag in request["tags"]], request["tags"])


@answers
def untag_resource(backend: Any, request: Json) -> Json:
    if ":service/" not in request["resourceArn"]:
        raise NotImplementedError("only a service can be untagged")
    return _retag(backend, request["resourceArn"], request["tagKeys"], [])
