"""Launch templates: one for each group."""

from typing import Any

from providers.aws.clients import OWNER_TAG, Aws
from providers.aws.ec2.groups import AutoScalingGroup, raw_groups, templates_of
from providers.aws.errors import Kind, ignoring
from providers.outcomes import Change
from providers.steps import Pending, Read, Wait, Write


def find_template(aws: Aws, name: str) -> Any | None:
    pages = aws.ec2.get_paginator("describe_launch_templates").paginate(
        Filters=[{"Name": "launch-template-name", "Values": [name]}]
    )
    templates = (template for page in pages for template in page["LaunchTemplates"])
    return next((template for template in templates if template["LaunchTemplateName"] == name), None)


def launch_data(aws: Aws, group: AutoScalingGroup) -> dict[str, Any]:
    """What the group launches instances from; empty if that is gone. It may hold user data: keep it out of results."""
    with ignoring(Kind.MISSING):
        if group.template:
            versions = aws.ec2.describe_launch_template_versions(
                LaunchTemplateId=group.template.id, Versions=[group.template.version]
            )
            return next((dict(each["LaunchTemplateData"]) for each in versions["LaunchTemplateVersions"]), {})
        if group.launch_configuration:
            reply = aws.autoscaling.describe_launch_configurations(
                LaunchConfigurationNames=[group.launch_configuration]
            )
            return next((dict(each) for each in reply["LaunchConfigurations"]), {})
    return {}


class ReadGroupImages(Read[dict[str, str | None]]):
    groups: list[AutoScalingGroup]

    def run(self, aws: Aws) -> dict[str, str | None]:
        return {group.name: launch_data(aws, group).get("ImageId") for group in self.groups}


class ListLaunchTemplateUsers(Read[list[str]]):
    template_id: str

    def run(self, aws: Aws) -> list[str]:
        return [
            raw["AutoScalingGroupName"]
            for raw in raw_groups(aws)
            if not raw.get("Status") and any(template.id == self.template_id for template in templates_of(raw))
        ]


class CreateLaunchTemplate(Write[None]):
    # Ends in part of the token, so a template of this name can only be this step's own.
    name: str
    token: str
    owner: str
    data: dict[str, Any]

    def change(self) -> Change:
        return self.at.change("launchTemplate", self.name, f"absent -> created for {self.data['ImageId']}")

    def run(self, aws: Aws) -> None:
        data: Any = self.data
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
        with ignoring(Kind.MISSING):
            if template := find_template(aws, self.name):
                aws.ec2.delete_launch_template(LaunchTemplateId=template["LaunchTemplateId"])


class AwaitLaunchTemplateGone(Wait):
    name: str

    def summary(self) -> str:
        return f"Confirm that launch template {self.name} in {self.at} is gone"

    def check(self, aws: Aws) -> Pending | None:
        return Pending(detail="the template still listed") if find_template(aws, self.name) else None
