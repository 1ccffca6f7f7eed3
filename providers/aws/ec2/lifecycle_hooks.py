"""Reads a group's lifecycle hooks."""

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.steps import Read


class ListTerminationHooks(Read[list[str] | None]):
    """Returns their names, or None if the account's role may not ask."""

    group: str

    def run(self, aws: Aws) -> list[str] | None:
        with ignoring(Kind.DENIED):
            with ignoring(Kind.MISSING):
                hooks = aws.autoscaling.describe_lifecycle_hooks(AutoScalingGroupName=self.group)["LifecycleHooks"]
                return [each["LifecycleHookName"] for each in hooks if "TERMINATING" in each["LifecycleTransition"]]
            return []
        return None
