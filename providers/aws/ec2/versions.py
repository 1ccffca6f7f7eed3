"""Reads the launch settings and the images that a group's instances really have, and those that it had before."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cache
from operator import itemgetter
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import TemplateVersion, raw_groups_named, templates_of
from providers.aws.ec2.launch_settings import LaunchSettings, as_template_data, launch_settings_at
from providers.aws.ec2.templates import UserDataSource, lasting_template_version, launch_data, template_version
from providers.aws.steps import Read
from providers.batching import batches
from providers.settings_diff import differences, fingerprint
from providers.steps import Location
from providers.versions import Evidence, GroupVersions, Sighting, Version, VersionImage

Raw = Mapping[str, Any]

# Of each template version. Their images differ only where the template leaves that to a parameter.
INSTANCES_SAMPLED = 50
EARLIER_VERSIONS_READ = 10
CONFIGURATION = "configuration:"
PARAMETER = "resolve:ssm:"
PLAIN_SETTINGS = frozenset({"InstanceType", "KeyName", "SecurityGroupIds", "Arn", "Name", "HttpTokens", "Enabled"})


def source_of(at: Location, reference: str) -> UserDataSource:
    """A reference is TEMPLATE_ID:VERSION, or configuration:NAME."""
    if reference.startswith(CONFIGURATION):
        return UserDataSource(at=at, launch_configuration=reference.removeprefix(CONFIGURATION))
    id, _, number = reference.partition(":")
    return UserDataSource(at=at, template=TemplateVersion(id=id, name=id, version=number))


def data_at(aws: Aws, at: Location, reference: str) -> dict[str, Any]:
    # Anyone may have edited the tag that held the reference.
    with ignoring(Kind.REFUSED):
        return launch_data(aws, source_of(at, reference))
    return {}


class ReadLaunchVersionSettings(Read[LaunchSettings]):
    reference: str

    def run(self, aws: Aws) -> LaunchSettings:
        return launch_settings_at(aws, source_of(self.at, self.reference))


class CompareLaunchVersions(Read[list[str]]):
    before: str
    after: str

    def run(self, aws: Aws) -> list[str]:
        before, after = (data_at(aws, self.at, each) | {"ImageId": None} for each in (self.before, self.after))
        return differences(before, after, PLAIN_SETTINGS)


def reference_of(holder: Raw) -> str:
    """What a group or one of its instances names. It is empty once a launch configuration has been replaced."""
    if templates := templates_of(holder):
        return f"{templates[0].id}:{templates[0].version}"
    return f"{CONFIGURATION}{holder['LaunchConfigurationName']}" if holder.get("LaunchConfigurationName") else ""


def _version(reference: str, data: Raw, image: str | None = None) -> Version:
    """Its image has no name yet. With no data, the settings are unknown."""
    if reference.startswith(CONFIGURATION):
        data = as_template_data(data) | {"UserData": data.get("UserData") or None}
    # A snapshot belongs to the image, and AWS lists security groups in any order.
    devices = [
        each | {"Ebs": each.get("Ebs", {}) | {"SnapshotId": None}} for each in data.get("BlockDeviceMappings", [])
    ]
    groups = sorted(data.get("SecurityGroupIds", []))
    settings = {**data, "ImageId": None, "BlockDeviceMappings": devices, "SecurityGroupIds": groups}
    image = image or data.get("ImageId", "")
    images = (VersionImage(id=image, name=image),)
    return Version(images=images, settings=fingerprint(settings) if any(data.values()) else "", reference=reference)


class _Reader:
    """Reads each template version once, and all the images' names together."""

    def __init__(self, aws: Aws, at: Location, *, in_use: bool = False) -> None:
        """`in_use` says that a group names the versions, so that nobody is asking whether they still exist."""
        self._aws, self._at, self._in_use = aws, at, in_use
        self._names: dict[str, str] = {}
        self.launch_data = cache(self._launch_data)

    def _launch_data(self, reference: str) -> tuple[str, Raw]:
        """With the reference again, which then has a number in place of $Latest or $Default."""
        template = source_of(self._at, reference).template
        if not (reference and template and (template.version.startswith("$") or self._in_use)):
            return reference, data_at(self._aws, self._at, reference) if reference else {}
        described = lasting_template_version(self._aws, template)
        number = described.get("VersionNumber", template.version)
        return f"{template.id}:{number}", described.get("LaunchTemplateData", {})

    def learn_names(self, versions: Iterable[Version]) -> None:
        ids = sorted({each.images[0].id for each in versions if each.images[0].id.startswith("ami-")})
        self._names |= {id: name for id in ids if (name := self._aws.once(f"name of {id}", str))}
        for batch in batches([id for id in ids if id not in self._names], 200):
            # A filter, unlike a list of ids, passes over an image that has been deregistered.
            reply = self._aws.ec2.describe_images(
                Filters=[{"Name": "image-id", "Values": batch}], IncludeDeprecated=True
            )
            self._names |= {image["ImageId"]: image.get("Name") or image["ImageId"] for image in reply["Images"]}

    def named(self, version: Version) -> Version:
        id = version.images[0].id
        return version.model_copy(update={"images": (VersionImage(id=id, name=self._names.get(id, id)),)})


class ReadLaunchVersions(Read[dict[str, GroupVersions]]):
    """By group. The template may have moved on since the instances were launched."""

    groups: list[str]
    unless_deleting: bool = False

    def run(self, aws: Aws) -> dict[str, GroupVersions]:
        reader = _Reader(aws, self.at, in_use=True)
        raws = [raw for raw in raw_groups_named(aws, self.groups) if not (self.unless_deleting and raw.get("Status"))]
        members = {raw["AutoScalingGroupName"]: self._members(raw) for raw in raws}
        sampled = [id for each in members.values() for ids in each.values() for id in ids[:INSTANCES_SAMPLED]]
        instances = self._describe(aws, sampled)
        found = {
            name: self._versions(reader, raw, members[name], instances)
            for raw in raws
            for name in [raw["AutoScalingGroupName"]]
        }
        reader.learn_names(version for each in found.values() for version in (each.launches, *each.running))
        for each in found.values():
            each.launches, each.current = reader.named(each.launches), reader.named(each.current)
            each.running = [reader.named(version) for version in each.running]
        return found

    def _members(self, raw: Raw) -> dict[str, list[str]]:
        """The ids of the instances that are in service or starting, by what they were launched from."""
        # An instance type may have a template of its own, which then stands in for the group's.
        of_one_type = {each.id for each in templates_of(raw)[1:]} - {each.id for each in templates_of(raw)[:1]}
        members: dict[str, list[str]] = {}
        for each in raw.get("Instances", []):
            if each["LifecycleState"].startswith(("Pending", "InService")):
                holder = raw if reference_of(each).partition(":")[0] in of_one_type else each
                members.setdefault(reference_of(holder), []).append(each["InstanceId"])
        return members

    def _describe(self, aws: Aws, instance_ids: list[str]) -> dict[str, Raw]:
        paginator = aws.ec2.get_paginator("describe_instances")
        return {
            instance["InstanceId"]: instance
            for batch in batches(instance_ids, 200)
            for page in paginator.paginate(Filters=[{"Name": "instance-id", "Values": batch}])
            for reservation in page["Reservations"]
            for instance in reservation["Instances"]
        }

    def _versions(
        self, reader: _Reader, raw: Raw, members: dict[str, list[str]], instances: dict[str, Raw]
    ) -> GroupVersions:
        overrides = raw.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {}).get("Overrides", [])
        of_types = {each.get("ImageId") for each in overrides}
        launches = _version(
            *reader.launch_data(reference_of(raw)), next(iter(of_types)) if len(of_types) == 1 else None
        )
        counts: Counter[Version] = Counter()
        first_launch: dict[Version, datetime] = {}
        # Where the types have images of their own, or templates, the instances' images do not tell versions apart.
        by_type = len(of_types) > 1 or len(templates_of(raw)) > 1
        for reference, ids in members.items():
            seen = sorted((instances[id] for id in ids if id in instances), key=lambda each: each["LaunchTime"])
            for instance in seen:
                version = _version(*reader.launch_data(reference), None if by_type else instance["ImageId"])
                counts[version] += max(1, len(ids) // len(seen))
                first_launch.setdefault(version, instance["LaunchTime"])
        newest_first = sorted(counts, key=lambda each: first_launch[each], reverse=True)
        if follows_parameter := launches.images[0].id.startswith(PARAMETER):
            # A parameter holds the image, and the newest instance shows what that came to.
            launches = next((each for each in newest_first if each.reference == launches.reference), launches)
        running = [each for each, _ in counts.most_common()]
        # A template that no instance has been launched from is not being rolled out.
        current = launches if not running or any(map(launches.same_as, running)) else running[0]
        return GroupVersions(
            launches=launches,
            current=current,
            running=running,
            uniform=all(map(launches.same_as, running)),
            since=min((first_launch[each] for each in running if each.same_as(current)), default=None),
            follows_parameter=follows_parameter,
        )


class ReadNextLaunchVersion(Read[Version]):
    """What a group that names this version of a template would launch now, with a parameter's image read."""

    template: TemplateVersion
    # The number of a version that is about to be deleted.
    without: str | None = None
    # The image that a mixed instances policy puts in place of the template's.
    image: str | None = None

    def run(self, aws: Aws) -> Version:
        id, described = self.template.id, template_version(aws, self.template)
        if str(described.get("VersionNumber")) == self.without:
            pages = aws.ec2.get_paginator("describe_launch_template_versions").paginate(LaunchTemplateId=id)
            listed = (dict(each) for page in pages for each in page["LaunchTemplateVersions"])
            others = (each for each in listed if str(each["VersionNumber"]) != self.without)
            described = max(others, key=itemgetter("VersionNumber"), default={})
        number, data = str(described.get("VersionNumber")), described.get("LaunchTemplateData", {})
        image = self.image or data.get("ImageId", "")
        if image.startswith(PARAMETER) and not self.image:
            # One that cannot be read is the same as no AMI.
            with ignoring(Kind.DENIED, Kind.MISSING, Kind.REFUSED):
                reply = aws.ec2.describe_launch_template_versions(
                    LaunchTemplateId=id, Versions=[number], ResolveAlias=True
                )
                image = reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]["ImageId"]
        return _version(f"{id}:{number}", data, image)


class FindLaunchVersions(Read[list[Version | None]]):
    """None for each that is gone."""

    references: list[str]

    def run(self, aws: Aws) -> list[Version | None]:
        reader = _Reader(aws, self.at)
        found = [_version(*reader.launch_data(each)) for each in self.references]
        reader.learn_names(found)
        return [reader.named(each) if each.settings else None for each in found]


class ReadEarlierLaunchVersions(Read[list[Sighting]]):
    """The template's versions from `first` to `last`, oldest first.

    Only an instance can show that one was in service, and EC2 lists an instance for about an hour after its end.
    """

    group: str
    template_id: str
    first: int
    last: int

    def run(self, aws: Aws) -> list[Sighting]:
        reader, listed = _Reader(aws, self.at), []
        first = max(self.first, self.last - EARLIER_VERSIONS_READ)
        with ignoring(Kind.MISSING):
            pages = aws.ec2.get_paginator("describe_launch_template_versions").paginate(
                LaunchTemplateId=self.template_id, MinVersion=str(first), MaxVersion=str(self.last)
            )
            listed = [each for page in pages for each in page["LaunchTemplateVersions"]]
        listed = sorted(
            (each for each in listed if each["LaunchTemplateData"].get("ImageId")),
            key=lambda each: each["VersionNumber"],
        )
        versions = [
            _version(f"{self.template_id}:{each['VersionNumber']}", each["LaunchTemplateData"]) for each in listed
        ]
        reader.learn_names(versions)
        served = self._served(aws)
        return [
            Sighting(
                version=reader.named(version),
                at=each["CreateTime"],
                evidence=Evidence.HEALTHY if str(each["VersionNumber"]) in served else Evidence.NONE,
            )
            for version, each in zip(versions, listed, strict=True)
        ]

    def _served(self, aws: Aws) -> set[str]:
        """The earlier versions that the group had instances of, none of which it gave up on."""
        tags = {"aws:autoscaling:groupName": self.group, "aws:ec2launchtemplate:id": self.template_id}
        filters: Any = [{"Name": f"tag:{key}", "Values": [value]} for key, value in tags.items()]
        numbers = {
            instance["InstanceId"]: tag["Value"]
            for page in aws.ec2.get_paginator("describe_instances").paginate(Filters=filters)
            for reservation in page["Reservations"]
            for instance in reservation["Instances"]
            for tag in instance["Tags"]
            if tag["Key"] == "aws:ec2launchtemplate:version"
        }
        activities = aws.autoscaling.describe_scaling_activities(AutoScalingGroupName=self.group)["Activities"]
        given_up = {
            numbers.get(each["Description"].rpartition(" ")[2])
            for each in activities
            if "health check" in each["Cause"] or each["StatusCode"] in ("Failed", "Cancelled")
        }
        return set(numbers.values()) - given_up - {str(self.last)}
