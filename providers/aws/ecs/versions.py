"""Reads the task definitions and the image digests that a service really runs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.containers import balanced_container, is_sidecar, own_first
from providers.aws.ecs.definitions import definition_of, describe_definition
from providers.aws.ecs.documents import PLAIN_SETTINGS
from providers.aws.ecs.revisions import active_revisions, revision_of
from providers.aws.ecs.services import EcsService, describe_service
from providers.aws.ecs.task_definition import DESCRIBED_ONLY, GROUP_FACTS, GROUP_LABEL
from providers.aws.ecs.tasks import Raw, TaskKind, describe_tasks, kinds_among, last_part, running_tasks
from providers.aws.steps import Read
from providers.images import parse_address, readable
from providers.settings_diff import differences, fingerprint
from providers.versions import GroupVersions, Version, VersionImage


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


def _versions(aws: Aws, service: str, balanced: str | None, revision: str, kinds: list[TaskKind]) -> GroupVersions:
    def version(arn: str, digests: Mapping[str, str] | None) -> Version:
        return version_of(definition_of(aws, arn), service, balanced, digests or {})

    started = [each for each in kinds if each.digests is not None and definition_of(aws, each.revision)]
    running: Counter[Version] = Counter()
    for each in started:
        running[version(each.revision, each.digests)] += each.count
    # A deployment that only pulls the tags again has the same revision, so the newest task speaks for it.
    own = sorted((each for each in started if each.revision == revision), key=lambda each: each.last_created)
    # ECS rolls the service's revision out by itself, even if no task of it has started yet.
    current = version(revision, own[-1].digests if own else {})
    return GroupVersions(
        launches=current,
        current=current,
        running=[each for each, _ in running.most_common()],
        uniform=all(each.revision == revision for each in kinds) and all(map(current.same_as, running)),
        since=min((each.first_created for each in own), default=None),
    )


class ReadEcsVersions(Read[dict[str, GroupVersions]]):
    """By service. One whose task definition cannot be described is left out."""

    groups: list[EcsService]

    def run(self, aws: Aws) -> dict[str, GroupVersions]:
        return {
            each.name: _versions(aws, each.name, each.main_container, each.task_definition, self._kinds(aws, each))
            for each in self.groups
            if each.task_definition and definition_of(aws, each.task_definition)
        }

    def _kinds(self, aws: Aws, service: EcsService) -> list[TaskKind]:
        """A task's digests never change, so the tasks are read again only if one had yet to start."""
        if service.task_kinds is not None and all(each.digests is not None for each in service.task_kinds):
            return service.task_kinds
        staying = [task.id for task in service.instances if not task.leaving]
        return kinds_among(describe_tasks(aws, service.ecs_cluster, staying))


class FindEcsServiceVersions(Read[GroupVersions | None]):
    """None if the service is gone, or going."""

    ecs_cluster: str
    group: str

    def run(self, aws: Aws) -> GroupVersions | None:
        raw = describe_service(aws, self.ecs_cluster, self.group)
        if not (raw and raw["status"] == "ACTIVE" and definition_of(aws, raw["taskDefinition"])):
            return None
        kinds = kinds_among(running_tasks(aws, raw))
        return _versions(aws, self.group, balanced_container(raw), raw["taskDefinition"], kinds)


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
