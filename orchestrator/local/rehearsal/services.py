"""Invents the services that a pipeline's service commands name."""

from collections.abc import Iterator
from typing import Any

from cloud_ops.core.naming import group_name, parse_name
from orchestrator.local.rehearsal.references import ANY_REGION, places, texts
from orchestrator.local.rehearsal.script import NEW_IMAGE
from orchestrator.pipelines.findings import PlannedOperation
from providers.images import repository_of
from providers.steps import Location
from runner.stage_context import account_of, source_of, source_regions_of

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


def deploys_before_promotions(operations: list[PlannedOperation]) -> list[PlannedOperation]:
    """What must have been deployed, for each promotion from a service that the pipeline does not deploy itself."""
    shipping = [each for each in operations if each.operation_type in ("deployService", "promoteService")]
    known = {(account_of(bag), bag["service"]) for each in shipping for bag in each_service(each.bag)}
    deploys = []
    for operation, bag in ((each, bag) for each in shipping for bag in each_service(each.bag) if source_of(bag)):
        if (source := (source_of(bag), bag.get("fromService", bag["service"]))) not in known:
            known.add(source)
            image = texts(bag, "image") or [f"{repository_of((new_images(bag) or ['app'])[0])}:{NEW_IMAGE}"]
            where = {"account": source[0], "service": source[1], "regions": source_regions_of(bag) or [ANY_REGION]}
            fields = where | {"image": image if is_on_ecs(bag) else texts(bag, "image") or NEW_IMAGE}
            fields |= {"ecsCluster": bag["fromEcsCluster"]} if "fromEcsCluster" in bag else {}
            deploys.append(PlannedOperation(operation.ref, "deployService", fields))
    return deploys


def _like_its_source(bag: dict[str, Any], operations: list[PlannedOperation]) -> dict[str, Any]:
    """A promotion need name no image, and its destination must run what the source does."""
    others = [each for operation in operations for each in each_service(operation.bag)]
    names = (bag["service"], bag.get("fromService"))
    found = next((each for each in others if source_of(bag) and each["service"] in names and new_images(each)), None)
    hints = {key: found[key] for key in ("container", "cloudProvider") if key in found} if found else {}
    return hints | ({"image": new_images(found)} if found else {}) | bag


def services_mentioned(operations: list[PlannedOperation]) -> Iterator[tuple[Location, str, dict[str, Any]]]:
    """Yields where each is, its name, and most of the createServerGroup that makes it, with the watches' alarms."""
    mentions: dict[tuple[Location, str], list[dict[str, Any]]] = {}
    for bag in (each for operation in operations for each in each_service(operation.bag)):
        for at in places(bag):
            mentions.setdefault((at, bag["service"]), []).append(_like_its_source(bag, operations))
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
