"""On AWS a task definition keeps every field that it was given, and is checked against Fargate's rules."""

from typing import Any

from moto.ecs.exceptions import EcsClientException, TaskDefinitionNotFoundException

from providers.local.patches.ecs_calls import Json, answers
from providers.local.simulation import simulation

# AWS shows these even when they are empty, and clients rely on that. Source: the examples of DescribeTaskDefinition and
# RegisterTaskDefinition in the API's reference.
ALWAYS_LISTED: Json = {"volumes": [], "placementConstraints": []}


def definitions(backend: Any) -> dict[str, list[Json]]:
    """By family, oldest first."""
    known: dict[str, list[Json]] = vars(backend).setdefault("registered_definitions", {})
    return known


def find_definition(backend: Any, name: str) -> Json:
    """A family alone means its newest active revision."""
    family, _, revision = name.rpartition("/")[2].partition(":")
    for each in reversed(definitions(backend).get(family, [])):
        if str(each["revision"]) == revision or (not revision and each["status"] == "ACTIVE"):
            return each
    raise TaskDefinitionNotFoundException()


def _described(definition: Json, *, tags: bool) -> Json:
    bare = ALWAYS_LISTED | {key: value for key, value in definition.items() if key != "tags"}
    return {"taskDefinition": bare, "tags": definition.get("tags", []) if tags else []}


@answers
def register_task_definition(backend: Any, request: Json) -> Json:
    containers = request["containerDefinitions"]
    fargate = "FARGATE" in request.get("requiresCompatibilities", [])
    if fargate and not (request.get("networkMode") == "awsvpc" and "cpu" in request and "memory" in request):
        raise EcsClientException("Fargate requires the awsvpc network mode, and 'cpu' and 'memory' for the task.")
    if not all("memory" in request or {"memory", "memoryReservation"} & set(each) for each in containers):
        raise EcsClientException("At least one of 'memory' or 'memoryReservation' must be specified.")
    if "executionRoleArn" not in request and any(each.get("secrets") for each in containers):
        raise EcsClientException("When you are specifying container secrets, you must also specify 'executionRoleArn'.")
    family = definitions(backend).setdefault(request["family"], [])
    name = f"{request['family']}:{len(family) + 1}"
    arn = f"arn:aws:ecs:{backend.region_name}:{backend.account_id}:task-definition/{name}"
    facts = {"revision": len(family) + 1, "status": "ACTIVE", "registeredAt": simulation.now().timestamp()}
    family.append(request | {"taskDefinitionArn": arn, **facts})
    return _described(family[-1], tags=True)


@answers
def describe_task_definition(backend: Any, request: Json) -> Json:
    return _described(find_definition(backend, request["taskDefinition"]), tags="TAGS" in request.get("include", []))


@answers
def deregister_task_definition(backend: Any, request: Json) -> Json:
    definition = find_definition(backend, request["taskDefinition"])
    definition["status"] = "INACTIVE"
    return _described(definition, tags=False)


@answers
def list_task_definitions(backend: Any, request: Json) -> Json:
    arns = [
        each["taskDefinitionArn"]
        for family, revisions in sorted(definitions(backend).items())
        for each in revisions
        if request.get("familyPrefix", family) == family and each["status"] == request.get("status", "ACTIVE")
    ]
    return {"taskDefinitionArns": arns[::-1] if request.get("sort") == "DESC" else arns}
