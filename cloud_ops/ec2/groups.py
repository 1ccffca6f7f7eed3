"""The server group interface, for auto scaling groups."""

from collections.abc import Sequence
from functools import partial

from cloud_ops.context import Context
from cloud_ops.naming import cluster_of, cluster_pattern
from cloud_ops.operation import Credentials
from cloud_ops.saga import Chore, Kept
from cloud_ops.server_groups.capacity import first_to_go
from cloud_ops.server_groups.guard import require_stand_in
from cloud_ops.server_groups.interface import ServerGroups
from providers.aws.ec2.group_writes import (
    DeleteAutoScalingGroup,
    ResumeProcesses,
    SetGroupCapacity,
    SetGroupMinimum,
    SetScaleInProtection,
    SuspendProcesses,
)
from providers.aws.ec2.groups import (
    ADD_TO_LOAD_BALANCER,
    DISABLING_PROCESSES,
    AutoScalingGroup,
    FindAutoScalingGroup,
    ListAutoScalingGroups,
)
from providers.aws.ec2.images import LookUpImage
from providers.aws.ec2.scaling import DeleteAlarm, ReadGroupScaling
from providers.aws.ec2.templates import (
    AwaitLaunchTemplateGone,
    DeleteLaunchTemplate,
    ListLaunchTemplateUsers,
    ReadGroupImages,
)
from providers.aws.ec2.traffic import DeregisterGroupInstances, RegisterGroupInstances
from providers.aws.ec2.waits import (
    AwaitGroupGone,
    AwaitGroupHealthy,
    AwaitGroupOutOfService,
    AwaitGroupSettings,
    AwaitGroupShrunk,
    AwaitOnlyEnabledGroup,
    ReadInstanceHealth,
)
from providers.server_groups import Capacity, Health, HealthGoal, Image

SIZING_PROCESSES = ["Launch", "Terminate"]
TRAFFIC_ACTIONS = (
    "autoscaling:ResumeProcesses",
    "autoscaling:SuspendProcesses",
    "elasticloadbalancing:DeregisterInstancesFromLoadBalancer",
    "elasticloadbalancing:DeregisterTargets",
    "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
    "elasticloadbalancing:RegisterTargets",
)


def template_prefix(group: str) -> str:
    """How the name of a template made for this group begins. Templates allow fewer characters than groups do."""
    return group.replace("~", "_").replace("^", "_")[-110:]


class AutoScalingGroups(ServerGroups[AutoScalingGroup]):
    iam_actions = {
        "read": (
            "autoscaling:DescribeAutoScalingGroups",
            "autoscaling:DescribeLaunchConfigurations",
            "autoscaling:DescribeScalingActivities",
            "ec2:DescribeImages",
            "ec2:DescribeLaunchTemplateVersions",
            "elasticloadbalancing:DescribeInstanceHealth",
            "elasticloadbalancing:DescribeTargetHealth",
        ),
        "create": (
            "autoscaling:CreateAutoScalingGroup",
            "autoscaling:CreateOrUpdateTags",
            "autoscaling:DescribeScheduledActions",
            "autoscaling:PutScalingPolicy",
            "autoscaling:PutScheduledUpdateGroupAction",
            "cloudwatch:PutMetricAlarm",
            "ec2:CreateLaunchTemplate",
            "ec2:CreateTags",
            "ec2:DescribeSecurityGroups",
            "ec2:DescribeSubnets",
            # Auto Scaling checks that the caller could launch from the template itself.
            "ec2:RunInstances",
            "elasticloadbalancing:DescribeLoadBalancers",
            "elasticloadbalancing:DescribeTargetGroups",
            "iam:CreateServiceLinkedRole",
            "iam:PassRole",
        ),
        "enable": TRAFFIC_ACTIONS,
        "disable": TRAFFIC_ACTIONS,
        "resize": (
            "autoscaling:ResumeProcesses",
            "autoscaling:SetInstanceProtection",
            "autoscaling:SuspendProcesses",
            "autoscaling:UpdateAutoScalingGroup",
        ),
        "destroy": (
            "autoscaling:DeleteAutoScalingGroup",
            "autoscaling:DescribePolicies",
            "cloudwatch:DeleteAlarms",
            "cloudwatch:DescribeAlarms",
            "ec2:DeleteLaunchTemplate",
            "ec2:DescribeLaunchTemplates",
        ),
    }

    def __init__(self, context: Context, credentials: Credentials, region: str) -> None:
        super().__init__(context, credentials, region)
        # By group, whether a plan has suspended or resumed each process: later writes depend on it.
        self._planned: dict[str, dict[str, bool]] = {}

    async def matching(self, pattern: str) -> list[AutoScalingGroup]:
        listed = await self.context.read(ListAutoScalingGroups(at=self.at, pattern=pattern))
        return [self._as_planned(group) for group in listed]

    async def look_up(self, name: str) -> AutoScalingGroup | None:
        group = await self.context.read(FindAutoScalingGroup(at=self.at, group=name))
        return self._as_planned(group) if group else None

    async def health(self, groups: Sequence[AutoScalingGroup]) -> dict[str, Health]:
        return await self.context.read(ReadInstanceHealth(at=self.at, groups=list(groups))) if groups else {}

    async def images(self, groups: Sequence[AutoScalingGroup]) -> dict[str, str | None]:
        return await self.context.read(ReadGroupImages(at=self.at, groups=list(groups))) if groups else {}

    async def image(self, name_or_id: str) -> Image | None:
        return await self.context.read(LookUpImage(at=self.at, image=name_or_id, owners=self.credentials.image_owners))

    async def enable(self, group: AutoScalingGroup) -> None:
        suspended = [process for process in DISABLING_PROCESSES if process in group.suspended]

        async def undo() -> None:
            if group.disabled:
                await require_stand_in(self, group.name, even_if_alone=True)
                await self._leave_service(group, suspended)
                await self.await_drained(group.name)
            elif suspended:
                await self.suspend(group.name, suspended)

        with self.context.undone_by(f"disable {group.name} again", undo):
            await self._enter_service(group, suspended)
        await self.context.wait(AwaitGroupSettings(at=self.at, group=group.name, running=DISABLING_PROCESSES))

    async def disable(self, group: AutoScalingGroup, health: Health) -> None:
        running = [process for process in DISABLING_PROCESSES if process not in group.suspended]

        async def undo() -> None:
            # Instances that someone had taken out of the load balancers stay out.
            everyone = not group.disabled and len(health.registered) >= len(group.instances)
            await self._enter_service(group, running, None if everyone else health.registered)
            await self.await_healthy(group.name, self.goal(group.units(health.healthy)))

        with self.context.undone_by(f"enable {group.name} again", undo):
            await self._leave_service(group, running)
        if self.context.atomic or self.context.undoing:
            await self.context.wait(AwaitGroupOutOfService(at=self.at, group=group.name, drained=False))

    async def keep_serving(self, group: AutoScalingGroup, health: Health, units: int) -> list[str]:
        going = first_to_go(group, health, units) if group.balanced else []
        if not going:
            return []

        async def undo() -> None:
            await self.context.write(RegisterGroupInstances(at=self.at, group=group.name, instance_ids=going))
            await self.await_healthy(group.name, self.goal(group.units(health.healthy)))

        with self.context.undone_by(f"register {len(going)} instances of {group.name} again", undo):
            await self.context.write(DeregisterGroupInstances(at=self.at, group=group.name, instance_ids=going))
        drained = not self.context.atomic
        await self.context.wait(
            AwaitGroupOutOfService(at=self.at, group=group.name, instance_ids=going, drained=drained)
        )
        return going

    async def hold_size(self, group: AutoScalingGroup) -> None:
        # This also stops AWS from replacing the instances that are taken out of the load balancers.
        await self.suspend(group.name, [] if "Terminate" in group.suspended else ["Terminate"])

    async def resize(self, group: AutoScalingGroup, capacity: Capacity, goal: HealthGoal | None) -> None:
        # With these suspended the numbers would change and the instances would not.
        paused = [process for process in SIZING_PROCESSES if goal and process in group.suspended]

        async def undo() -> None:
            await self._restore_size(group, capacity, paused)

        with self.context.undone_by(f"resize {group.name} back to {group.capacity}", undo):
            await self._set_size(group, capacity, goal, paused)

    async def set_minimum(self, name: str, before: int, after: int) -> None:
        await self.context.write(
            SetGroupMinimum(at=self.at, group=name, before=before, after=after),
            undo=SetGroupMinimum(at=self.at, group=name, before=after, after=before),
        )
        await self.context.wait(AwaitGroupSettings(at=self.at, group=name, minimum=after))

    async def destroy(self, group: AutoScalingGroup) -> None:
        self.refuse_if_protected(group)
        scaling = await self.context.read(ReadGroupScaling(at=self.at, group=group.name, scheduled_actions=False))
        template = await self._private_template(group)
        await self.delete(group.name, scaling.private_alarms(), template, already_deleting=group.deleting)

    async def delete(self, name: str, alarms: list[str], template: str | None, already_deleting: bool = False) -> None:
        async def delete_group() -> None:
            self.context.progress(f"Destroying {name}")
            if not already_deleting:
                await self.context.write(DeleteAutoScalingGroup(at=self.at, group=name))
            await self.context.wait(AwaitGroupGone(at=self.at, group=name, completely=not self.context.atomic))

        chores = [Chore(self.change(name, "not confirmed as deleted"), delete_group)]
        await self.context.finish(chores + self.deleting_leftovers(alarms, template))

    def deleting_leftovers(self, alarms: list[str], template: str | None) -> list[Chore]:
        chores = [
            Chore(
                self.at.change("alarm", alarm, "still to be deleted"),
                partial(self.context.write, DeleteAlarm(at=self.at, name=alarm)),
            )
            for alarm in alarms
        ]
        if template:
            unfinished = self.at.change("launchTemplate", template, "still to be deleted")
            chores.append(Chore(unfinished, partial(self._delete_template, template)))
        return chores

    async def await_healthy(self, name: str, goal: HealthGoal, at_most_seconds: float | None = None) -> None:
        await self.context.wait(AwaitGroupHealthy(at=self.at, group=name, goal=goal), at_most_seconds)

    async def await_drained(self, name: str) -> None:
        await self.context.wait(AwaitGroupOutOfService(at=self.at, group=name, drained=True))

    async def await_only_enabled(self, name: str) -> None:
        step = AwaitOnlyEnabledGroup(at=self.at, group=name, pattern=cluster_pattern(cluster_of(name)))
        await self.context.wait(step, self.context.timing.patience_seconds)

    async def suspend(self, name: str, processes: list[str]) -> None:
        self._planned.setdefault(name, {}).update(dict.fromkeys(processes, True))
        if processes:
            await self.context.write(
                SuspendProcesses(at=self.at, group=name, processes=processes),
                undo=ResumeProcesses(at=self.at, group=name, processes=processes),
            )

    async def resume(self, name: str, processes: list[str]) -> None:
        self._planned.setdefault(name, {}).update(dict.fromkeys(processes, False))
        if processes:
            await self.context.write(
                ResumeProcesses(at=self.at, group=name, processes=processes),
                undo=SuspendProcesses(at=self.at, group=name, processes=processes),
            )

    def _as_planned(self, group: AutoScalingGroup) -> AutoScalingGroup:
        if not self.context.planning:
            return group
        states = dict.fromkeys(group.suspended, True) | self._planned.get(group.name, {})
        suspended = sorted(process for process, is_suspended in states.items() if is_suspended)
        return group.model_copy(update={"suspended": suspended, "disabled": ADD_TO_LOAD_BALANCER in suspended})

    async def _enter_service(self, group: AutoScalingGroup, resume: list[str], only: list[str] | None = None) -> None:
        await self.resume(group.name, [process for process in resume if process == ADD_TO_LOAD_BALANCER])
        if group.balanced:
            await self.context.write(RegisterGroupInstances(at=self.at, group=group.name, instance_ids=only))
        # Last, or the group would replace its instances for failing checks that they were not given.
        await self.resume(group.name, [process for process in resume if process != ADD_TO_LOAD_BALANCER])

    async def _leave_service(self, group: AutoScalingGroup, suspend: list[str]) -> None:
        await self.suspend(group.name, suspend)
        if group.balanced:
            await self.context.write(DeregisterGroupInstances(at=self.at, group=group.name))

    async def _set_size(
        self, group: AutoScalingGroup, capacity: Capacity, goal: HealthGoal | None, paused: list[str]
    ) -> None:
        name, before = group.name, group.capacity
        await self.context.write(SetGroupCapacity(at=self.at, group=name, before=before, after=capacity))
        await self.resume(name, paused)
        await self.context.wait(
            AwaitGroupSettings(at=self.at, group=name, capacity=capacity, former_desired=before.desired)
        )
        if goal and (capacity.desired < before.desired or (group.instances and not capacity.desired)):
            former = before.desired if before.desired != capacity.desired else None
            await self.context.wait(AwaitGroupShrunk(at=self.at, group=name, former_desired=former))
        elif goal and goal.units:
            await self.await_healthy(name, goal)
        if paused:
            await self.suspend(name, paused)
            await self.context.wait(AwaitGroupSettings(at=self.at, group=name, suspended=paused))

    async def _restore_size(self, original: AutoScalingGroup, written: Capacity, paused: list[str]) -> None:
        group = await self.look_up(original.name)
        if group is None or group.deleting:
            raise Kept("the group is gone")
        if group.capacity == written != original.capacity:
            # AWS picks which instances go, and could keep the broken newcomers instead of those that serve.
            healthy = (await self.health([group]))[group.name].healthy
            at_risk = written.desired > original.capacity.desired and len(healthy) < len(group.instances)
            veterans = [each.id for each in original.instances if each.id in healthy and each.id not in group.protected]
            protection = partial(SetScaleInProtection, at=self.at, group=group.name, instance_ids=veterans)
            if at_risk and veterans:
                await self.context.write(protection(protected=True))
            await self._set_size(group, original.capacity, None if self.context.atomic else self.goal(0), paused)
            if at_risk and veterans:
                await self.context.write(protection(protected=False))
            return
        await self.suspend(group.name, [process for process in paused if process not in group.suspended])
        if group.capacity != original.capacity:
            raise Kept(f"something else has since resized it to {group.capacity}")

    async def _private_template(self, group: AutoScalingGroup) -> str | None:
        """The group's template, if it was made for this group and no other uses it."""
        if group.template is None:
            return None
        if not group.template.name.startswith(template_prefix(group.name)):
            why = "its name does not say that it was made for this group"
        else:
            users = await self.context.read(ListLaunchTemplateUsers(at=self.at, template_id=group.template.id))
            if not (others := [name for name in users if name != group.name]):
                return group.template.name
            why = f"it is also used by {', '.join(others)}"
        self.context.warn("TEMPLATE_KEPT", f"Launch template {group.template.name} in {self.at} is kept: {why}.")
        return None

    async def _delete_template(self, name: str) -> None:
        await self.context.write(DeleteLaunchTemplate(at=self.at, name=name))
        await self.context.wait(AwaitLaunchTemplateGone(at=self.at, name=name))
