"""Makes a new auto scaling group, and unmakes it."""

from typing import Self

from cloud_ops.ec2.groups import AutoScalingGroups, template_prefix
from cloud_ops.ec2.launch_input import LaunchInput
from cloud_ops.ec2.scaling_copy import ScalingCopy
from cloud_ops.server_groups.base import warn_of_unchecked_balancers
from cloud_ops.server_groups.deploy import SourceGroup
from cloud_ops.server_groups.interface import Launch
from providers.aws.ec2.group_writes import CreateAutoScalingGroup, SetGroupCapacity
from providers.aws.ec2.groups import ADD_TO_LOAD_BALANCER
from providers.aws.ec2.lookup import FindLaunchResources, LaunchResources
from providers.aws.ec2.scaling import ReadGroupScaling
from providers.aws.ec2.templates import CreateLaunchTemplate
from providers.aws.ec2.waits import AwaitGroupSettings
from providers.server_groups import EMPTY, Capacity


class AutoScalingLaunch(Launch):
    def __init__(
        self, groups: AutoScalingGroups, input: LaunchInput, resources: LaunchResources, scaling: ScalingCopy | None
    ) -> None:
        self.balanced = bool(resources.load_balancers or resources.target_group_arns)
        self.starts_enabled = ADD_TO_LOAD_BALANCER not in input.processes_to_suspend()
        self._groups = groups
        self._context = groups.context
        self._input = input
        self._resources = resources
        self._scaling = scaling
        self._created = False

    @classmethod
    async def prepare(cls, groups: AutoScalingGroups, input: LaunchInput, source: SourceGroup | None) -> Self:
        context = groups.context
        resources = await context.read(
            FindLaunchResources(
                at=groups.at,
                image=input.ami_name or "",
                image_owners=groups.credentials.image_owners,
                zones=input.zones_by_region[groups.at.region],
                subnet_type=input.subnet_type,
                subnet_ids=input.subnet_ids,
                security_groups=input.security_groups,
                fallback_security_group=input.application or "",
                load_balancers=input.load_balancers,
                target_groups=input.target_groups,
            )
        )
        if not resources.security_group_ids:
            message = f"No security group is given or named {input.application}, so instances get their VPC's default."
            context.warn("DEFAULT_SECURITY_GROUP", message, "securityGroups")
        if not context.atomic:
            goal = input.health_goal(groups, 0)
            classic, target_groups = bool(resources.load_balancers), bool(resources.target_group_arns)
            warn_of_unchecked_balancers(context, goal, classic=classic, target_groups=target_groups)
        scaling = None
        if source and input.copy_source_scaling_policies_and_actions:
            name = source.group.name
            scaling = ScalingCopy(await context.read(ReadGroupScaling(at=source.at, group=name)), name)
        return cls(groups, input, resources, scaling)

    async def create(self, name: str, capacity: Capacity) -> None:
        context, at = self._context, self._groups.at
        suspended = self._input.processes_to_suspend()
        template = self._template(name)
        data = self._input.template_data(self._resources)
        await context.write(
            CreateLaunchTemplate(at=at, name=template, token=self._token(name), owner=context.owner, data=data)
        )
        await context.write(
            CreateAutoScalingGroup(
                at=at,
                group=name,
                owner=context.owner,
                # Suspensions must be in place before the first instance is.
                capacity=EMPTY if suspended else capacity,
                tags=self._input.group_tags(),
                settings=self._input.group_settings(self._resources, template),
            )
        )
        self._created = True
        if suspended:
            await self._grow_suspended(name, capacity, suspended)
        if suspended or context.atomic:
            await context.wait(AwaitGroupSettings(at=at, group=name, capacity=capacity, suspended=suspended))

    async def grow(self, name: str, before: Capacity, after: Capacity) -> None:
        at = self._groups.at
        await self._context.write(SetGroupCapacity(at=at, group=name, before=before, after=after))
        await self._context.wait(AwaitGroupSettings(at=at, group=name, capacity=after, former_desired=before.desired))

    async def carry_over_scaling(self, name: str) -> None:
        if self._scaling:
            await self._scaling.write(self._context, self._groups.at, name)

    async def discard(self, name: str) -> None:
        group = await self._groups.look_up(name)
        alarms, template = self._scaling.alarms if self._scaling else [], self._template(name)
        # A group that we know we made is deleted even if AWS does not list it yet.
        if group.owner == self._context.owner if group else self._created:
            await self._groups.delete(name, alarms, template, already_deleting=bool(group and group.deleting))
        else:
            await self._context.finish(self._groups.deleting_leftovers(alarms, template))

    async def _grow_suspended(self, name: str, capacity: Capacity, suspended: list[str]) -> None:
        await self._groups.suspend(name, [process for process in suspended if process != "Launch"])
        await self._context.write(SetGroupCapacity(at=self._groups.at, group=name, before=EMPTY, after=capacity))
        if "Launch" in suspended:
            await self._groups.await_healthy(name, self._groups.goal(capacity.desired, providers=[]))
            await self._groups.suspend(name, ["Launch"])

    def _token(self, name: str) -> str:
        return self._context.token(f"template/{self._groups.at}/{name}")

    def _template(self, name: str) -> str:
        return f"{template_prefix(name)}-{self._token(name)[:12]}"
