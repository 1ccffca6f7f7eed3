"""ECS services' capacity and traffic. `EcsTarget` adds their versions.

ECS registers every task of a service with its load balancers, so the only way out of service is to stop.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import cluster_of, cluster_pattern, next_name, sequence_of
from cloud_ops.core.operation import Credentials
from cloud_ops.core.saga import CleanupTask, UndoDeclined
from cloud_ops.release.capacity import CapacityFields
from cloud_ops.release.group_target import NOT_DELETED, GroupTarget
from cloud_ops.release.stand_in import require_stand_in
from cloud_ops.release.temporary import BorrowedLimits, Held, Protected
from cloud_ops.targets.aws.monitoring import AwsMonitoring
from cloud_ops.targets.aws.weights import ListenerWeights
from cloud_ops.targets.ecs.iam import IAM_ACTIONS
from cloud_ops.targets.ecs.sizer import Sizer
from providers.aws.cloudwatch.alarms import DeleteAlarm
from providers.aws.ecs.health import AwaitEcsServiceHealthy, ReadEcsTaskHealth
from providers.aws.ecs.limits import given_back
from providers.aws.ecs.lookup import InheritedServiceSettings, ReadEcsServiceSettings
from providers.aws.ecs.marks import SetEcsServiceMarks
from providers.aws.ecs.revisions import (
    AwaitEcsTaskDefinitionInactive,
    DeregisterEcsTaskDefinition,
    ListPrivateEcsTaskDefinitions,
    ReadEcsServiceImages,
)
from providers.aws.ecs.scaling import ReadEcsScaling
from providers.aws.ecs.service_writes import DeleteEcsService, RemoveEcsAutoScaling, RestoreEcsDeploymentLimits
from providers.aws.ecs.services import EcsService, FindEcsCapacity, FindEcsServices, ListEcsServices
from providers.aws.ecs.sizing import Sizing
from providers.aws.ecs.tasks import last_part
from providers.aws.ecs.versions import FindEcsServiceVersions
from providers.aws.ecs.waits import AwaitEcsServiceGone, AwaitOnlyEnabledEcsService
from providers.outcomes import Change, OperationFailed
from providers.server_groups import Capacity, Health, HealthGoal
from providers.versions import GroupVersions
from providers.watch.ecs import WatchEcsService

TO_REMOVE = "still to be removed"
ECS_CHOOSES = "ECS replaces all of a service's tasks, in its own order and at the pace of its deployment configuration."


class EcsServices(GroupTarget[EcsService]):
    iam_actions = IAM_ACTIONS
    has_weights = True
    unsupported = {"desiredPercentage": "ECS cannot keep a running task out of its target groups. Resize instead."} | {
        f"termination.{field}": ECS_CHOOSES
        for field in ("totalRelaunches", "concurrentRelaunches", "order", "instances", "waitTime")
    }

    def __init__(self, context: Context, credentials: Credentials, region: str, scope: str | None = None) -> None:
        super().__init__(context, credentials, region, scope)
        # Requests do not say which ECS cluster a service is in, so it is noted when the service is first seen.
        self._sizers: dict[str, Sizer] = {}
        self._listed: list[EcsService] = []
        # By pattern, the ECS clusters that have such services.
        self._found_in: dict[str, set[str]] = {}
        # Whether resizing a disabled service starts its tasks, as it does in Clouddriver.
        self.resize_enables = False
        # The services that this run has made, each with the seconds for which ECS bakes its first deployment.
        self.launched: dict[str, int] = {}
        # Those that a release has taken out of service, and that still run protected tasks.
        self._still_working: set[str] = set()

    @property
    def weights(self) -> ListenerWeights:
        return ListenerWeights(self.context, self.at)

    def monitoring(self, name: str) -> AwsMonitoring:
        def step(**fields: Any) -> WatchEcsService:
            return WatchEcsService(ecs_cluster=self._sizers[name].ecs_cluster, **fields)

        return AwsMonitoring(self.context, self.at, name, step)

    async def matching(self, pattern: str, without: str | None = None) -> list[EcsService]:
        step = ListEcsServices(at=self.at, pattern=pattern, ecs_cluster=self._home_of(pattern), without=without)
        self._listed = await self.context.read(step)
        self._found_in.setdefault(pattern, set()).update(each.ecs_cluster for each in self._listed)
        return self._listed

    def _home_of(self, pattern: str) -> str | None:
        """The one ECS cluster in which this run has found or made such services. None has all of them searched."""
        if self.scope or began_before_v3() or not (found := self._found_in.get(pattern)):
            return self.scope
        homes = found | {each.ecs_cluster for name, each in self._sizers.items() if re.fullmatch(pattern, name)}
        return homes.pop() if len(homes) == 1 else None

    async def cluster(self, cluster: str) -> list[EcsService]:
        return self._distinct(await super().cluster(cluster))

    async def others(self, cluster: str, name: str) -> list[EcsService]:
        if began_before_v3():
            return await super().others(cluster, name)
        await self.matching(cluster_pattern(cluster), without=name)
        return self.last_listed()

    def last_listed(self) -> list[EcsService]:
        return self._distinct([service for service in self._listed if not service.deleting])

    async def look_up(self, name: str) -> EcsService | None:
        known = self._sizers[name].ecs_cluster if name in self._sizers else self.scope
        found = await self.context.read(FindEcsServices(at=self.at, group=name, ecs_cluster=known))
        return next(iter(self._distinct([each for each in found if not each.deleting] or found[:1])), None)

    async def versions_of(self, name: str) -> GroupVersions | None:
        return await self.context.read(FindEcsServiceVersions(**(await self._sizer_named(name)).address))

    async def capacity_of(self, name: str) -> Capacity | None:
        if began_before_v3() or name not in self._sizers:
            return await super().capacity_of(name)
        return await self.context.read(FindEcsCapacity(**self._sizers[name].address))

    async def free_name(self, cluster: str, existing: Sequence[EcsService]) -> str:
        # ECS lists no service that is draining, but keeps its name taken.
        taken = list(existing)
        while self.context.patched("skip-draining-names") and (
            draining := await self.context.read(
                FindEcsServices(at=self.at, group=self.next_name(cluster, taken), ecs_cluster=self.scope)
            )
        ):
            taken += draining
        return self.next_name(cluster, taken)

    def next_name(self, cluster: str, existing: Sequence[EcsService]) -> str:
        # On ECS, Spinnaker counts on from the highest number, not from the newest group's.
        return next_name(cluster, sorted((service.name for service in existing), key=sequence_of))

    async def health(self, groups: Sequence[EcsService]) -> dict[str, Health]:
        return await self.context.read(ReadEcsTaskHealth(at=self.at, groups=list(groups))) if groups else {}

    async def images(self, groups: Sequence[EcsService]) -> dict[str, str | None]:
        return await self.context.read(ReadEcsServiceImages(at=self.at, groups=list(groups))) if groups else {}

    async def enable(self, group: EcsService) -> None:
        sizer = self.sizer(group)
        before = await sizer.current()
        after = before.enabled(before.capacity) if before.held_back else before

        async def undo() -> None:
            if before.disabled:
                await require_stand_in(self, group.name, even_if_alone=True)
            await self._restore(sizer, before, after)
            await sizer.await_stopped(before.count)

        with self.context.undone_by(f"disable {group.name} again", undo):
            await sizer.move(before, after)

    async def disable(self, group: EcsService, health: Health) -> None:
        await self._hold(group, 0, len(health.healthy), f"enable {group.name} again")

    async def keep_serving(self, group: EcsService, health: Health, units: int) -> list[str]:
        await self._hold(group, units, len(health.healthy), f"start the stopped tasks of {group.name} again")
        if not self.context.atomic:
            await self._await_stopped(self.sizer(group), units)
        return []

    async def hold_size(self, group: EcsService) -> None:
        await self._hold(group, None, 0, f"let {group.name} scale again")

    def can_scale_in(self, group: EcsService) -> bool:
        return not group.held_back

    def without_hold(self, group: EcsService) -> EcsService:
        return group.model_copy(update={"held_back": group.disabled})

    async def put_back(self, group: EcsService, change: Held | Protected | BorrowedLimits) -> None:
        if isinstance(change, Held) and not group.disabled:
            await self.enable(group)
        elif isinstance(change, BorrowedLimits):
            address = self.sizer(group).address
            await self.context.write(RestoreEcsDeploymentLimits(**address, borrowed=change.borrowed, own=change.own))

    def sized(self, group: EcsService, wanted: CapacityFields) -> CapacityFields:
        # A range would give the service a scalable target that it never had.
        if group.scalable or wanted.min is not None or wanted.max is not None:
            return wanted
        return CapacityFields(min=wanted.desired, desired=wanted.desired, max=wanted.desired)

    async def resize(self, group: EcsService, capacity: Capacity, goal: HealthGoal | None) -> None:
        sizer = self.sizer(group)
        before = await sizer.current()
        stays_disabled = before.disabled and not self.resize_enables
        after = before.held_at(0, capacity) if stays_disabled else before.enabled(capacity)

        async def undo() -> None:
            await self._restore(sizer, before, after)
            if not self.context.atomic:
                await sizer.await_stopped(None)

        with self.context.undone_by(f"resize {group.name} back to {before.capacity}", undo):
            await sizer.move(before, after)
        if stays_disabled and capacity.desired:
            message = f"{group.name} is disabled, so it runs no task until it is enabled, at {capacity}."
            self.context.warn("GROUP_DISABLED", message)
        if goal and after.count < max(before.count, len(group.instances)):
            await self._await_stopped(sizer, None)
        # Something may have raised the count a moment ago. This then looks like a cut, but the tasks are not up yet.
        grows = after.count >= max(before.count, 1) or (after.count > group.capacity.desired and not began_before_v3())
        if goal and goal.units and grows:
            await self.await_healthy(group.name, goal)

    async def set_minimum(self, name: str, before: int, after: int) -> None:
        sizer = await self._sizer_named(name)
        former = await sizer.current()
        size = former.capacity
        capacity = Capacity(min=after, desired=max(size.desired, after), max=max(size.max, after))
        wanted = former.held_at(former.count, capacity) if former.held_back else former.enabled(capacity)
        with self.context.undone_by(f"set the min of {name} back", partial(self._restore, sizer, former, wanted)):
            await sizer.move(former, wanted)

    async def write_marks(self, name: str, marks: dict[str, str], removed: list[str]) -> None:
        sizer = await self._sizer_named(name)
        await self.context.write(SetEcsServiceMarks(**sizer.address, marks=marks, removed=removed))

    def deleting_what_is_left(self, left_behind: Sequence[Change]) -> list[CleanupTask]:
        def named(type: str) -> list[str]:
            return [each.name for each in left_behind if (each.type, each.detail) == (type, TO_REMOVE)]

        return self.deleting_leftovers(named("alarm"), named("taskDefinition"))

    async def destroy(self, group: EcsService) -> None:
        sizer, cluster = self.sizer(group), cluster_of(group.name)
        if group.name in self._still_working or (
            self.launched and group.instances and not began_before_v3() and await sizer.warn_of_protected_tasks()
        ):
            message = f"{group.name} in {self.at} is kept, disabled, because deleting it would stop protected tasks."
            self.context.warn("OLD_TASKS_REMAIN", message)
            return
        scaling = await self.context.read(ReadEcsScaling(**sizer.address, scheduled_actions=False))
        revisions = await self.context.read(
            ListPrivateEcsTaskDefinitions(
                at=self.at, group=group.name, family=cluster, pattern=cluster_pattern(cluster)
            )
        )
        if group.task_definition not in revisions:
            revision = last_part(group.task_definition)
            message = f"Task definition {revision} in {self.at} is left as it is: it is not this service's alone."
            self.context.warn("TASK_DEFINITION_KEPT", message)
        await self.context.finish(
            [self.deleting(sizer), *self.deleting_leftovers(scaling.private_alarms(group.name), revisions)]
        )

    def deleting(self, sizer: Sizer) -> CleanupTask:
        async def delete() -> None:
            self.context.progress(f"Destroying {sizer.name}")
            # First, or its minimum would start tasks again, and a later service of this name would inherit it.
            await self.context.write(RemoveEcsAutoScaling(**sizer.address))
            await self.context.write(DeleteEcsService(**sizer.address))
            await self.context.wait(AwaitEcsServiceGone(**sizer.address, completely=not self.context.atomic))

        return CleanupTask(self.change(sizer.name, NOT_DELETED), delete)

    def deleting_leftovers(self, alarms: list[str], revisions: list[str]) -> list[CleanupTask]:
        owed = [("alarm", name, partial(self.context.write, DeleteAlarm(at=self.at, name=name))) for name in alarms]
        owed += [("taskDefinition", last_part(arn), partial(self.deregister, arn)) for arn in revisions]
        return [CleanupTask(self.at.change(kind, name, TO_REMOVE), action) for kind, name, action in owed]

    async def deregister(self, arn: str) -> None:
        await self.context.write(DeregisterEcsTaskDefinition(at=self.at, arn=arn))
        await self.context.wait(AwaitEcsTaskDefinitionInactive(at=self.at, arn=arn))

    async def await_healthy(self, name: str, goal: HealthGoal, at_most_seconds: float | None = None) -> None:
        sizer = await self._sizer_named(name)
        # If its alarms failed it after we had gone, the new service could never start another task.
        bake = 0 if self.context.undoing else self.launched.get(name, 0)
        step = AwaitEcsServiceHealthy(**sizer.address, goal=goal, to_completion=bool(bake))
        await self.context.wait(step, at_most_seconds, lasting_seconds=0 if at_most_seconds else bake)

    async def await_drained(self, name: str) -> None:
        await self._await_stopped(await self._sizer_named(name), 0)

    async def _await_stopped(self, sizer: Sizer, remaining: int | None) -> None:
        """Protection can last for two days, so a release that has put another service in their place goes on."""
        replaced = bool(self.launched or self.rolling_back) and sizer.name not in self.launched
        spares = replaced and not began_before_v3()
        await sizer.await_stopped(remaining, spares_protected=spares)
        if spares and not remaining and await sizer.warn_of_protected_tasks():
            self._still_working.add(sizer.name)

    async def await_serving_alone(self, name: str, goal: HealthGoal) -> None:
        await self.await_healthy(name, goal, self.context.timing.patience_seconds)
        pattern = cluster_pattern(cluster_of(name))
        step = AwaitOnlyEnabledEcsService(at=self.at, group=name, pattern=pattern, ecs_cluster=self._home_of(pattern))
        await self.context.wait(step, self.context.timing.patience_seconds)

    async def own_settings(self, service: EcsService) -> InheritedServiceSettings:
        """Without what a stopped run had borrowed."""
        found = await self.context.read(ReadEcsServiceSettings(**self.sizer(service).address))
        if self.left_borrowed(service):
            configuration = found.settings.get("deploymentConfiguration", {})
            found.settings["deploymentConfiguration"] = self.own_configuration(service, configuration)
        return found

    def own_configuration(self, service: EcsService, configuration: dict[str, Any]) -> dict[str, Any]:
        for each in self.left_borrowed(service):
            configuration = given_back(configuration, each.borrowed, each.own)
        return configuration

    def left_borrowed(self, service: EcsService) -> list[BorrowedLimits]:
        changes = self.journal.changes_on(service)
        return [each for each in changes if isinstance(each, BorrowedLimits) and each.group == service.name]

    def refuse_second_copy(self, remedy: str) -> None:
        """For a release that would start one service of the cluster while another still runs."""
        if self.context.force or self.context.atomic or began_before_v3():
            return
        for service in self._listed:
            if service.stops_first and service.instances and not (service.disabled or service.deleting):
                message = (
                    f"{service.name} in {self.at} has a maximumPercent of 100, so it must never run twice, and this "
                    f"would start another service beside it. {remedy} If you mean it, use force."
                )
                raise OperationFailed("TRAFFIC_GUARD", message)

    def is_finishing_work(self, name: str) -> bool:
        return name in self._still_working

    def refuse_if_foreign(self, group: EcsService) -> None:
        if group.foreign:
            raise OperationFailed("UNSUPPORTED", f"{group.name} in {self.at} cannot be changed: {group.foreign}.")

    def refuse_own_strategy(self, service: EcsService) -> None:
        """For a release that would not go by it."""
        if service.own_strategy:
            message = (
                f"ECS moves the traffic of {service.name} in {self.at} itself, by its {service.own_strategy} strategy. "
                "Use `cloudops deploy` or `cloudops rollback`, which follow that."
            )
            raise OperationFailed("UNSUPPORTED", message, "strategy")

    def sizer(self, service: EcsService) -> Sizer:
        self.refuse_if_foreign(service)
        return self.note(service.name, service.ecs_cluster)

    def note(self, name: str, ecs_cluster: str) -> Sizer:
        return self._sizers.setdefault(name, Sizer(self.context, self.at, ecs_cluster, name))

    async def _sizer_named(self, name: str) -> Sizer:
        if name not in self._sizers and await self.find(name) is None:
            raise OperationFailed("NOT_FOUND", f"There is no service {name} in {self.at}.")
        return self._sizers[name]

    def _distinct(self, services: list[EcsService]) -> list[EcsService]:
        for name, count in Counter(service.name for service in services).items():
            if count > 1:
                places = " and ".join(service.ecs_cluster for service in services if service.name == name)
                message = (
                    f"The ECS clusters {places} in {self.at} each have a service {name}, and this operation cannot "
                    "choose. Use `cloudops deploy`, `rollback` or `scale`, with --ecs-cluster."
                )
                raise OperationFailed("AMBIGUOUS", message)
        for service in services:
            self.note(service.name, service.ecs_cluster)
        return services

    async def _hold(self, group: EcsService, at_most: int | None, healthy: int, undo_text: str) -> None:
        """Stops auto scaling, and leaves no more than so many tasks."""
        sizer = self.sizer(group)
        before = await sizer.current()
        after = before.held_at(before.count if at_most is None else min(at_most, before.count), before.capacity)

        async def undo() -> None:
            goal = self.goal(min(healthy, before.count))
            async with self.unless_gone(group.name):
                await self._restore(sizer, before, after)
                await self.await_healthy(group.name, goal)

        with self.context.undone_by(undo_text, undo):
            await sizer.move(before, after)

    async def _restore(self, sizer: Sizer, original: Sizing, written: Sizing) -> None:
        current = await sizer.current()
        if not current.lies_between(original, written):
            raise UndoDeclined(f"something else has since resized it to {current.capacity}")
        # A count that we did not change is auto scaling's to keep.
        keep_count = original.count == written.count and not original.held_back
        await sizer.move(current, original.with_count(current.count) if keep_count else original)
