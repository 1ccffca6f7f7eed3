"""Invents the services that a pipeline's service commands name."""

from collections.abc import Iterator
from typing import Any

from cloud_ops.core.naming import group_name, parse_name
from orchestrator.local.rehearsal.references import places, texts
from orchestrator.pipelines.findings import PlannedOperation
from providers.images import repository_of
from providers.steps import Location

OLD_IMAGE = "rehearsal-old"
PORT = 8080
# Only a service on ECS takes these.
ECS_KEYS = ("taskDefinition", "setEnv", "unsetEnv", "container", "command", "before", "ecsCluster")


def each_service(bag: dict[str, Any]) -> list[dict[str, Any]]:
    """The stage context as it would be for each of its services alone."""
    listed = bag["services"] if isinstance(bag.get("services"), list) else [{}]
    alone = (bag | (each if isinstance(each, dict) else {"service": each}) for each in listed)
    return [each for each in alone if texts(each, "service")]


def is_on_ecs(bag: dict[str, Any]) -> bool:
    hinted = any(map(bag.get, ECS_KEYS)) or any(":" in each or "/" in each for each in texts(bag, "image"))
    return bool(bag.get("cloudProvider", "ecs" if hinted else "aws") == "ecs")


def new_images(bag: dict[str, Any]) -> list[str]:
    return texts(bag, "image") or texts(_definition(bag).get("containerDefinitions"), "image")


def services_mentioned(operations: list[PlannedOperation]) -> Iterator[tuple[Location, str, dict[str, Any]]]:
    """Yields where each is, its name, and most of the createServerGroup that makes it, with the watches' alarms."""
    mentions: dict[tuple[Location, str], list[dict[str, Any]]] = {}
    for bag in (each for operation in operations for each in each_service(operation.bag)):
        for at in places(bag):
            mentions.setdefault((at, bag["service"]), []).append(bag)
    for number, ((at, name), bags) in enumerate(mentions.items()):
        if not (parts := parse_name(group_name(name, 0))):
            continue
        # What the first stage says counts most.
        said = {key: value for bag in reversed(bags) for key, value in bag.items()}
        request = {
            "account": at.account,
            "region": at.region,
            "application": parts.application,
            "stack": parts.stack,
            "freeFormDetails": parts.detail,
            # Only numbered groups take a strategy that makes a new one.
            "ignoreSequence": said.get("strategy") in (None, "rollingpush", "weighted"),
            "capacity": {"min": 2, "max": 2, "desired": 2},
            "watch": {"alarms": texts([bag.get("watch") for bag in bags], "alarms")},
        }
        balancer = f"service-{number}"
        on_ec2 = {"instanceType": "t3.micro", "securityGroups": ["default"], "targetGroups": [balancer]}
        yield at, name, request | (_on_ecs(said, balancer) if is_on_ecs(said) else on_ec2)


def _definition(bag: dict[str, Any]) -> dict[str, Any]:
    given = bag.get("taskDefinition")
    given = given.get("taskDefinition", given) if isinstance(given, dict) else None
    return given if isinstance(given, dict) else {}


def _on_ecs(bag: dict[str, Any], balancer: str) -> dict[str, Any]:
    """It has the containers, ports and roles that the file expects, with older images."""
    given, images = _definition(bag), new_images(bag) or ["app"]
    written = [each for each in given.get("containerDefinitions") or [] if texts(each, "name")]
    names = texts(written, "name") or texts(bag, "container") or [f"app-{each}" for each in range(len(images))]
    ports = [
        (each["name"], port["containerPort"])
        for each in written
        for port in each.get("portMappings") or []
        if isinstance(port, dict) and "containerPort" in port
    ]
    ports = ports[:1] if written else [(names[0], PORT)]
    containers = [
        {
            "name": name,
            "image": f"{repository_of(images[min(place, len(images) - 1)])}:{OLD_IMAGE}",
            "portMappings": [{"containerPort": port} for owner, port in ports if owner == name],
        }
        for place, name in enumerate(names)
    ]
    mode = given.get("networkMode") or ("bridge" if given else "awsvpc")
    roles = {key: given[key] for key in ("taskRoleArn", "executionRoleArn") if given.get(key)}
    return {
        "cloudProvider": "ecs",
        "ecsClusterName": bag.get("ecsCluster", "default"),
        "networkMode": mode,
        "taskDefinition": {"cpu": "256", "memory": "512", "containerDefinitions": containers} | roles,
        "targetGroupMappings": [
            {"targetGroup": balancer, "containerName": name, "containerPort": port} for name, port in ports
        ],
    } | ({"launchType": "FARGATE", "subnetType": "rehearsal"} if mode == "awsvpc" else {})
