"""Reads the launch settings that a group's instances really have, and those that it had before."""

from collections import Counter
from contextlib import suppress
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import AWS_ERRORS, Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import (
    TemplateVersion,
    every_raw_group,
    parse_group,
    raw_groups,
    templates_of,
)
from providers.aws.ec2.launch_settings import LaunchSettings, launch_settings_at
from providers.aws.ec2.templates import UserDataSource, launch_data, template_version
from providers.aws.steps import Read
from providers.batching import batches
from providers.outcomes import NotYet
from providers.server_groups import Image
from providers.service_names import NameSearch, NamesFound
from providers.steps import Location
from providers.versions import LogExcerpt, RunningVersion, Version, differences, last_lines

CONFIGURATION = "configuration:"
PLAIN_SETTINGS = frozenset({"InstanceType", "KeyName", "SecurityGroupIds", "Arn", "Name", "HttpTokens", "Enabled"})


def source_of(at: Location, reference: str) -> UserDataSource:
    """A reference is TEMPLATE_ID:VERSION, or configuration:NAME."""
    if reference.startswith(CONFIGURATION):
        return UserDataSource(at=at, launch_configuration=reference.removeprefix(CONFIGURATION))
    id, _, number = reference.partition(":")
    return UserDataSource(at=at, template=TemplateVersion(id=id, name=id, version=number))


def _image(aws: Aws, image_id: str) -> Image:
    with ignoring(Kind.MISSING, Kind.REFUSED):
        for image in aws.ec2.describe_images(ImageIds=[image_id])["Images"]:
            return Image(id=image_id, name=image.get("Name") or image_id)
    return Image(id=image_id, name=image_id)


def _data(aws: Aws, at: Location, reference: str) -> dict[str, Any]:
    # Anyone may have edited the tag that held the reference.
    with ignoring(Kind.REFUSED):
        return launch_data(aws, source_of(at, reference))
    return {}


class FindGroupNames(Read[NamesFound]):
    search: NameSearch

    def run(self, aws: Aws) -> NamesFound:
        return self.search.among(raw["AutoScalingGroupName"] for raw in every_raw_group(aws) if not raw.get("Status"))


class ReadRunningLaunchVersion(Read[RunningVersion]):
    """What most instances in service were launched from. The group's own template may have moved on since."""

    group: str

    def run(self, aws: Aws) -> RunningVersion:
        raw = next(raw_groups(aws, AutoScalingGroupNames=[self.group]), None)
        if raw is None:
            raise NotYet(f"AWS no longer lists {self.group}")
        members = {each.id for each in parse_group(raw).instances if not each.leaving}
        images = self._images(aws, sorted(members))
        made_from = [
            self._named(each)
            for each in raw.get("Instances", [])
            if each["InstanceId"] in members and each["LifecycleState"] == "InService"
        ]
        counts = Counter(filter(None, made_from))
        own = self._resolved(aws, self._named(raw))
        # On a tie a deploy was interrupted, and the group's own is the one that has not proved itself.
        usual = max(sorted(counts), key=lambda each: (counts[each], each != own), default=own)
        reference, next_image = self._resolved(aws, usual), _data(aws, self.at, own).get("ImageId", "")
        image = next_image if reference == own else _data(aws, self.at, reference).get("ImageId", "")
        if not image:
            reference, image = own, next_image
        return RunningVersion(reference=reference, image=_image(aws, image), uniform={*images, next_image} == {image})

    def _named(self, holder: Any) -> str:
        if templates := templates_of(holder):
            return f"{templates[0].id}:{templates[0].version}"
        return f"{CONFIGURATION}{holder['LaunchConfigurationName']}" if holder.get("LaunchConfigurationName") else ""

    def _resolved(self, aws: Aws, reference: str) -> str:
        """With a number in place of $Latest or $Default."""
        template = source_of(self.at, reference).template
        if template is None or not template.version.startswith("$"):
            return reference
        return f"{template.id}:{template_version(aws, template).get('VersionNumber', template.version)}"

    def _images(self, aws: Aws, instance_ids: list[str]) -> set[str]:
        paginator = aws.ec2.get_paginator("describe_instances")
        return {
            instance["ImageId"]
            for batch in batches(instance_ids, 200)
            for page in paginator.paginate(Filters=[{"Name": "instance-id", "Values": batch}])
            for reservation in page["Reservations"]
            for instance in reservation["Instances"]
        }


class FindLaunchVersion(Read[Version | None]):
    reference: str

    def run(self, aws: Aws) -> Version | None:
        image = _data(aws, self.at, self.reference).get("ImageId")
        return Version(reference=self.reference, image=_image(aws, image)) if image else None


class ReadLaunchVersionSettings(Read[LaunchSettings]):
    reference: str

    def run(self, aws: Aws) -> LaunchSettings:
        return launch_settings_at(aws, source_of(self.at, self.reference))


class CompareLaunchVersions(Read[list[str]]):
    before: str
    after: str

    def run(self, aws: Aws) -> list[str]:
        before, after = (_data(aws, self.at, each) | {"ImageId": None} for each in (self.before, self.after))
        return differences(before, after, PLAIN_SETTINGS)


class ReadConsoleOutput(Read[LogExcerpt]):
    instance_id: str
    with_lines: bool

    def run(self, aws: Aws) -> LogExcerpt:
        command = f"aws ec2 get-console-output --region {aws.region} --instance-id {self.instance_id} --output text"
        output = ""
        # An undo is waiting, so one try is all that the log gets.
        with suppress(*AWS_ERRORS):
            output = (
                aws.ec2.get_console_output(InstanceId=self.instance_id).get("Output", "") if self.with_lines else ""
            )
        return LogExcerpt(source=f"Instance {self.instance_id}", command=command, lines=last_lines(output.splitlines()))
