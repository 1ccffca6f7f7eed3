"""Writes an auto scaling group's marks."""

from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.marks import MARK_PREFIX, MarksWrite, as_tags


class SetGroupMarks(MarksWrite):
    def run(self, aws: Aws) -> None:
        resource: Any = {"ResourceId": self.group, "ResourceType": "auto-scaling-group"}
        if tags := as_tags(self.marks):
            aws.autoscaling.create_or_update_tags(
                Tags=[resource | {"Key": key, "Value": text, "PropagateAtLaunch": False} for key, text in tags.items()]
            )
        if self.removed:
            aws.autoscaling.delete_tags(Tags=[resource | {"Key": MARK_PREFIX + key} for key in self.removed])
