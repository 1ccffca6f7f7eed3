"""Gives an existing group new launch settings."""

from collections.abc import Iterator
from typing import Any, ClassVar

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import TemplateVersion, find_group
from providers.aws.ec2.group_writes import GroupWrite
from providers.aws.ec2.templates import UserDataSource, find_template, template_version, with_user_data
from providers.aws.group_wait import GroupWait
from providers.aws.steps import Read, Wait, Write
from providers.outcomes import Change, NotYet
from providers.steps import Pending


def _versions_described_as(aws: Aws, template_id: str, description: str) -> Iterator[str]:
    for page in aws.ec2.get_paginator("describe_launch_template_versions").paginate(LaunchTemplateId=template_id):
        for version in page["LaunchTemplateVersions"]:
            if version.get("VersionDescription") == description:
                yield str(version["VersionNumber"])


class TemplateVersionStep:
    token: str

    @property
    def description(self) -> str:
        """Marks the version as this step's own."""
        return f"cloudops {self.token}"


class CreateLaunchTemplateVersion(Write[str], TemplateVersionStep):
    """Returns the version's number. It sends all the data, since a source version's settings cannot be taken away."""

    template: TemplateVersion
    token: str
    data: dict[str, Any]
    user_data_from: UserDataSource | None

    def change(self) -> Change:
        detail = f"version {self.template.version} -> a new version, for {self.data.get('ImageId')}"
        return self.at.change("launchTemplate", self.template.name, detail)

    def shipped_images(self) -> list[str]:
        return [self.data["ImageId"]] if self.data.get("ImageId") else []

    def planned(self) -> str:
        return "(new)"

    def run(self, aws: Aws) -> str:
        for number in _versions_described_as(aws, self.template.id, self.description) if aws.is_retry else []:
            return number
        reply = aws.ec2.create_launch_template_version(
            LaunchTemplateId=self.template.id,
            ClientToken=self.token,
            VersionDescription=self.description,
            LaunchTemplateData=with_user_data(aws, self.data, self.user_data_from),
        )
        return str(reply["LaunchTemplateVersion"]["VersionNumber"])


class KeepLaunchSettings(Write[str]):
    """Adds a version that nothing launches from, for a rollback to find. Returns TEMPLATE_ID:VERSION."""

    # Its name.
    template: str
    token: str
    data: dict[str, Any]
    user_data_from: UserDataSource | None

    def change(self) -> Change:
        return self.at.change("launchTemplate", self.template, "gains a copy of the former settings, for a rollback")

    def planned(self) -> str:
        return "(new)"

    def run(self, aws: Aws) -> str:
        if (found := find_template(aws, self.template)) is None:
            raise NotYet(f"AWS does not list the launch template {self.template}")
        template = TemplateVersion(id=found["LaunchTemplateId"], name=self.template, version="1")
        content = {"token": self.token, "data": self.data, "user_data_from": self.user_data_from}
        number = CreateLaunchTemplateVersion.model_validate({"at": self.at, "template": template} | content).run(aws)
        return f"{template.id}:{number}"


class FindOwnTemplateVersion(Read[str | None], TemplateVersionStep):
    template_id: str
    token: str

    def run(self, aws: Aws) -> str | None:
        with ignoring(Kind.MISSING):
            return next(_versions_described_as(aws, self.template_id, self.description), None)
        return None


class DeleteLaunchTemplateVersion(Write[None]):
    template: TemplateVersion

    def change(self) -> Change:
        return self.at.change("launchTemplate", self.template.name, f"version {self.template.version} -> deleted")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        # AWS reports a version that it did not delete in the reply, not as an error. The wait that follows tells.
        with ignoring(Kind.MISSING):
            aws.ec2.delete_launch_template_versions(LaunchTemplateId=self.template.id, Versions=[self.template.version])


class AwaitTemplateVersionGone(Wait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    template: TemplateVersion

    def summary(self) -> str:
        return f"Confirm that {self.template} in {self.at} is gone"

    def check(self, aws: Aws) -> Pending | None:
        return Pending(detail="the version still listed") if template_version(aws, self.template) else None


class SetDefaultTemplateVersion(Write[None]):
    template: TemplateVersion

    def change(self) -> Change:
        return self.at.change("launchTemplate", self.template.name, f"default version -> {self.template.version}")

    def run(self, aws: Aws) -> None:
        aws.ec2.modify_launch_template(LaunchTemplateId=self.template.id, DefaultVersion=self.template.version)


class ReadTemplateVersionNumber(Read[str]):
    """What $Latest or $Default stands for. It is empty if the template is gone."""

    template: TemplateVersion

    def run(self, aws: Aws) -> str:
        return str(template_version(aws, self.template).get("VersionNumber", ""))


class AwaitTemplateVersionNumber(Wait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    template: TemplateVersion
    number: str

    def summary(self) -> str:
        return f"Confirm that {self.template} in {self.at} is version {self.number}"

    def check(self, aws: Aws) -> Pending | None:
        number = ReadTemplateVersionNumber(at=self.at, template=self.template).run(aws)
        return None if number == self.number else Pending(detail=f"version {number} in its place")


class SetGroupLaunchSource(GroupWrite):
    before: str
    after: str
    # Arguments of AWS's call: a template, a mixed instances policy or a launch configuration.
    source: dict[str, Any]

    def change(self) -> Change:
        return self.on_group(f"launches from {self.before} -> {self.after}")

    def run(self, aws: Aws) -> None:
        source = self.source
        if policy := source.get("MixedInstancesPolicy"):
            # AWS merges a policy into the one that is there, and only an empty price takes the old one away.
            distribution = {"SpotMaxPrice": ""} | policy.get("InstancesDistribution", {})
            source = {"MixedInstancesPolicy": policy | {"InstancesDistribution": distribution}}
        aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=self.group, **source)


class AwaitGroupLaunchSource(GroupWait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    expected: str

    def summary(self) -> str:
        return f"Confirm that {self.group} in {self.at} launches from {self.expected}"

    def check(self, aws: Aws) -> Pending | None:
        group = find_group(aws, self.group)
        if group is None:
            return self.unseen()
        return None if group.launches_from == self.expected else Pending(detail=f"{group.launches_from} in use")
