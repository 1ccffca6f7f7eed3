"""Changes what an existing auto scaling group launches, and changes it back."""

from collections.abc import Sequence
from typing import Any, Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.changes import Update
from cloud_ops.targets.ec2.groups import SIZING_PROCESSES, AutoScalingGroups
from cloud_ops.targets.ec2.inheritance import read_launch_settings
from cloud_ops.targets.ec2.leftovers import Leftovers, template_name
from cloud_ops.targets.ec2.obstacles import Obstacles
from cloud_ops.targets.ec2.template_data import overlaid, warn_of_overruled_fields
from cloud_ops.targets.ec2.template_fields import TemplateFields
from providers.aws.ec2.auto_scaling_groups import ADD_TO_LOAD_BALANCER, AutoScalingGroup, TemplateVersion
from providers.aws.ec2.in_place import (
    AwaitGroupLaunchSource,
    AwaitTemplateVersionGone,
    AwaitTemplateVersionNumber,
    CreateLaunchTemplateVersion,
    DeleteLaunchTemplateVersion,
    FindOwnTemplateVersion,
    ReadTemplateVersionNumber,
    SetDefaultTemplateVersion,
    SetGroupLaunchSource,
)
from providers.aws.ec2.launch_settings import LaunchSettings
from providers.aws.ec2.lookup import FindLaunchResources
from providers.aws.ec2.replacements import (
    AwaitProtectionLifted,
    AwaitReplacedInstancesLeaving,
    AwaitReplacementsHealthy,
    InstanceTermination,
    ReadInstanceLaunchTimes,
    TerminateForReplacement,
    TerminateSurplus,
)
from providers.aws.ec2.templates import CreateLaunchTemplate, ListLaunchTemplateUsers
from providers.aws.ec2.versions import ReadLaunchVersionSettings, ReadNextLaunchVersion
from providers.batching import batches
from providers.server_groups import HealthGoal, Instance, ServerGroup
from providers.versions import GroupVersions

# One call each, and a step must end within its timeout.
TERMINATIONS_PER_STEP = 25
LATEST, DEFAULT = "$Latest", "$Default"


class TemplateUpdate(Update):
    """Adds a version to the group's template, or makes it one of its own where a version would not do."""

    def __init__(
        self,
        groups: AutoScalingGroups,
        group: AutoScalingGroup,
        before: LaunchSettings,
        after: LaunchSettings,
        extended: TemplateVersion | None,
        follows: str | None = None,
        purpose: str = "update",
    ) -> None:
        """`follows` is $Latest or $Default, for a group that is to go on naming its template so."""
        self.changes_something = (before.data, before.mixed) != (after.data, after.mixed)
        # What `apply` made, once that is known.
        self.template: TemplateVersion | None = None
        # What the instances that may stay were launched from, beside `template`.
        self.as_good: set[str] = set()
        self._groups, self._context, self._at = groups, groups.context, groups.at
        self._group, self._before, self._after, self._extended = group, before, after, extended
        self._token = self._context.token(f"{purpose}/{groups.at}/{group.name}")
        self._follows = follows
        # The number that $Default stood for, where this update moves it.
        self._former_default: str | None = None
        self._obstacles = Obstacles(groups, group.name)
        self._versions: GroupVersions | None = None
        self._has_terminated = False
        self._way_back: TemplateUpdate | None = None
        if extended is None:
            self.template = TemplateVersion(id="", name=template_name(group.name, self._token), version="1")

    @classmethod
    async def prepare(
        cls,
        groups: AutoScalingGroups,
        group: AutoScalingGroup,
        fields: TemplateFields,
        append_only: bool = False,
        settings_from: str | None = None,
        purpose: str = "update",
    ) -> Self:
        """Lays the fields over the group's own settings, or over those of the version that `settings_from` names."""
        context, at = groups.context, groups.at
        base = before = await read_launch_settings(context, at, group.name)
        if settings_from:
            base = await context.read(ReadLaunchVersionSettings(at=at, reference=settings_from))
            # The mix of instance types belongs to the group, not to a version of its template.
            base.mixed = before.mixed
        kept = base.security_groups() if append_only or not fields.security_groups else []
        found = await context.read(
            FindLaunchResources(
                at=at,
                image=fields.ami_name,
                image_owners=groups.credentials.image_owners,
                zones=[] if group.subnets else group.zones,
                subnet_ids=group.subnets,
                security_groups=kept + fields.security_groups,
            )
        )
        warn_of_overruled_fields(context, fields, before)
        after = overlaid(base, fields, found, group.name.partition("-")[0])
        return await cls.towards(groups, group, before, after, purpose)

    @classmethod
    async def towards(
        cls,
        groups: AutoScalingGroups,
        group: AutoScalingGroup,
        before: LaunchSettings,
        after: LaunchSettings,
        purpose: str = "update",
    ) -> Self:
        """For settings that are already whole and checked."""
        context, at = groups.context, groups.at
        extended = group.template
        follows = extended.version if extended and extended.version.startswith("$") and not began_before_v3() else None
        for alias in [LATEST, DEFAULT] if follows == DEFAULT else [LATEST]:
            if extended is None:
                break
            followers = await context.read(ListLaunchTemplateUsers(at=at, template_id=extended.id, version=alias))
            if others := [name for name in followers if name != group.name]:
                message = (
                    f"{group.name} gets a template of its own, "
                    f"since a new version of {extended.name} would also change {', '.join(others)}."
                )
                context.warn("TEMPLATE_SHARED", message)
                extended = None
        update = cls(groups, group, before, after, extended, follows, purpose)
        if extended and follows == DEFAULT:
            update._former_default = await context.read(ReadTemplateVersionNumber(at=at, template=extended))
        return update

    async def replacing_instances(self, versions: GroupVersions | None, field: str) -> None:
        """Checks what an update must mind when instances are to be replaced too. `versions` is what they run."""
        self._obstacles = await Obstacles.check(self._groups, self._group, field)
        self._versions = None if began_before_v3() else versions

    async def apply(self) -> None:
        context, after = self._context, self._after
        await self._obstacles.stop_refresh()
        content: dict[str, Any] = {"token": self._token, "data": after.data, "user_data_from": after.user_data_from}
        if self._extended:
            number = await context.write(CreateLaunchTemplateVersion(at=self._at, template=self._extended, **content))
            self.template = self._extended.model_copy(update={"version": number})
            await self._follow(number)
        elif self.template:
            await context.write(
                CreateLaunchTemplate(at=self._at, name=self.template.name, owner=context.owner, **content)
            )
        assert self._named
        source = after.group_arguments(self._named.specification())
        await self._point(self._group.launches_from, "the new settings", source, str(self._named))
        await self._obstacles.renew_warm_pool()

    async def revert(self) -> None:
        original, context = self._group, self._context
        if self._extended and self.template is None:
            step = FindOwnTemplateVersion(at=self._at, template_id=self._extended.id, token=self._token)
            if number := await context.read(step):
                self.template = self._extended.model_copy(update={"version": number})
        current = await self._groups.fresh(original.name)
        if self._way_back is None and current.launches_from == self.launches_from:
            self._way_back = await self._to_what_ran()
        if self._way_back and current.launches_from in (self.launches_from, self._way_back.launches_from):
            await self._way_back.apply()
        elif current.launches_from == self.launches_from:
            await self._restore_default()
            source = {"LaunchConfigurationName": original.launch_configuration}
            if original.template:
                source = self._before.group_arguments(original.template.specification())
            if self.launches_from != original.launches_from or self._after.mixed:
                await self._point("the new settings", original.launches_from, source, original.launches_from)
        elif current.launches_from != original.launches_from:
            raise UndoDeclined(f"something else has since pointed it at {current.launches_from}")
        # Not left to `discard`: while it is there, it is what $Latest means.
        if self._extended and self.template:
            await context.write(DeleteLaunchTemplateVersion(at=self._at, template=self.template))
            await context.wait(
                AwaitTemplateVersionGone(at=self._at, template=self.template), context.timing.busy_seconds
            )
        if self.template:
            await self._obstacles.renew_warm_pool()

    async def discard(self) -> None:
        if self.template and not (self._extended or self._way_back):
            await self._context.finish(Leftovers(template=self.template.name).cleanups(self._context, self._at))

    async def apply_undoably(self) -> None:
        """For an update that replaces no instance."""

        async def undo() -> None:
            await self.revert()
            await self.discard()

        with self._context.undone_by(f"put the former settings of {self._group.name} back", undo):
            await self.apply()

    async def _to_what_ran(self) -> "TemplateUpdate | None":
        """An update to the version that ran, if the group's former settings would now launch something else."""
        versions, former, before, context = self._versions, self._group.template, self._before, self._context
        if not (versions and versions.running and former and self.template):
            return None
        ran = versions.current
        may_have_moved = former.version.startswith("$") or not versions.launches.same_as(ran)
        # A parameter may well name the image that has just failed, so it matters even if no instance is needed yet.
        if not (versions.follows_parameter or (may_have_moved and self._has_terminated)):
            return None
        named = former.model_copy(update={"version": self._former_default}) if self._former_default else former
        own, image = self.template.version if self._extended else None, before.mixed and before.mixed.shared_image()
        upcoming = await context.read(ReadNextLaunchVersion(at=self._at, template=named, without=own, image=image))
        if upcoming.same_as(ran) or not await self._groups.image(ran.images[0].id):
            return None
        found = await context.read(ReadLaunchVersionSettings(at=self._at, reference=ran.reference))
        settings = found if found.data else before
        settings = settings.model_copy(
            update={"data": settings.data | {"ImageId": ran.images[0].id}, "mixed": before.mixed}
        )
        message = (
            f"{former} no longer gives what {self._group.name} in {self._at} ran, "
            f"so the group has a new version that does, with {ran.images[0]}."
        )
        context.warn("VERSION_PINNED", message)
        # A template that was made for this update is still listed under its name alone.
        template = self._extended or (await self._groups.fresh(self._group.name)).template
        return TemplateUpdate(self._groups, self._group, before, settings, template, self._follows, "undo")

    async def _follow(self, number: str) -> None:
        """Makes that version the one that the group gets by $Latest or $Default, if it names its template so."""
        if not (self._follows and self._extended):
            return
        context, followed = self._context, self._extended.model_copy(update={"version": self._follows})
        if self._follows == DEFAULT:
            template = followed.model_copy(update={"version": number})
            await context.write(SetDefaultTemplateVersion(at=self._at, template=template))
        step = AwaitTemplateVersionNumber(at=self._at, template=followed, number=number)
        await context.wait(step, context.timing.busy_seconds)

    async def _restore_default(self) -> None:
        if self._former_default and self._extended and self.template:
            number = await self._context.read(ReadTemplateVersionNumber(at=self._at, template=self._extended))
            if number == self.template.version:
                await self._follow(self._former_default)
            elif number != self._former_default:
                raise UndoDeclined(f"something else has since made version {number} its template's default")

    @property
    def _named(self) -> TemplateVersion | None:
        """What `apply` made, as the group names it."""
        return self.template and self.template.model_copy(update={"version": self._follows or self.template.version})

    @property
    def launches_from(self) -> str | None:
        return str(self._named) if self._named else None

    def made(self, instance: Instance) -> bool:
        return self.template is not None and instance.launched_from == str(self.template)

    def suits(self, instance: Instance) -> bool:
        return self.made(instance) or instance.launched_from in self.as_good

    async def oldest_first(self, instances: Sequence[Instance]) -> list[Instance]:
        times = await self._context.read(
            ReadInstanceLaunchTimes(at=self._at, instance_ids=[each.id for each in instances])
        )
        now = self._context.now()
        return sorted(instances, key=lambda instance: times.get(instance.id, now))

    def obstacle(self, group: ServerGroup) -> str:
        assert isinstance(group, AutoScalingGroup)
        needed = (*SIZING_PROCESSES, ADD_TO_LOAD_BALANCER)
        paused = [each for each in needed if each in group.suspended and each not in self._group.suspended]
        return f"something else has suspended {' and '.join(paused)}" if paused else ""

    async def replace(self, instance_ids: list[str]) -> list[str]:
        return await self._terminate(TerminateForReplacement, instance_ids)

    async def retire(self, instance_ids: list[str]) -> None:
        while instance_ids := await self._terminate(TerminateSurplus, instance_ids):
            await self.await_unprotected(instance_ids)

    async def await_unprotected(self, instance_ids: list[str]) -> None:
        self._context.progress(f"{len(instance_ids)} instances of {self._group.name} are protected from scale-in")
        await self._context.wait(AwaitProtectionLifted(at=self._at, group=self._group.name, instance_ids=instance_ids))

    async def _terminate(self, step: type[InstanceTermination], instance_ids: list[str]) -> list[str]:
        """Returns those that it spared."""
        context, name = self._context, self._group.name
        spared: list[str] = []
        spares = not (context.force or began_before_v3())
        self._has_terminated = True
        for batch in batches(instance_ids, TERMINATIONS_PER_STEP):
            protected = await context.write(step(at=self._at, group=name, instance_ids=batch, spares_protected=spares))
            spared += protected or []
        going = [each for each in instance_ids if each not in spared]
        await context.wait(AwaitReplacedInstancesLeaving(at=self._at, group=name, instance_ids=going))
        return spared

    async def await_replacements(self, goal: HealthGoal, replaced: list[str], staying: list[str]) -> None:
        await self._context.wait(
            AwaitReplacementsHealthy(
                at=self._at,
                group=self._group.name,
                goal=goal,
                replaced=replaced,
                staying=staying,
                launched_from=None if self._context.undoing or self.as_good else str(self.template),
            ),
            lasting_seconds=self._group.warm_up_seconds,
        )

    async def _point(self, before: str, after: str, source: dict[str, Any], expected: str) -> None:
        name = self._group.name
        await self._context.write(
            SetGroupLaunchSource(at=self._at, group=name, before=before, after=after, source=source)
        )
        await self._context.wait(AwaitGroupLaunchSource(at=self._at, group=name, expected=expected))
