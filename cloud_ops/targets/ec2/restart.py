"""Replaces a group's instances, and leaves its launch settings alone."""

from cloud_ops.targets.ec2.groups import AutoScalingGroups
from cloud_ops.targets.ec2.update import TemplateUpdate
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup
from providers.aws.ec2.launch_settings import LaunchSettings
from providers.server_groups import Instance


class SameSettings(TemplateUpdate):
    """Only for a group that would launch just what it runs."""

    def __init__(self, groups: AutoScalingGroups, group: AutoScalingGroup, settings: LaunchSettings) -> None:
        super().__init__(groups, group, settings, settings, group.template)
        self._old = {each.id for each in group.instances}
        # Old and new instances are launched from the same, so that cannot tell them apart.
        self.as_good = {group.launches_from}

    async def apply(self) -> None:
        await self._obstacles.renew_warm_pool()

    async def revert(self) -> None:
        """There is nothing to put back."""

    async def discard(self) -> None:
        """Nothing was made."""

    @property
    def launches_from(self) -> str:
        return self._group.launches_from

    def made(self, instance: Instance) -> bool:
        return instance.id not in self._old

    def suits(self, instance: Instance) -> bool:
        return self.made(instance)
