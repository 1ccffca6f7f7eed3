"""Services on EC2: auto scaling groups, whose versions are those of launch templates with the AMIs that they ran."""

from collections.abc import Sequence
from datetime import datetime

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import parse_name
from cloud_ops.core.operation import Credentials
from cloud_ops.release.changes import Launch, Placement, SourceGroup, Update
from cloud_ops.release.model import Draft, Release, Strategy, VersionChange
from cloud_ops.targets.aws.record_store import ParameterStore
from cloud_ops.targets.ec2.groups import AutoScalingGroups
from cloud_ops.targets.ec2.inheritance import for_clone, read_launch_settings
from cloud_ops.targets.ec2.launch import AutoScalingLaunch
from cloud_ops.targets.ec2.launch_fields import LaunchFields
from cloud_ops.targets.ec2.leftovers import Leftovers, twin_template_name
from cloud_ops.targets.ec2.obstacles import refuse_if_on_standby, refuse_if_sizing_is_suspended
from cloud_ops.targets.ec2.restart import SameSettings
from cloud_ops.targets.ec2.template_fields import TemplateFields
from cloud_ops.targets.ec2.update import TemplateUpdate
from providers.aws.cloudwatch.alarms import DeleteAlarmsOfTwin
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup, FindGroupNames
from providers.aws.ec2.console_output import ReadConsoleOutput
from providers.aws.ec2.images import RequireImage
from providers.aws.ec2.in_place import KeepLaunchSettings, ReadTemplateVersionNumber
from providers.aws.ec2.versions import (
    CONFIGURATION,
    CompareLaunchVersions,
    FindLaunchVersions,
    ReadEarlierLaunchVersions,
    ReadLaunchVersions,
    ReadLaunchVersionSettings,
    ReadNextLaunchVersion,
)
from providers.aws.version_store import parameter_name
from providers.logs import LogExcerpt
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.service_names import NameSearch, NamesFound
from providers.steps import WriteStep
from providers.versions import GroupVersions, Sighting, Version, VersionImage


class Ec2Target(AutoScalingGroups):
    cloud_provider = "aws"
    title = "EC2"
    in_place = Strategy.LAUNCH_FIRST

    def __init__(self, context: Context, credentials: Credentials, region: str, scope: str | None = None) -> None:
        super().__init__(context, credentials, region, scope)
        # By group, as last read.
        self._versions: dict[str, GroupVersions] = {}

    @property
    def store(self) -> ParameterStore:
        return ParameterStore(self.at)

    def record_name(self, service: str, groups: Sequence[AutoScalingGroup], new_in: str | None = None) -> str:
        return parameter_name("ec2", service)

    async def find_names(self, search: NameSearch) -> NamesFound:
        return await self.context.read(FindGroupNames(at=self.at, search=search))

    async def versions(self, groups: Sequence[AutoScalingGroup]) -> dict[str, GroupVersions]:
        found = await self.context.read(ReadLaunchVersions(at=self.at, groups=[group.name for group in groups]))
        self._versions |= found
        return found

    async def versions_of(self, name: str) -> GroupVersions | None:
        found = await self.context.read(ReadLaunchVersions(at=self.at, groups=[name], unless_deleting=True))
        self._versions |= found
        return found.get(name)

    async def past_versions(
        self, group: AutoScalingGroup, current: Version, known: Version | None, since: datetime | None
    ) -> list[Sighting]:
        template, _, number = current.reference.partition(":")
        known_template, _, known_number = known.reference.partition(":") if known else (template, "", "0")
        if (
            template != known_template
            or not (number.isdigit() and known_number.isdigit())
            or int(number) - int(known_number) < 2
        ):
            return []
        step = ReadEarlierLaunchVersions(
            at=self.at, group=group.name, template_id=template, first=int(known_number) + 1, last=int(number)
        )
        listed = await self.context.read(step)
        # One that was there at our last look has been accounted for.
        return [each.model_copy(update={"group": group.name}) for each in listed if not since or each.at > since]

    async def find_versions(self, group: AutoScalingGroup, references: Sequence[str]) -> list[Version | None]:
        return await self.context.read(FindLaunchVersions(at=self.at, references=list(references)))

    async def draft(self, service: str, group: AutoScalingGroup, base: Version, change: VersionChange) -> Draft:
        if settings := change.settings:
            field = "taskDefinition" if settings.definition else "setEnv" if settings.set_env else "unsetEnv"
            raise OperationFailed(INVALID_INPUT, f"{service} is on EC2, which has no task definition.", field)
        if change.containers:
            raise OperationFailed(INVALID_INPUT, f"{service} is on EC2, which has no containers.", "container")
        if len(change.images) > 1:
            raise OperationFailed(INVALID_INPUT, f"{service} is on EC2, where a group has one image.", "image")
        step = RequireImage(at=self.at, image=change.images[0], owners=self.credentials.image_owners)
        image = await self.context.read(step)
        return Draft(base, [VersionImage(id=image.id, name=image.name)])

    async def compare(self, before: Version, after: Version) -> list[str]:
        return await self.context.read(
            CompareLaunchVersions(at=self.at, before=before.reference, after=after.reference)
        )

    async def clone(self, service: str, source: AutoScalingGroup, release: Release) -> Launch:
        placement = Placement(service, name.application if (name := parse_name(service)) else None)
        origin, fields = SourceGroup(self.at, source), LaunchFields(ami_name=release.new_images[0].id)
        inheritance = await for_clone(self.context, fields, placement, origin, self.at)
        return await AutoScalingLaunch.prepare(self, inheritance, placement, origin)

    async def delete_twin(self, name: str, original: str) -> None:
        await self.delete(name, Leftovers(template=twin_template_name(name)), await self.look_up(name))

    def twin_leftovers(self, name: str) -> list[WriteStep[None]]:
        return [DeleteAlarmsOfTwin(at=self.at, twin=name)]

    async def update(self, group: AutoScalingGroup, release: Release) -> Update:
        version = release.version
        assert version
        refuse_if_sizing_is_suspended(self, group, "service")
        refuse_if_on_standby(self, group)
        fields = TemplateFields(ami_name=version.images[0].id)
        if release.new_images:
            update = await TemplateUpdate.prepare(self, group, fields)
        elif release.restarts and await self._would_launch(group, release.state.versions[group.name]):
            update = SameSettings(self, group, await read_launch_settings(self.context, self.at, group.name))
        else:
            await self._require_image(group, version)
            update = await TemplateUpdate.prepare(self, group, fields, settings_from=version.reference)
            running = [] if release.restarts else release.state.versions[group.name].running
            update.as_good = _launched_as(group, running, version)
        await update.replacing_instances(release.state.versions.get(group.name), "service")
        return update

    async def _would_launch(self, group: AutoScalingGroup, known: GroupVersions) -> bool:
        """Whether its next instance would have the version that it runs."""
        if not (known.follows_parameter and group.template):
            return known.launches.same_as(known.current)
        return known.current.same_as(
            await self.context.read(ReadNextLaunchVersion(at=self.at, template=group.template))
        )

    async def ready_to_serve(self, idle: AutoScalingGroup, version: Version) -> AutoScalingGroup:
        """A group that leaves its image to a parameter would grow with whatever that means today."""
        known, image = self._versions.get(idle.name), version.images[0]
        if not (known and known.follows_parameter and idle.template and image.id.startswith("ami-")):
            return idle
        if (await self.context.read(ReadNextLaunchVersion(at=self.at, template=idle.template))).has_images_of(version):
            return idle
        await self._require_image(idle, version)
        update = await TemplateUpdate.prepare(self, idle, TemplateFields(ami_name=image.id), purpose="pin")
        await update.apply_undoably()
        message = f"The parameter that {idle.name} in {self.at} followed has moved on, so the group now names {image}."
        self.context.warn("VERSION_PINNED", message)
        return await self.fresh(idle.name)

    async def _require_image(self, group: AutoScalingGroup, version: Version) -> None:
        if version.images[0].id.startswith("ami-") and not await self.image(version.images[0].id):
            message = f"{group.name} in {self.at} cannot go back to {version.images[0]}, which is no longer available."
            raise OperationFailed("NOT_FOUND", f"{message} Name an older version with --to, or deploy an image.", "to")

    async def keep_settings(
        self, heir: str, doomed: Sequence[AutoScalingGroup], versions: Sequence[Version]
    ) -> dict[str, str]:
        going = {
            f"{each.template.id}:" if each.template else f"{CONFIGURATION}{each.launch_configuration}"
            for each in doomed
        }
        at_risk = [each for each in versions if each.reference.startswith(tuple(going))]
        if not at_risk or (template := (await self.untouched(heir)).template) is None:
            return {}
        copies: dict[str, str] = {}
        for version in at_risk:
            if version.settings not in copies:
                # In the new group's own template, so that it goes when that group does. The group stays on version 1.
                settings = await self.context.read(ReadLaunchVersionSettings(at=self.at, reference=version.reference))
                content = {"data": settings.data, "user_data_from": settings.user_data_from}
                token = self.context.token(f"kept/{self.at}/{version.settings}")
                step = KeepLaunchSettings.model_validate(
                    {"at": self.at, "template": template.name, "token": token} | content
                )
                copies[version.settings] = await self.context.write(step) if settings.data else ""
        # Versions that differ only in their images share one copy, wherever each one's own was.
        return {each.reference: copies[each.settings] for each in versions if copies.get(each.settings)}

    async def failure_log(self, name: str, container: str | None, since: datetime) -> LogExcerpt | None:
        group = await self.look_up(name)
        if group is None:
            return None
        serving = (await self.health([group]))[name].serving
        newest = group.launches_from
        if group.template and group.template.version.startswith("$") and not began_before_v3():
            number = await self.context.read(ReadTemplateVersionNumber(at=self.at, template=group.template))
            newest = str(group.template.model_copy(update={"version": number}))
        for instance in group.instances:
            if instance.id not in serving and instance.launched_from == newest:
                with_lines = self.credentials.logs_in_results
                return await self.context.read(
                    ReadConsoleOutput(at=self.at, instance_id=instance.id, with_lines=with_lines)
                )
        return None


def _launched_as(group: AutoScalingGroup, running: Sequence[Version], version: Version) -> set[str]:
    """The versions of the group's template whose instances all have this version, as instances spell them."""
    if group.template is None:
        return set()
    sound = {each.reference for each in running} - {each.reference for each in running if not each.same_as(version)}
    numbers = [each.partition(":")[2] for each in sound if each.startswith(f"{group.template.id}:")]
    return {str(group.template.model_copy(update={"version": number})) for number in numbers}
