"""A task definition as a team keeps it, and plain reads of the ones that a service has."""

from tests.support.services import EAST

READ_ONLY = ("taskDefinitionArn", "revision", "status", "registeredAt")


def written(service, version="1.1", **variables):
    """It fits the services of `tests.support.services`."""
    variables = {"PASSWORD": "hunter2"} | variables
    main = {
        "name": "web",
        "image": service.image(version),
        "portMappings": [{"containerPort": 8080, "hostPort": 8080, "protocol": "tcp"}],
        "environment": [{"name": name, "value": value} for name, value in variables.items()],
    }
    return {
        "family": "whatever-the-file-says",
        "networkMode": "awsvpc",
        "requiresCompatibilities": ["FARGATE"],
        "cpu": "256",
        "memory": "1024",
        "executionRoleArn": "arn:aws:iam::123456789012:role/pulls",
        "containerDefinitions": [main],
        "tags": [{"key": "team", "value": "payments"}],
    }


def described(stack, revision, region=EAST):
    """As RegisterTaskDefinition would take it, without our tag."""
    reply = stack.aws("ecs", region).describe_task_definition(taskDefinition=revision, include=["TAGS"])
    tags = [each for each in reply["tags"] if each["key"] != "cloudops:run"]
    whole = reply["taskDefinition"] | {"tags": tags}
    return {key: value for key, value in whole.items() if key not in READ_ONLY and value != []}


def serving_definition(stack, service, region=EAST):
    [running] = [each for each in service.groups(stack, region).values() if each["desiredCount"]]
    return described(stack, running["taskDefinition"], region)


def variables_in(definition, container="web"):
    [found] = [each for each in definition["containerDefinitions"] if each["name"] == container]
    return {each["name"]: each["value"] for each in found.get("environment", [])}
