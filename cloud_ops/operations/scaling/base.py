"""What the operations on an auto scaling group's settings share."""

from typing import Any, ClassVar, Generic

from cloud_ops.ec2.groups import AutoScalingGroups
from cloud_ops.operation import Credentials, Output
from cloud_ops.server_groups.interface import ServerGroups
from cloud_ops.server_groups.targets import Target, Targeted, TargetedOperation
from providers.aws.ec2.group_edits import SetScalingPolicy
from providers.aws.ec2.scaling import ReadGroupScaling, Scaling
from providers.aws.edits import Edit, Value
from providers.outcomes import OperationFailed

EXAMPLE_GROUP = {"account": "local", "region": "us-east-1", "serverGroupName": "shop-main-v001"}


class GroupSettingsOperation(TargetedOperation[Targeted, Output], Generic[Targeted, Output]):
    provider: ClassVar[type[ServerGroups[Any]]] = AutoScalingGroups
    abilities = ()

    async def required_targets(self, input: Targeted, credentials: Credentials) -> list[Target]:
        """A missing group fails in atomic mode too, as it does in Clouddriver."""
        targets = await self.targets(input, credentials)
        found = {(target.groups.at.region, target.group.name) for target in targets}
        for wanted in input.wanted():
            if wanted.name and (wanted.region, wanted.name) not in found:
                message = f"There is no {wanted.name} in {credentials.at(wanted.region)}."
                raise OperationFailed("NOT_FOUND", message, "serverGroupName")
        return targets


class PolicyOperation(GroupSettingsOperation[Targeted, Output], Generic[Targeted, Output]):
    """Another provider overrides these two."""

    def policy_edit(self, target: Target, name: str, value: Value | None) -> Edit:
        return SetScalingPolicy(at=target.groups.at, group=target.group.name, name=name, after=value)

    async def read_scaling(self, target: Target) -> Scaling:
        step = ReadGroupScaling(at=target.groups.at, group=target.group.name, scheduled_actions=False)
        return await self.context.read(step)
