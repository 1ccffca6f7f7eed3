"""Reads the task definitions and the image digests that a service really runs."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.containers import is_sidecar, own_first
from providers.aws.ecs.documents import PLAIN_SETTINGS
from providers.aws.ecs.revisions import active_revisions, describe_definition, revision_of
from providers.aws.ecs.services import EcsService
from providers.aws.ecs.task_definition import DESCRIBED_ONLY, GROUP_FACTS, GROUP_LABEL
from providers.aws.ecs.tasks import Raw, describe_tasks, last_part
from providers.aws.steps import Read
from providers.images import parse_address, readable
from providers.settings_diff import differences, fingerprint
from providers.versions import GroupVersions, Version, VersionImage

# ECS gives all the tasks of a deployment the same digests, so a few of each revision speak for the rest.
TASKS_SAMPLED = 25


def family_of(revision: str) -> str:
    return last_part(revision).rpartition(":")[0]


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


def settings_of(definition: Raw) -> dict[str, Any]:
    """All that decides what a task runs, but for its images and what only says which group it is in."""
    containers = [_without_group_facts(each) for each in definition.get("containerDefinitions", [])]
    if len(containers) == 1 and GROUP_LABEL in definition["containerDefinitions"][0].get("dockerLabels", {}):
        containers[0]["name"] = "main"
    left_out = {*DESCRIBED_ONLY, "family", "tags", "containerDefinitions"}
    return {key: value for key, value in definition.items() if key not in left_out} | {"containers": containers}


def _without_group_facts(container: Raw) -> dict[str, Any]:
    settings = {key: value for key, value in container.items() if key != "image"}
    if GROUP_LABEL in (labels := container.get("dockerLabels", {})):
        settings["dockerLabels"] = {key: value for key, value in labels.items() if key not in GROUP_FACTS.values()}
        settings["environment"] = [each for each in container.get("environment", []) if each["name"] not in GROUP_FACTS]
    return settings


def version_of(definition: Raw, service: str, balanced: str | None, digests: Mapping[str, str]) -> Version:
    """`digests` are by container."""
    images = tuple(
        VersionImage(
            id=each["image"],
            name=readable(each["image"]),
            container=each["name"],
            digest=parse_address(each["image"]).digest or digests.get(each["name"]),
            sidecar=is_sidecar(each),
        )
        for each in own_first(definition, service, balanced)
    )
    reference = last_part(definition["taskDefinitionArn"])
    return Version(images=images, settings=fingerprint(settings_of(definition)), reference=reference)


def definition_reader(aws: Aws) -> Callable[[str], Raw]:
    """A revision never changes, so one step reads each once."""
    return cache(partial(describe_definition, aws))


class ReadEcsVersions(Read[dict[str, GroupVersions]]):
    """By service. One whose task definition cannot be described is left out."""

    groups: list[EcsService]

    def run(self, aws: Aws) -> dict[str, GroupVersions]:
        described = definition_reader(aws)
        known = [each for each in self.groups if each.task_definition and described(each.task_definition)]
        return {service.name: self._versions(aws, service, described) for service in known}

    def _versions(self, aws: Aws, service: EcsService, described: Callable[[str], Raw]) -> GroupVersions:
        by_revision: dict[str, list[str]] = {}
        for task in service.instances:
            if not task.leaving:
                by_revision.setdefault(task.launched_from, []).append(task.id)
        # The oldest and the newest, since a deployment that only pulls the tags again has the same revision.
        sampled = {id for ids in by_revision.values() for id in ids[:TASKS_SAMPLED] + ids[-TASKS_SAMPLED:]}
        tasks = sorted(describe_tasks(aws, service.ecs_cluster, sorted(sampled)), key=lambda task: task["createdAt"])

        def version(arn: str, task: Raw) -> Version:
            digests = {
                each["name"]: each["imageDigest"] for each in task.get("containers", []) if each.get("imageDigest")
            }
            return version_of(described(arn), service.name, service.main_container, digests)

        started = [task for task in tasks if task["lastStatus"] == "RUNNING" and described(task["taskDefinitionArn"])]
        running = Counter(version(task["taskDefinitionArn"], task) for task in started)
        own = [task for task in started if task["taskDefinitionArn"] == service.task_definition]
        # ECS rolls the service's revision out by itself, even if no task of it has started yet.
        current = version(service.task_definition, own[-1] if own else {})
        return GroupVersions(
            launches=current,
            current=current,
            running=[each for each, _ in running.most_common()],
            uniform=set(by_revision) <= {service.task_definition} and all(map(current.same_as, running)),
            since=own[0]["createdAt"] if own else None,
        )


class CompareEcsRevisions(Read[list[str]]):
    """What differs beside the images."""

    before: str
    after: str
    # The runs of format 2 send it.
    container: str | None = None

    def run(self, aws: Aws) -> list[str]:
        before, after = (settings_of(describe_definition(aws, each)) for each in (self.before, self.after))
        return differences(before, after, PLAIN_SETTINGS)


class FindEcsRevisions(Read[list[Version | None]]):
    """None for each that is gone. ECS still describes a revision that has only been deregistered."""

    service: str
    balanced: str | None
    references: list[str]

    def run(self, aws: Aws) -> list[Version | None]:
        return [self._find(aws, each) for each in self.references]

    def _find(self, aws: Aws, reference: str) -> Version | None:
        # A reference in a mark goes on with /CONTAINER@DIGEST.
        revision, _, image = reference.partition("/")
        container, _, digest = image.partition("@")
        # Anyone may have edited what held the reference.
        with ignoring(Kind.REFUSED):
            if definition := describe_definition(aws, revision):
                return version_of(definition, self.service, self.balanced, {container: digest} if digest else {})
        return None
