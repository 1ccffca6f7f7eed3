"""Scheduled ECS tasks. They have versions as an ECS service has, and neither capacity nor traffic."""

import re
from collections.abc import Sequence
from functools import partial

from cloud_ops.core.context import Context
from cloud_ops.core.naming import cluster_of
from cloud_ops.core.operation import Credentials
from cloud_ops.core.runtime import RetriesExhausted
from cloud_ops.release.changes import Update
from cloud_ops.release.followers import Followers
from cloud_ops.release.history import History
from cloud_ops.release.model import Draft, Release, Strategy, VersionChange
from cloud_ops.release.service_journal import NOT_RECORDED, parse_record
from cloud_ops.release.target import Target
from cloud_ops.release.temporary import Detained
from cloud_ops.targets.aws.monitoring import AwsMonitoring
from cloud_ops.targets.aws.record_store import ParameterStore
from cloud_ops.targets.ecs.drafting import draft_version
from cloud_ops.targets.ecs.followers import FollowingSchedules
from cloud_ops.targets.ecs.revision import ExistingRevision, NewRevision, revision_for
from cloud_ops.targets.ecs.target import EcsTarget
from cloud_ops.targets.schedule.iam import IAM_ACTIONS
from cloud_ops.targets.schedule.update import ScheduleUpdate
from providers.aws.ecr import ReadImageDigests
from providers.aws.ecs.family import FindEcsServicesOfFamily
from providers.aws.ecs.versions import FindEcsRevisions, family_of
from providers.aws.schedules.tasks import (
    AwaitScheduledRevision,
    FindScheduledTaskNames,
    ListScheduledTasks,
    ReadScheduledTask,
    ScheduledTask,
)
from providers.aws.version_store import parameter_name
from providers.images import parse_address
from providers.outcomes import OperationFailed
from providers.server_groups import Health, HealthGoal
from providers.service_names import NameSearch, NamesFound
from providers.versions import GroupVersions, Version, VersionImage
from providers.watch.schedules import WatchScheduledTask


class ScheduleTarget(Target[ScheduledTask]):
    cloud_provider = "schedule"
    title = "EventBridge"
    lacks_capacity = "is a scheduled task, which has no size, no traffic and nothing that keeps running"
    in_place = Strategy.NATIVE
    iam_actions = IAM_ACTIONS

    def __init__(self, context: Context, credentials: Credentials, region: str, scope: str | None = None) -> None:
        super().__init__(context, credentials, region, scope)
        # It does all that concerns task definitions.
        self.ecs = EcsTarget(context, credentials, region, scope)
        # Finding one takes several calls, and reading it again only two.
        self._known: dict[str, ScheduledTask] = {}
        # The names of the records of its family's services, once they have been looked for.
        self._leaders: list[str] | None = None

    @property
    def store(self) -> ParameterStore:
        return ParameterStore(self.at)

    def record_name(self, service: str, groups: Sequence[ScheduledTask], new_in: str | None = None) -> str:
        return parameter_name(self.cloud_provider, groups[0].ecs_cluster, groups[0].name)

    async def find_names(self, search: NameSearch) -> NamesFound:
        return await self.context.read(FindScheduledTaskNames(at=self.at, search=search))

    async def matching(self, pattern: str) -> list[ScheduledTask]:
        return await self.context.read(ListScheduledTasks(at=self.at, pattern=pattern, ecs_cluster=self.scope))

    async def with_those_being_deleted(self, cluster: str) -> list[ScheduledTask]:
        step = ListScheduledTasks(at=self.at, pattern=re.escape(cluster), name=cluster, ecs_cluster=self.scope)
        found = await self.context.read(step)
        owners = sorted({str(each.address) for task in found for each in task.targets})
        if len(owners) > 1:
            message = (
                f"In {self.at}, {' and '.join(owners)} run one family in one ECS cluster, so {cluster} could mean "
                "either. Rename one."
            )
            raise OperationFailed("AMBIGUOUS", message, "service")
        self._known |= {each.name: each for each in found}
        return found

    async def look_up(self, name: str) -> ScheduledTask | None:
        if name not in self._known:
            return next(iter(await self.cluster(name)), None)
        return await self.context.read(ReadScheduledTask(at=self.at, group=name, targets=self._known[name].targets))

    async def health(self, groups: Sequence[ScheduledTask]) -> dict[str, Health]:
        return {each.name: Health(serving=[] if each.turned_off else [each.name]) for each in groups}

    async def await_healthy(self, name: str, goal: HealthGoal, at_most_seconds: float | None = None) -> None:
        targets = self._known[name].targets
        step = AwaitScheduledRevision(at=self.at, group=name, targets=targets, task_definition=goal.launches_from)
        await self.context.wait(step, at_most_seconds)

    def why_unverified(self, group: ScheduledTask) -> str:
        when = "It is disabled, and stays so" if group.turned_off else "One will when it next fires"
        return f"{group.name} in {self.at} now has this version, but no task has run it since. {when}."

    async def images(self, groups: Sequence[ScheduledTask]) -> dict[str, str | None]:
        return {each.name: each.versions[0].images[0].id if each.versions else None for each in groups}

    async def versions(self, groups: Sequence[ScheduledTask]) -> dict[str, GroupVersions]:
        """Each task pulls its tags anew, so a tag stands for whatever ECR has under it now."""
        images = {
            image.id for each in groups for version in each.versions for image in version.images if not image.digest
        }
        in_ecr = sorted(each for each in images if parse_address(each).ecr)
        digests = await self.context.read(ReadImageDigests(at=self.at, images=in_ecr)) if in_ecr else {}

        def resolved(version: Version) -> Version:
            known = (each.model_copy(update={"digest": each.digest or digests.get(each.id)}) for each in version.images)
            return version.model_copy(update={"images": tuple(known)})

        def of(task: ScheduledTask) -> GroupVersions:
            running = list(map(resolved, task.versions))
            uniform = all(task.revisions) and all(map(running[0].same_as, running))
            return GroupVersions(launches=running[0], current=running[0], running=running, uniform=uniform)

        return {each.name: of(each) for each in groups if each.versions}

    async def find_versions(self, group: ScheduledTask, references: Sequence[str]) -> list[Version | None]:
        step = FindEcsRevisions(at=self.at, service=group.name, balanced=None, references=list(references))
        return await self.context.read(step)

    async def draft(self, service: str, group: ScheduledTask, base: Version, change: VersionChange) -> Draft:
        return await draft_version(self.context, self.at, service, base, change)

    async def images_to_amend(self, service: str, base: Version, change: VersionChange) -> list[VersionImage]:
        return await self.ecs.images_to_amend(service, base, change)

    async def unshipped(self, base: Version, history: History) -> str | None:
        return await self.ecs.unshipped(base, history)

    async def compare(self, before: Version, after: Version) -> list[str]:
        return await self.ecs.compare(before, after)

    async def update(self, group: ScheduledTask, release: Release) -> Update:
        assert release.version
        self.refuse_if_foreign(group)
        arn = group.task_definition
        revision: NewRevision | ExistingRevision
        if release.new_images:
            images = {each.container or "": each.id for each in release.new_images}
            revision = await NewRevision.copying(self.ecs, arn, family_of(arn), images, release.new_settings)
        else:
            # One that follows its family can go back only by a copy, which is then the newest.
            reusable = not any(each.follows for each in group.targets)
            revision = await revision_for(self.ecs, release.version, reusable=reusable)
        if isinstance(revision, NewRevision):
            # A service of the same release may register in this family too.
            revision.purpose = f"/{group.name[:64]}"
        update = ScheduleUpdate(self, group, release, revision)
        await update.check()
        return update

    def refuse_if_foreign(self, group: ScheduledTask) -> None:
        for each in group.targets:
            if each.managed_by:
                message = f"{group.name} in {self.at} cannot be changed: {each.managed_by} manages {each.address}."
                raise OperationFailed("UNSUPPORTED", message)

    def followers(self) -> Followers:
        own = [each.address for task in self._known.values() for each in task.targets]
        return FollowingSchedules(self.ecs, self.journal, own)

    def follows(self, group: ScheduledTask) -> str | None:
        return next((each.family for each in group.targets if each.follows), None)

    async def leaders(self, group: ScheduledTask, history: History, running: Version) -> list[History]:
        """One that is held back names a revision, so a change that its record does not explain is looked into too."""
        family, follows = group.targets[0].family, self.follows(group)
        if not follows and (history.last is None or running.same_as(history.in_service)):
            return []
        try:
            if self._leaders is None:
                step = FindEcsServicesOfFamily(at=self.at, family=family, ecs_cluster=group.ecs_cluster)
                found = await self.context.read(step)
                self._leaders = sorted({parameter_name("ecs", place, cluster_of(name)) for place, name in found})
            texts = await self.context.read(self.store.reading(self._leaders, briefly=True)) if self._leaders else {}
        except (OperationFailed, RetriesExhausted) as error:
            message = f"It is not known which versions of {family} in {self.at} its services have rolled back. {error}"
            self.context.warn(NOT_RECORDED, message)
            return []
        own = [list(each.address) for each in group.targets]
        return [
            # An entry with no reference is of a deploy that failed before it had a revision.
            record.but(entries=[each for each in record.entries if family_of(each.version.reference) in (family, "")])
            for record in filter(None, map(parse_record, texts.values()))
            if follows or any(isinstance(each, Detained) and each.follower in own for each in record.temporary)
        ]

    def monitoring(self, name: str) -> AwsMonitoring:
        return AwsMonitoring(
            self.context, self.at, name, partial(WatchScheduledTask, targets=self._known[name].targets)
        )
