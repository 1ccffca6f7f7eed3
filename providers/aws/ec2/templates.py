"""Launch templates: one for each group."""

from functools import partial
from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup, TemplateVersion, every_raw_group, templates_of
from providers.aws.steps import Read, Wait, Write
from providers.outcomes import Change, NotYet
from providers.steps import Location, Pending


def find_template(aws: Aws, name: str) -> Any | None:
    pages = aws.ec2.get_paginator("describe_launch_templates").paginate(
        Filters=[{"Name": "launch-template-name", "Values": [name]}]
    )
    templates = (template for page in pages for template in page["LaunchTemplates"])
    return next((template for template in templates if template["LaunchTemplateName"] == name), None)


class UserDataSource(BaseModel):
    """Where a step finds user data, so that it need not be in the step itself."""

    at: Location
    template: TemplateVersion | None = None
    launch_configuration: str | None = None


def template_version(aws: Aws, template: TemplateVersion) -> dict[str, Any]:
    """Empty if it is gone. It may hold user data: keep it out of results."""
    with ignoring(Kind.MISSING):
        reply = aws.ec2.describe_launch_template_versions(LaunchTemplateId=template.id, Versions=[template.version])
        return next((dict(each) for each in reply["LaunchTemplateVersions"]), {})
    return {}


def lasting_template_version(aws: Aws, template: TemplateVersion) -> dict[str, Any]:
    """Like `template_version`, but a numbered version never changes, so a run reads it once."""
    read = partial(template_version, aws, template)
    return dict(aws.once(f"template {template.id}:{template.version}", read)) if template.version.isdigit() else read()


def launch_data(aws: Aws, source: AutoScalingGroup | UserDataSource) -> dict[str, Any]:
    """Like `template_version`, for a template's data or a launch configuration."""
    if source.template:
        return dict(template_version(aws, source.template).get("LaunchTemplateData", {}))
    if source.launch_configuration:
        reply = aws.autoscaling.describe_launch_configurations(LaunchConfigurationNames=[source.launch_configuration])
        return next((dict(each) for each in reply["LaunchConfigurations"]), {})
    return {}


def with_user_data(aws: Aws, data: dict[str, Any], source: UserDataSource | None) -> Any:
    if source is None:
        return data
    if user_data := launch_data(aws.elsewhere(source.at.account, source.at.region), source).get("UserData"):
        return data | {"UserData": user_data}
    raise NotYet(f"{source.template or source.launch_configuration}, which holds the user data, is not listed")


class ReadGroupImages(Read[dict[str, str | None]]):
    groups: list[AutoScalingGroup]

    def run(self, aws: Aws) -> dict[str, str | None]:
        return {group.name: launch_data(aws, group).get("ImageId") for group in self.groups}


class ListLaunchTemplateUsers(Read[list[str]]):
    template_id: str
    # None means any.
    version: str | None = None

    def run(self, aws: Aws) -> list[str]:
        return [
            raw["AutoScalingGroupName"]
            for raw in every_raw_group(aws)
            if not raw.get("Status")
            and any(each.id == self.template_id and self.version in (None, each.version) for each in templates_of(raw))
        ]


class ListLaunchConfigurationUsers(Read[list[str]]):
    name: str

    def run(self, aws: Aws) -> list[str]:
        # AWS will not delete it even for a group that is on its way out.
        return [
            raw["AutoScalingGroupName"]
            for raw in every_raw_group(aws)
            if raw.get("LaunchConfigurationName") == self.name
        ]


class DeleteLaunchConfiguration(Write[None]):
    name: str

    def change(self) -> Change:
        return self.at.change("launchConfiguration", self.name, "present -> deleted")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            aws.autoscaling.delete_launch_configuration(LaunchConfigurationName=self.name)


class CreateLaunchTemplate(Write[None]):
    # Ends in part of the token, so a template of this name can only be this step's own.
    name: str
    token: str
    owner: str
    data: dict[str, Any]
    user_data_from: UserDataSource | None = None

    def change(self) -> Change:
        return self.at.change("launchTemplate", self.name, f"absent -> created for {self.data.get('ImageId')}")

    def shipped_images(self) -> list[str]:
        return [self.data["ImageId"]] if self.data.get("ImageId") else []

    def run(self, aws: Aws) -> None:
        data = with_user_data(aws, self.data, self.user_data_from)
        with ignoring(Kind.DUPLICATE):
            aws.ec2.create_launch_template(
                LaunchTemplateName=self.name,
                ClientToken=self.token,
                LaunchTemplateData=data,
                TagSpecifications=[
                    {"ResourceType": "launch-template", "Tags": [{"Key": OWNER_TAG, "Value": self.owner}]}
                ],
            )


class DeleteLaunchTemplate(Write[None]):
    name: str

    def change(self) -> Change:
        return self.at.change("launchTemplate", self.name, "present -> deleted")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        # One that has just been made may not be listed yet, so it is deleted either way.
        expected = [Kind.MISSING] if find_template(aws, self.name) else [Kind.MISSING, Kind.REFUSED]
        with ignoring(*expected):
            aws.ec2.delete_launch_template(LaunchTemplateName=self.name)


class AwaitLaunchTemplateGone(Wait):
    name: str

    def summary(self) -> str:
        return f"Confirm that launch template {self.name} in {self.at} is gone"

    def check(self, aws: Aws) -> Pending | None:
        return Pending(detail="the template still listed") if find_template(aws, self.name) else None
