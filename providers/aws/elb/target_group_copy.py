"""Makes a temporary copy of a target group, and deletes it. It goes by name, which a later run knows too."""

from typing import Any

from providers.aws.client.clients import OWNER_TAG, Aws, accepted_arguments
from providers.aws.client.errors import Kind, ignoring
from providers.aws.edits import tag_list, tag_map
from providers.aws.elb.elbv2 import raw_target_group, target_group_arn
from providers.aws.steps import Write
from providers.outcomes import Change
from providers.routes import planned_target_group
from providers.server_groups import target_group_name


class CopyTargetGroup(Write[str]):
    """With its health check, attributes and tags. It returns the copy's ARN."""

    source: str
    name: str
    owner: str

    def change(self) -> Change:
        return self.at.change("targetGroup", self.name, f"absent -> a copy of {target_group_name(self.source)}")

    def planned(self) -> str:
        return planned_target_group(self.source, self.name)

    def run(self, aws: Aws) -> str:
        [source] = aws.elbv2.describe_target_groups(TargetGroupArns=[self.source])["TargetGroups"]
        described = aws.elbv2.describe_tags(ResourceArns=[self.source])["TagDescriptions"]
        tags = tag_map(tag for each in described for tag in each.get("Tags", []) if not tag["Key"].startswith("aws:"))
        # AWS allows 50.
        tags = dict(list(({OWNER_TAG: ""} | tags | {OWNER_TAG: self.owner}).items())[:50])
        settings = accepted_arguments(aws.elbv2, "CreateTargetGroup", source)
        arn = None
        with ignoring(Kind.DUPLICATE):
            made = aws.elbv2.create_target_group(Name=self.name, Tags=tag_list(tags), **settings)
            arn = made["TargetGroups"][0]["TargetGroupArn"]
        arn = arn or target_group_arn(aws, self.name)
        # AWS describes some attributes that it refuses to be sent, so only those that differ are.
        if differing := dict(_attributes(aws, self.source).items() - _attributes(aws, arn).items()):
            aws.elbv2.modify_target_group_attributes(TargetGroupArn=arn, Attributes=tag_list(differing))
        return arn


class DeleteTargetGroupCopy(Write[None]):
    name: str

    def change(self) -> Change:
        return self.at.change("targetGroup", self.name, "present -> deleted")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            if raw := raw_target_group(aws, self.name):
                aws.elbv2.delete_target_group(TargetGroupArn=raw["TargetGroupArn"])


def _attributes(aws: Aws, arn: str) -> dict[str, Any]:
    return tag_map(aws.elbv2.describe_target_group_attributes(TargetGroupArn=arn)["Attributes"])
