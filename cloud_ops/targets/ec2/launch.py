"""Makes a new auto scaling group, and unmakes it."""

from typing import Any, Self

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import twin_of
from cloud_ops.core.refusals import refuse_unless_forced
from cloud_ops.release.changes import Launch, Placement, SourceGroup
from cloud_ops.targets.aws.scaling_copy import ScalingCopy
from cloud_ops.targets.ec2.groups import AutoScalingGroups
from cloud_ops.targets.ec2.inheritance import Inheritance
from cloud_ops.targets.ec2.leftovers import Leftovers, template_name, twin_template_name
from cloud_ops.targets.ec2.template_data import overlaid, warn_of_overruled_fields
from providers.aws.ec2.auto_scaling_groups import ADD_TO_LOAD_BALANCER, TemplateVersion, warm_up_of
from providers.aws.ec2.group_edits import EnableNewGroupMetrics
from providers.aws.ec2.group_writes import (
    CreateAutoScalingGroup,
    PutNewGroupHook,
    PutNewGroupNotifications,
    SetDeletionProtection,
    SetGroupCapacity,
)
from providers.aws.ec2.launch_settings import ReadLaunchSettings
from providers.aws.ec2.lookup import FindLaunchResources, LaunchResources
from providers.aws.ec2.scaling import PutGroupScalingPolicy, PutScheduledAction, ReadGroupScaling
from providers.aws.ec2.templates import CreateLaunchTemplate
from providers.aws.ec2.waits import AwaitGroupSettings
from providers.aws.marks import as_tags, with_marks
from providers.aws.scaling_rules import ScheduledAction
from providers.outcomes import INVALID_INPUT
from providers.server_groups import EMPTY, Capacity
from providers.steps import Location


class GroupScalingCopy(ScalingCopy):
    async def put_policy(self, context: Context, at: Location, group: str, name: str, settings: dict[str, Any]) -> str:
        return await context.write(PutGroupScalingPolicy(at=at, group=group, name=name, settings=settings))

    async def put_scheduled_action(self, context: Context, at: Location, group: str, action: ScheduledAction) -> None:
        await context.write(PutScheduledAction(at=at, group=group, action=action))


async def _with_security_groups_of(
    source: SourceGroup | None, context: Context, lookup: FindLaunchResources
) -> LaunchResources | None:
    """Looks everything up again with the source's, if it has any that mean something where the new group goes."""
    if source is None or source.at != lookup.at or began_before_v3():
        return None
    theirs = (await context.read(ReadLaunchSettings(at=source.at, group=source.group.name))).security_groups()
    return await context.read(lookup.model_copy(update={"security_groups": theirs})) if theirs else None


class AutoScalingLaunch(Launch):
    def __init__(
        self,
        groups: AutoScalingGroups,
        inheritance: Inheritance,
        placement: Placement,
        resources: LaunchResources,
        scaling: ScalingCopy | None,
    ) -> None:
        self._input = input = inheritance.input
        self.balancers = resources.load_balancers + resources.target_group_arns
        self.starts_enabled = ADD_TO_LOAD_BALANCER not in input.processes_to_suspend()
        self._groups = groups
        self._context = groups.context
        self._inherited_settings = inheritance.inherited_settings
        self._launch = overlaid(inheritance.launch, input, resources, placement.application or "")
        self.copies_from = self._launch.user_data_from.at if self._launch.user_data_from else None
        self._resources = resources
        self._scaling = scaling
        self._created = False
        self._protected = False

    @classmethod
    async def prepare(
        cls, groups: AutoScalingGroups, inheritance: Inheritance, placement: Placement, source: SourceGroup | None
    ) -> Self:
        context, input = groups.context, inheritance.input
        lookup = FindLaunchResources(
            at=groups.at,
            image=input.ami_name,
            image_owners=groups.credentials.image_owners,
            zones=list(placement.zones) or inheritance.zones,
            subnet_type=input.subnet_type,
            subnet_ids=input.subnet_ids or inheritance.subnets,
            security_groups=input.security_groups,
            fallback_security_group=placement.application if inheritance.default_security_group else None,
            load_balancers=input.load_balancers,
            target_groups=input.target_groups,
        )
        resources = await context.read(lookup)
        if inheritance.default_security_group and not resources.security_group_ids:
            resources = await _with_security_groups_of(source, context, lookup) or resources
        if inheritance.default_security_group and not resources.security_group_ids:
            problem = (
                f"No security group is given or named {placement.application}, so instances get their VPC's default."
            )
            remedy = "Give securityGroups, with default among them if you mean that."
            refuse_unless_forced(
                context, INVALID_INPUT, problem, remedy, "securityGroups", warning="DEFAULT_SECURITY_GROUP"
            )
        warn_of_overruled_fields(context, input, inheritance.launch)
        scaling = None
        if source and placement.copies_scaling:
            read = ReadGroupScaling(at=source.at, group=source.group.name)
            scaling = GroupScalingCopy(await context.read(read), source.group)
        return cls(groups, inheritance, placement, resources, scaling)

    def join(self, side: str, *, instead_of: str) -> None:
        super().join(side, instead_of=instead_of)
        arns = [each for each in self.balancers if each not in self._resources.load_balancers]
        self._resources = self._resources.model_copy(update={"target_group_arns": arns})

    def become_twin(self, name: str) -> None:
        self._inherited_settings.deletion_protection = "none"

    def check(self) -> None:
        if self._scaling:
            self._scaling.check(self._context, self.balancers, self.swaps)

    async def create(self, name: str, capacity: Capacity) -> None:
        context, at, input, launch = self._context, self._groups.at, self._input, self._launch
        suspended, hooks = input.processes_to_suspend(), input.hooks() or self._inherited_settings.hooks
        notifications = self._inherited_settings.notifications
        # These must be in place before the first instance is.
        starts_empty = bool(suspended or hooks or notifications)
        template = self._template(name)
        await context.write(
            CreateLaunchTemplate(
                at=at,
                name=template,
                token=self._token(name),
                owner=context.owner,
                data=launch.data,
                user_data_from=launch.user_data_from,
            )
        )
        settings = input.group_settings(self._resources, self._inherited_settings.settings)
        await context.write(
            CreateAutoScalingGroup(
                at=at,
                group=name,
                owner=context.owner,
                capacity=EMPTY if starts_empty else capacity,
                tags=with_marks(input.group_tags(), self.marks),
                unpropagated=[*self._inherited_settings.unpropagated_tags, *as_tags(self.marks)],
                settings=settings | launch.group_arguments({"LaunchTemplateName": template, "Version": "1"}),
            )
        )
        self._created = True
        self._groups.warm_ups[name] = warm_up_of(settings)
        self.launches_from = str(TemplateVersion(id="", name=template, version="1"))
        for hook in hooks:
            await context.write(PutNewGroupHook(at=at, group=name, hook=hook))
        for topic, events in notifications.items():
            await context.write(PutNewGroupNotifications(at=at, group=name, topic=topic, events=events))
        if input.enabled_metrics:
            await context.write(EnableNewGroupMetrics(at=at, group=name, metrics=input.enabled_metrics))
        if starts_empty:
            await self._grow_from_empty(name, capacity, suspended)
        if starts_empty or context.atomic:
            await context.wait(AwaitGroupSettings(at=at, group=name, capacity=capacity, suspended=suspended))

    async def grow(self, name: str, before: Capacity, after: Capacity) -> None:
        at = self._groups.at
        await self._context.write(SetGroupCapacity(at=at, group=name, before=before, after=after))
        await self._context.wait(AwaitGroupSettings(at=at, group=name, capacity=after, former=before))

    async def carry_over_scaling(self, name: str) -> None:
        if self._scaling:
            await self._scaling.write(self._context, self._groups.at, name, self.balancers, self.swaps)
        if (level := self._inherited_settings.deletion_protection) != "none":
            self._protected = True
            await self._protect(name, level)

    async def discard(self, name: str) -> None:
        group = await self._groups.look_up(name)
        if self._protected and group and group.owner == self._context.owner and not group.deleting:
            await self._protect(name, "none")
        leftovers = Leftovers(self._scaling.alarms if self._scaling else [], self._template(name))
        # A group that we know we made is deleted even if AWS does not list it yet.
        if group.owner == self._context.owner if group else self._created:
            await self._groups.delete(name, leftovers, group)
        else:
            await self._context.finish(leftovers.cleanups(self._context, self._groups.at))

    async def _protect(self, name: str, level: str) -> None:
        at = self._groups.at
        await self._context.write(SetDeletionProtection(at=at, group=name, level=level))
        await self._context.wait(AwaitGroupSettings(at=at, group=name, deletion_protected=level != "none"))

    async def _grow_from_empty(self, name: str, capacity: Capacity, suspended: list[str]) -> None:
        await self._groups.suspend(name, [process for process in suspended if process != "Launch"])
        await self._context.write(SetGroupCapacity(at=self._groups.at, group=name, before=EMPTY, after=capacity))
        if "Launch" in suspended:
            await self._groups.await_healthy(name, self._groups.goal(capacity.desired, providers=[]))
            await self._groups.suspend(name, ["Launch"])

    def _token(self, name: str) -> str:
        return self._context.token(f"template/{self._groups.at}/{name}")

    def _template(self, name: str) -> str:
        return twin_template_name(name) if twin_of(name) else template_name(name, self._token(name))
