"""How format 2 read the version of an ECS service."""

from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.compat.marked_version import MarkedVersion, RunningMarkedVersion
from providers.aws.ecs.containers import choose_container
from providers.aws.ecs.definitions import describe_definition
from providers.aws.ecs.services import known_service
from providers.aws.ecs.tasks import Raw, last_part, tasks_of
from providers.aws.steps import Read
from providers.outcomes import OperationFailed
from providers.server_groups import Image


def revision_in(reference: str) -> str:
    """A reference is FAMILY:REVISION/CONTAINER, then @DIGEST where that is known."""
    return reference.partition("/")[0]


def _version(definition: Raw, container: Raw, digest: str | None) -> dict[str, Any]:
    image = container["image"]
    digest = image.partition("@")[2] or digest
    reference = f"{last_part(definition['taskDefinitionArn'])}/{container['name']}" + (f"@{digest}" if digest else "")
    return {
        "reference": reference,
        "image": Image(id=image, name=image),
        "digest": digest,
        "container": container["name"],
    }


class ReadRunningEcsVersion(Read[RunningMarkedVersion]):
    """What the oldest running task has. During a deployment, the service's own revision has not proved itself."""

    ecs_cluster: str
    group: str
    # These two choose the container.
    container: str | None = None
    image: str | None = None

    def run(self, aws: Aws) -> RunningMarkedVersion:
        service = known_service(aws, self.ecs_cluster, self.group)
        wanted = [task for task in tasks_of(aws, service) if task["desiredStatus"] == "RUNNING"]
        running = [task for task in wanted if task["lastStatus"] == "RUNNING"]
        arn = running[0]["taskDefinitionArn"] if running else service["taskDefinition"]
        if not (definition := describe_definition(aws, arn)):
            raise OperationFailed("NOT_FOUND", f"The task definition {last_part(arn)} of {self.group} is gone.")
        container = choose_container(service, definition, self.container, self.image)
        digests = [
            each["imageDigest"]
            for task in running
            for each in task.get("containers", [])
            if task["taskDefinitionArn"] == arn and each["name"] == container["name"] and "imageDigest" in each
        ]
        revisions = {service["taskDefinition"], *(task["taskDefinitionArn"] for task in wanted)}
        uniform = len(revisions) == 1 and len(set(digests)) <= 1
        return RunningMarkedVersion(**_version(definition, container, next(iter(digests), None)), uniform=uniform)


class FindEcsVersion(Read[MarkedVersion | None]):
    """ECS still describes a revision that has been deregistered."""

    reference: str

    def run(self, aws: Aws) -> MarkedVersion | None:
        name, _, digest = self.reference.partition("/")[2].partition("@")
        # Anyone may have edited the tag that held the reference.
        with ignoring(Kind.REFUSED):
            definition = describe_definition(aws, revision_in(self.reference))
            for container in definition.get("containerDefinitions", []):
                if container["name"] == name:
                    return MarkedVersion(**_version(definition, container, digest or None))
        return None
