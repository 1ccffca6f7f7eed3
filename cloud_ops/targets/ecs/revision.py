"""Registers one revision of a task definition, however often the call is repeated."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import cluster_of, parse_name
from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.changes import Update
from cloud_ops.release.model import Release
from cloud_ops.targets.ecs.services import EcsServices
from providers.aws.ecr import ReadImageDigests
from providers.aws.ecs.revisions import ListOwnEcsTaskDefinitions, OwnRevisions, RegisterEcsTaskDefinition, revision_of
from providers.aws.ecs.task_definition import ServiceIdentity, TaskDefinitionSpec
from providers.aws.ecs.versions import FindActiveEcsRevision, FindEcsRevisions, ReadNewestEcsRevision, family_of
from providers.images import parse_address, repository_of
from providers.outcomes import OperationFailed
from providers.server_groups import Instance
from providers.versions import SettingsChange, Version


def identity(name: str) -> ServiceIdentity:
    parts = parse_name(name)
    stack, detail = (parts.stack, parts.detail) if parts else (None, None)
    return ServiceIdentity(group=name, cluster=cluster_of(name), stack=stack, detail=detail)


@dataclass
class NewRevision:
    groups: EcsServices
    spec: TaskDefinitionSpec
    images: list[str]
    family: str
    # The family's newest revision before this one.
    after: int
    # Those that this run is known to have registered.
    known: list[str] = field(default_factory=list)
    # Tells it from another that the same run registers in this family.
    purpose: str = ""

    @classmethod
    async def copying(
        cls,
        groups: EcsServices,
        revision: str,
        family: str,
        images: dict[str, str],
        settings: SettingsChange | None = None,
    ) -> Self:
        """A copy in which nothing differs but these containers' images, and these settings."""
        spec = TaskDefinitionSpec(revision=revision, images=images, family=family, faithful=True).with_settings(
            settings
        )
        with groups.context.moment.reusing_reads():
            newest = await groups.context.read(ReadNewestEcsRevision(at=groups.at, family=family))
        return cls(groups, spec, list(images.values()), family, newest)

    async def register(self, service: str) -> str:
        """Leaves exactly one new revision, and returns its ARN."""
        groups = self.groups
        step = RegisterEcsTaskDefinition(
            at=groups.at, recipe=self.spec, identity=identity(service), own=self._own(), images=self.images
        )
        registered = await groups.context.write(step)
        self.known = [registered.arn]
        if registered.may_have_twin:
            if not began_before_v3():
                await groups.context.let_unanswered_writes_land(step)
            first, *twins = sorted(await self.registered(), key=revision_of)
            for twin in twins:
                await groups.deregister(twin)
            self.known = [first]
        return self.known[0]

    async def registered(self) -> list[str]:
        """Every active revision of this run, even one whose reply was lost."""
        await self.groups.context.let_reads_catch_up()
        listed = await self.groups.context.read(ListOwnEcsTaskDefinitions(at=self.groups.at, own=self._own()))
        return list(dict.fromkeys(self.known + listed))

    def deregistering(self) -> list[CleanupTask]:
        return self.groups.deleting_leftovers([], self.known)

    async def discard(self) -> None:
        """Deregisters whatever `register` got as far as making."""
        await self.groups.context.finish(self.groups.deleting_leftovers([], await self.registered()))

    def _own(self) -> OwnRevisions:
        owner = self.groups.context.owner + self.groups.journal.part + self.purpose
        return OwnRevisions(family=self.family, owner=owner, after=self.after)


@dataclass
class ExistingRevision:
    """Stands in for a `NewRevision` where the one that is wanted is there already."""

    groups: EcsServices
    arn: str

    async def register(self, service: str) -> str:
        return self.arn

    async def discard(self) -> None:
        """It is not ours to deregister."""


class UpdateToRevision(Update):
    """Gives a service or a scheduled task a revision, which its `apply` registers."""

    def __init__(self, revision: NewRevision | ExistingRevision, release: Release) -> None:
        self._new, self._release = revision, release
        self._revision: str | None = None

    async def discard(self) -> None:
        await self._new.discard()

    @property
    def launches_from(self) -> str | None:
        return self._revision

    def made(self, instance: Instance) -> bool:
        return instance.launched_from == self._revision


async def images_as_they_ran(
    groups: EcsServices, version: Version, written: Version, trusted: Collection[str] = ()
) -> dict[str, str]:
    """By container, the addresses that must replace those in `written` for it to run `version`."""
    tags = [each.id for each in version.images if each.digest and not parse_address(each.id).digest]
    now = await groups.context.read(ReadImageDigests(at=groups.at, images=tags)) if tags else {}
    images = {}
    for image, own in version.beside(written):
        unmoved = (
            image.id not in tags or now.get(image.id, image.digest if image.id in trusted else None) == image.digest
        )
        address = image.id if unmoved else f"{repository_of(image.id)}@{image.digest}"
        if address != own.id:
            images[own.container or ""] = address
    return images


async def revision_for(
    groups: EcsServices,
    version: Version,
    *,
    trusted: Collection[str] = (),
    reusable: bool = True,
    container: str | None = None,
) -> NewRevision | ExistingRevision:
    """A revision that runs exactly this version: its own, unless that is deregistered or a tag in it may have moved.

    ECS resolves every tag again at each deployment. So a tag is replaced by the digest that ran, unless ECR says that
    it still means that one. The tags in `trusted` are replaced only if ECR says that they do not. `container` is
    the name by which a numbered service's load balancer knows its lone container.
    """
    context, at = groups.context, groups.at
    [written] = await context.read(FindEcsRevisions(at=at, service="", balanced=None, references=[version.reference]))
    if written is None:
        raise OperationFailed("NOT_FOUND", f"The task definition {version.reference} in {at} has been deleted.")
    images = await images_as_they_ran(groups, version, written, trusted)
    renamed = container and len(written.images) == 1 and written.images[0].container != container
    if (
        reusable
        and not (images or renamed)
        and (arn := await context.read(FindActiveEcsRevision(at=at, revision=version.reference)))
    ):
        return ExistingRevision(groups, arn)
    revision = await NewRevision.copying(groups, version.reference, family_of(version.reference), images)
    revision.images = revision.images or [version.images[0].id]
    revision.spec.lone_container = container if renamed else None
    return revision
