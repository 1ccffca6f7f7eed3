"""Services on ECS, whose versions are revisions of task definitions with the digests that their containers ran."""

from collections.abc import Sequence
from datetime import datetime

from cloud_ops.core.naming import cluster_of
from cloud_ops.release.changes import Launch, Placement, SourceGroup, Update
from cloud_ops.release.followers import Followers
from cloud_ops.release.history import History
from cloud_ops.release.model import Draft, Release, ServiceState, Strategy, VersionChange
from cloud_ops.targets.aws.record_store import ParameterStore
from cloud_ops.targets.ecs.blue_green import StrategyUpdate
from cloud_ops.targets.ecs.drafting import draft_version, images_to_amend, unshipped_revision
from cloud_ops.targets.ecs.followers import FollowingSchedules
from cloud_ops.targets.ecs.launch import ServiceLaunch
from cloud_ops.targets.ecs.revision import ExistingRevision, NewRevision, revision_for
from cloud_ops.targets.ecs.service_fields import ServiceFields
from cloud_ops.targets.ecs.services import EcsServices
from cloud_ops.targets.ecs.update import RevisionUpdate, refuse_if_held_back
from providers.aws.cloudwatch.alarms import DeleteAlarmsOfTwin
from providers.aws.ecs.deployments import ReadEcsDeployments
from providers.aws.ecs.logs import ReadFailedEcsTaskLog
from providers.aws.ecs.revisions import DeregisterEcsTwinFamily
from providers.aws.ecs.services import EcsService, FindEcsServiceNames
from providers.aws.ecs.tasks import last_part
from providers.aws.ecs.versions import CompareEcsRevisions, FindEcsRevisions, ReadEcsVersions, family_of
from providers.aws.version_store import parameter_name
from providers.logs import LogExcerpt
from providers.service_names import NameSearch, NamesFound
from providers.steps import WriteStep
from providers.versions import GroupVersions, Sighting, Version, VersionImage


class EcsTarget(EcsServices):
    cloud_provider = "ecs"
    title = "ECS"
    in_place = Strategy.NATIVE

    @property
    def store(self) -> ParameterStore:
        return ParameterStore(self.at)

    def record_name(self, service: str, groups: Sequence[EcsService], new_in: str | None = None) -> str:
        enabled = [each for each in groups if not each.disabled] or groups
        return parameter_name("ecs", enabled[-1].ecs_cluster if enabled else last_part(new_in or ""), service)

    async def find_names(self, search: NameSearch) -> NamesFound:
        return await self.context.read(FindEcsServiceNames(at=self.at, search=search, ecs_cluster=self.scope))

    async def versions(self, groups: Sequence[EcsService]) -> dict[str, GroupVersions]:
        return await self.context.read(ReadEcsVersions(at=self.at, groups=list(groups)))

    async def past_versions(
        self, group: EcsService, current: Version, known: Version | None, since: datetime | None
    ) -> list[Sighting]:
        address = self.note(group.name, group.ecs_cluster).address
        return await self.context.read(ReadEcsDeployments(**address, balanced=group.main_container, since=since))

    async def find_versions(self, group: EcsService, references: Sequence[str]) -> list[Version | None]:
        step = FindEcsRevisions(
            at=self.at, service=group.name, balanced=group.main_container, references=list(references)
        )
        return await self.context.read(step)

    async def draft(self, service: str, group: EcsService, base: Version, change: VersionChange) -> Draft:
        return await draft_version(self.context, self.at, service, base, change, (group.ecs_cluster, group.name))

    async def images_to_amend(self, service: str, base: Version, change: VersionChange) -> list[VersionImage]:
        return await images_to_amend(self.context, self.at, service, base, change)

    async def unshipped(self, base: Version, history: History) -> str | None:
        return await unshipped_revision(self.context, self.at, base, history)

    def followers(self) -> Followers:
        return FollowingSchedules(self, self.journal)

    async def compare(self, before: Version, after: Version) -> list[str]:
        return await self.context.read(CompareEcsRevisions(at=self.at, before=before.reference, after=after.reference))

    async def clone(self, service: str, source: EcsService, release: Release) -> Launch:
        fields = ServiceFields(container_to_image_map=_by_container(release.new_images))
        return await ServiceLaunch.prepare(
            self,
            fields,
            Placement(service),
            SourceGroup(self.at, source),
            clone=True,
            faithful=True,
            settings=release.new_settings,
        )

    async def delete_twin(self, name: str, original: str) -> None:
        await self.context.finish([self.deleting(self.note(name, (await self._sizer_named(original)).ecs_cluster))])

    def twin_leftovers(self, name: str) -> list[WriteStep[None]]:
        return [DeregisterEcsTwinFamily(at=self.at, family=name), DeleteAlarmsOfTwin(at=self.at, twin=name)]

    async def update(self, group: EcsService, release: Release) -> Update:
        assert release.version
        refuse_if_held_back(self, group)
        self.refuse_if_foreign(group)
        arn = group.task_definition
        revision: NewRevision | ExistingRevision
        if release.new_images:
            revision = await NewRevision.copying(
                self, arn, family_of(arn), _by_container(release.new_images), release.new_settings
            )
        else:
            # ECS starts no deployment for the revision that a service has, whatever its tasks pulled.
            current = release.state.versions[group.name].current
            reusable = release.version.reference != last_part(arn) or current.same_as(release.version)
            numbered = cluster_of(group.name) != group.name
            container = current.images[0].container if numbered and len(current.images) == 1 else None
            revision = await revision_for(
                self, release.version, reusable=reusable and not release.restarts, container=container
            )
        if group.own_strategy:
            return await StrategyUpdate.prepare(revision, release, group)
        return await RevisionUpdate.launching_first(revision, release, group)

    async def ready_to_serve(self, idle: EcsService, version: Version) -> EcsService:
        if not idle.disabled:
            # Its deployment goes on starting the digests that it began with.
            return idle
        self.refuse_own_strategy(idle)
        self.refuse_second_copy("Go back to a version, which is done in place, and not to a group.")
        if not any(each.digest for each in version.images):
            return idle
        own = version.model_copy(update={"reference": last_part(idle.task_definition)})
        if isinstance(revision := await revision_for(self, own), ExistingRevision):
            return idle
        # It has no task to wait for.
        empty = idle.model_copy(update={"capacity": idle.capacity.model_copy(update={"desired": 0})})
        release = Release(ServiceState(idle.name, [idle]), version, self.in_place)
        update = RevisionUpdate(revision, release, empty, settings=(await self.own_settings(idle)).settings)

        async def undo() -> None:
            await update.revert()
            await update.discard()

        with self.context.undone_by(f"put the task definition of {idle.name} back", undo):
            await update.apply()
        return idle.model_copy(update={"task_definition": update.launches_from})

    async def failure_log(self, name: str, container: str | None, since: datetime) -> LogExcerpt | None:
        service = await self.look_up(name)
        if service is None:
            return None
        with_lines = self.credentials.logs_in_results
        step = ReadFailedEcsTaskLog(
            **self.sizer(service).address, container=container, since=since, with_lines=with_lines
        )
        return await self.context.read(step)


def _by_container(images: Sequence[VersionImage]) -> dict[str, str]:
    return {each.container or "": each.id for each in images}
