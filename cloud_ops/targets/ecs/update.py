"""A change in place on ECS: the service gets a new revision, and ECS replaces its tasks."""

from contextlib import suppress
from functools import partial
from typing import Any, Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.model import Release
from cloud_ops.release.rollout import health_goal
from cloud_ops.release.temporary import BorrowedLimits
from cloud_ops.targets.ecs.revision import ExistingRevision, NewRevision, UpdateToRevision, revision_for
from cloud_ops.targets.ecs.services import EcsServices
from providers.aws.ecs.health import AwaitEcsTasksReplaced
from providers.aws.ecs.limits import (
    CEILING,
    FLOOR,
    bake_seconds,
    can_start_first,
    can_stop_first,
    limits_of,
    with_limits,
    without_alarms,
)
from providers.aws.ecs.service_writes import RedeployEcsService
from providers.aws.ecs.services import EcsService
from providers.aws.ecs.tasks import last_part
from providers.outcomes import OperationFailed
from providers.server_groups import HealthGoal
from providers.watching import Sources

# The settings that a push may change, each with the value that stands for its absence.
CHANGEABLE: dict[str, Any] = {
    "deploymentConfiguration": {},
    "enableExecuteCommand": False,
    "healthCheckGracePeriodSeconds": 0,
    "networkConfiguration": {},
    "placementConstraints": [],
    "placementStrategy": [],
    "platformVersion": "LATEST",
    "propagateTags": "NONE",
}
# Room for every task's replacement to become healthy before the task stops.
LAUNCH_FIRST = {FLOOR: 100, CEILING: 200}
# How long going back waits for ECS to close its deployment, once the right tasks serve.
CLOSING_SECONDS = 300
CONFIGURATION = "deploymentConfiguration"


def refuse_if_held_back(groups: EcsServices, service: EcsService) -> None:
    if service.held_back:
        message = f"{service.name} in {groups.at} is partly disabled. Enable it first."
        raise OperationFailed("CONSTRAINT_NOT_MET", message, "strategy")


def limits_to_borrow(groups: EcsServices, service: EcsService, own: dict[str, Any]) -> dict[str, int]:
    """Keeps the service's full capacity where its maximum leaves room for that, and otherwise lets it stop first."""
    desired, limits = service.capacity.desired, limits_of(own)
    if not desired or (limits[FLOOR] >= 100 and can_start_first(own, desired)):
        return {}
    if began_before_v3():
        return {} if groups.context.force else LAUNCH_FIRST
    if can_start_first(own, desired):
        return {FLOOR: 100}
    if can_stop_first(own, desired):
        return {}
    # At this size ECS could neither start a task nor stop one, and would wait for ever.
    if limits[CEILING] > 100:
        return LAUNCH_FIRST
    if not (groups.context.force or groups.rolling_back):
        message = (
            f"With {FLOOR} {limits[FLOOR]} and {CEILING} {limits[CEILING]}, ECS can neither start nor stop a task of "
            f"{service.name} in {groups.at} at a size of {desired}. Change either. To stop one first, use force."
        )
        raise OperationFailed("TRAFFIC_GUARD", message)
    return {FLOOR: (desired - 1) * 100 // desired}


async def warn_if_alarms_fire(groups: EcsServices, service: EcsService, alarms: dict[str, Any]) -> None:
    """ECS takes such a deployment for the fix, and judges it by none of its alarms."""
    if alarms.get("enable") and not (groups.rolling_back or began_before_v3()):
        # It is for ECS to complain of an alarm that is missing.
        with suppress(OperationFailed):
            if firing := await groups.monitoring(service.name).check(Sources(alarms=alarms.get("alarmNames", []))):
                message = (
                    f"{', '.join(firing)} is firing already, so ECS ignores the deployment alarms of {service.name}."
                )
                groups.context.warn("ALARM_ALREADY_FIRING", message)


class RevisionUpdate(UpdateToRevision):
    """Moves a service to a new revision, with `changed` settings for good and `borrowing` limits until it has."""

    def __init__(
        self,
        revision: NewRevision | ExistingRevision,
        release: Release,
        service: EcsService,
        healthy: int = 0,
        settings: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(revision, release)
        self.changed: dict[str, Any] = {}
        self.borrowing: dict[str, int] = {}
        self._groups = revision.groups
        self._context = revision.groups.context
        self._service = service
        self._address = revision.groups.sizer(service).address
        self._healthy_before = healthy
        self._settings = settings or {}
        self._left_borrowed = bool(revision.groups.left_borrowed(service))
        self._former: str | None = None
        # What is borrowed just now.
        self._noted: BorrowedLimits | None = None

    @classmethod
    async def launching_first(
        cls, revision: NewRevision | ExistingRevision, release: Release, service: EcsService
    ) -> Self:
        """Borrows ECS's limits for the deployment, unless the service's own already keep its full capacity."""
        groups = revision.groups
        if began_before_v3() or service.deployment_configuration is None:
            settings = (await groups.own_settings(service)).settings
        else:
            settings = {CONFIGURATION: groups.own_configuration(service, service.deployment_configuration)}
        with groups.context.moment.reusing_reads():
            healthy = len((await groups.health([service]))[service.name].healthy)
        update = cls(revision, release, service, healthy, settings)
        update.borrowing = limits_to_borrow(groups, service, settings.get(CONFIGURATION, {}))
        await warn_if_alarms_fire(groups, service, settings.get(CONFIGURATION, {}).get("alarms", {}))
        return update

    async def apply(self) -> None:
        self._revision = await self._new.register(self._service.name)
        goal = health_goal(self._groups, self._release.health, self._service.capacity.desired)
        await self._redeploy(self._service.task_definition, self._revision, self.changed, goal)

    async def revert(self) -> None:
        if self._revision is None:
            return
        service = await self._groups.fresh(self._service.name)
        if service.task_definition not in (self._service.task_definition, self._former, self._revision):
            if self._noted:
                await self._groups.put_back(service, self._noted)
                await self._groups.journal.forget(self._noted)
            raise UndoDeclined(f"someone else has since moved it to {last_part(service.task_definition)}")
        untouched = service.task_definition == self._service.task_definition
        self._former = self._former or (self._service.task_definition if untouched else await self._as_it_ran())
        goal = self._groups.goal(self._healthy_before)
        await self._redeploy(self._revision, self._former, self._as_before(self.changed), goal)

    async def _as_it_ran(self) -> str:
        """The former revision, or a copy if that has been deregistered or would now pull another image."""
        if (former := self._release.state.versions.get(self._service.name)) is None:
            return self._service.task_definition
        # A tag that this release deployed again has moved. Of any other, only ECR can say so.
        redeployed = {each.id for each in self._release.new_images} or {each.id for each in former.launches.images}
        trusted = [each.id for each in former.launches.images if each.id not in redeployed]
        revision = await revision_for(self._groups, former.launches, trusted=trusted)
        if isinstance(revision, NewRevision):
            revision.purpose = "/undo"
        return await revision.register(self._service.name)

    async def _redeploy(self, before: str, after: str, settings: dict[str, Any], goal: HealthGoal) -> None:
        redeploy = partial(RedeployEcsService, **self._address, after=after)
        self.confirmed = False
        journal, own = self._groups.journal, (self._settings | settings).get(CONFIGURATION, {})
        going_back = (self._context.undoing or self._groups.rolling_back) and not began_before_v3()
        # An alarm that the bad version sets off late would have ECS fail the way back, and return to the bad version.
        borrowed = self.borrowing | (without_alarms(own) if going_back else {})
        during = with_limits(own, borrowed)
        note = BorrowedLimits(
            group=self._service.name, borrowed=borrowed, own={key: limits_of(own)[key] for key in borrowed}
        )
        if borrowed:
            await journal.note(note)
            self._noted = None if began_before_v3() else note
        meanwhile = {CONFIGURATION: during} if borrowed or self._left_borrowed else {}
        await self._context.write(redeploy(before=before, settings=settings | meanwhile))
        replaced = AwaitEcsTasksReplaced(**self._address, goal=goal, task_definition=after)
        if began_before_v3():
            await self._context.wait(replaced)
        else:
            await (self._await_return(replaced, own) if going_back else self._await_completion(replaced, own))
            # The commit needs this read anyway, and it shows whether any replaced task is left.
            if not (self.confirmed and (found := await self._groups.versions_of(self._service.name)) and found.uniform):
                await self._groups.sizer(self._service).warn_of_protected_tasks()
        if borrowed:
            self.confirmed = False
            await self._context.write(redeploy(before=after, settings={CONFIGURATION: own}))
            await journal.forget(note)
            self._noted = None

    async def _await_completion(self, replaced: AwaitEcsTasksReplaced, own: dict[str, Any]) -> None:
        bake = bake_seconds(own)
        desired = self._service.capacity.desired
        completed = replaced.model_copy(update={"to_completion": bool(bake or desired)})
        # A request that names its health providers may be held to more of them afterwards.
        whole = bool(desired) and self._release.health.providers is None and not self._context.planning
        if whole:
            goal = replaced.goal.serving_as(self._service).at_any_size().model_copy(update={"launches_from": None})
            completed = completed.model_copy(update={"goal": goal, "sized_for": desired})
        await self._context.wait(completed, lasting_seconds=bake)
        if bake and not self._context.planning:
            # ECS begins its bake only once protected tasks have gone, but it heeds the alarms meanwhile.
            if await self._groups.sizer(self._service).protected_tasks():
                await self._context.sleep(bake, f"Give the deployment alarms of {self._service.name} their time")
            await self._context.wait(completed, lasting_seconds=bake)
        self.confirmed = whole

    async def _await_return(self, replaced: AwaitEcsTasksReplaced, own: dict[str, Any]) -> None:
        """Healthy tasks of the right revision are enough, though ECS may lack the capacity to replace them too."""
        await self._context.wait(replaced)
        if without_alarms(own):
            # The alarms are about to be on again, and should find no deployment to fail.
            with suppress(OperationFailed):
                await self._context.wait(replaced.model_copy(update={"to_completion": True}), CLOSING_SECONDS)

    def _as_before(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {key: self._settings.get(key, CHANGEABLE[key]) for key in settings}
