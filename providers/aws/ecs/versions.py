"""Reads the task definition and the image digest that a service really runs, and those that it ran before."""

from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.revisions import active_revisions, describe_definition, revision_of
from providers.aws.ecs.services import ecs_clusters, known_service
from providers.aws.ecs.task_definition import DESCRIBED_ONLY
from providers.aws.ecs.tasks import Raw, last_part, tasks_of
from providers.aws.steps import Read
from providers.outcomes import OperationFailed, invalid
from providers.server_groups import Image
from providers.service_names import NameSearch, NamesFound
from providers.versions import RunningVersion, Version, differences

PLAIN_SETTINGS = frozenset({"image", "cpu", "memory", "memoryReservation", "taskRoleArn", "executionRoleArn"})


def repository_of(image: str) -> str:
    """Without the tag or the digest. A colon before the last slash belongs to the registry's port."""
    registry, slash, name = image.partition("@")[0].rpartition("/")
    return registry + slash + name.partition(":")[0]


def family_of(revision: str) -> str:
    return last_part(revision).rpartition(":")[0]


def revision_in(reference: str) -> str:
    """A reference is FAMILY:REVISION/CONTAINER, then @DIGEST where that is known."""
    return reference.partition("/")[0]


def main_container(service: Raw, definition: Raw, named: str | None, image: str | None) -> Raw:
    """The named one; else the one from the image's repository, behind the load balancer, or alone essential."""
    containers: list[Raw] = definition["containerDefinitions"]
    balanced = {each["containerName"] for each in service.get("loadBalancers", [])}
    candidates = [each for each in containers if named in (None, each["name"])]
    for clue in (
        lambda each: repository_of(each["image"]) == repository_of(image or ""),
        lambda each: each["name"] in balanced,
        lambda each: each.get("essential", True),
        lambda each: each["name"] == service["serviceName"],
    ):
        candidates = list(filter(clue, candidates)) or candidates
    # With no image to place, nothing is changed on the strength of the choice.
    if len(candidates) == 1 or (candidates and image is None):
        return candidates[0]
    problem = f"has no container {named!r}" if named else "has several containers, so give container"
    names = ", ".join(each["name"] for each in containers)
    raise OperationFailed.of([invalid("container", f"{service['serviceName']} {problem}. It has: {names}.")])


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


class FindEcsServiceNames(Read[NamesFound]):
    search: NameSearch

    def run(self, aws: Aws) -> NamesFound:
        names: list[str] = []
        for ecs_cluster in ecs_clusters(aws):
            with ignoring(Kind.MISSING):
                pages = aws.ecs.get_paginator("list_services").paginate(
                    cluster=ecs_cluster, PaginationConfig={"PageSize": 100}
                )
                names += [last_part(arn) for page in pages for arn in page["serviceArns"]]
        return self.search.among(names)


class ReadRunningEcsVersion(Read[RunningVersion]):
    """What the oldest running task has. During a deployment, the service's own revision has not proved itself."""

    ecs_cluster: str
    group: str
    # These two choose the container.
    container: str | None = None
    image: str | None = None

    def run(self, aws: Aws) -> RunningVersion:
        service = known_service(aws, self.ecs_cluster, self.group)
        wanted = [task for task in tasks_of(aws, service) if task["desiredStatus"] == "RUNNING"]
        running = [task for task in wanted if task["lastStatus"] == "RUNNING"]
        arn = running[0]["taskDefinitionArn"] if running else service["taskDefinition"]
        if not (definition := describe_definition(aws, arn)):
            raise OperationFailed("NOT_FOUND", f"The task definition {last_part(arn)} of {self.group} is gone.")
        container = main_container(service, definition, self.container, self.image)
        digests = [
            each["imageDigest"]
            for task in running
            for each in task.get("containers", [])
            if task["taskDefinitionArn"] == arn and each["name"] == container["name"] and "imageDigest" in each
        ]
        revisions = {service["taskDefinition"], *(task["taskDefinitionArn"] for task in wanted)}
        uniform = len(revisions) == 1 and len(set(digests)) <= 1
        return RunningVersion(**_version(definition, container, next(iter(digests), None)), uniform=uniform)


class FindEcsVersion(Read[Version | None]):
    """ECS still describes a revision that has been deregistered."""

    reference: str

    def run(self, aws: Aws) -> Version | None:
        name, _, digest = self.reference.partition("/")[2].partition("@")
        # Anyone may have edited the tag that held the reference.
        with ignoring(Kind.REFUSED):
            definition = describe_definition(aws, revision_in(self.reference))
            for container in definition.get("containerDefinitions", []):
                if container["name"] == name:
                    return Version(**_version(definition, container, digest or None))
        return None


class FindActiveEcsRevision(Read[str | None]):
    """Its ARN, unless it is deregistered."""

    revision: str

    def run(self, aws: Aws) -> str | None:
        definition = describe_definition(aws, self.revision)
        return definition["taskDefinitionArn"] if definition.get("status") == "ACTIVE" else None


class ReadNewestEcsRevision(Read[int]):
    family: str

    def run(self, aws: Aws) -> int:
        return next(map(revision_of, active_revisions(aws, self.family)), 0)


class CompareEcsRevisions(Read[list[str]]):
    before: str
    after: str
    # Its image is left out.
    container: str | None

    def run(self, aws: Aws) -> list[str]:
        return differences(self._settings(aws, self.before), self._settings(aws, self.after), PLAIN_SETTINGS)

    def _settings(self, aws: Aws, revision: str) -> dict[str, Any]:
        definition = describe_definition(aws, revision)
        containers = [
            {key: value for key, value in each.items() if (key, each["name"]) != ("image", self.container)}
            for each in definition.get("containerDefinitions", [])
        ]
        left_out = {*DESCRIBED_ONLY, "tags", "containerDefinitions"}
        return {key: value for key, value in definition.items() if key not in left_out} | {"containers": containers}
