from collections.abc import Iterator

from cloud_ops.core.operation import Credentials
from cloud_ops.operations.spinnaker.ec2.launch_input import LaunchInput, refuse_if_it_cannot_grow
from cloud_ops.operations.spinnaker.server_groups.clone_server_group import CloneFields, CloneOperation
from cloud_ops.operations.spinnaker.server_groups.deploy_output import DeployOutput
from cloud_ops.release.changes import Launch, SourceGroup
from cloud_ops.targets.ec2.inheritance import for_clone
from cloud_ops.targets.ec2.launch import AutoScalingLaunch
from cloud_ops.targets.ec2.target import Ec2Target
from providers.outcomes import Notice


class CloneInput(CloneFields, LaunchInput):
    def missing_fields(self) -> Iterator[Notice]:
        yield from ()


class CloneServerGroup(CloneOperation[CloneInput]):
    """Create a server group that takes from an existing one whatever is not given, and run a strategy."""

    operation_type = "cloneServerGroup"
    aliases = ("copyLastAsgDescription",)
    provider = Ec2Target
    abilities = ("create", "enable", "disable", "resize", "destroy", "record", "mend")
    extra_iam_actions = ("autoscaling:DescribeLifecycleHooks",)
    example = {
        "account": "local",
        "source": {"region": "us-east-1", "asgName": "shop-main-v001"},
        "amiName": "shop-1.1",
        "strategy": "highlander",
    }

    async def operate(self, input: CloneInput, credentials: Credentials) -> DeployOutput:
        return await self.deploy(input, credentials)

    async def prepare(self, input: CloneInput, groups: Ec2Target, source: SourceGroup | None) -> Launch:
        assert source
        inheritance = await for_clone(self.context, input, input.placement_in(groups.at.region), source, groups.at)
        refuse_if_it_cannot_grow(input, inheritance.input, self.context.atomic)
        return await AutoScalingLaunch.prepare(groups, inheritance, input.placement_in(groups.at.region), source)
