from typing import Any, cast

from cloud_ops.ec2.groups import AutoScalingGroups
from cloud_ops.ec2.launch import AutoScalingLaunch
from cloud_ops.ec2.launch_input import LaunchInput
from cloud_ops.operation import Credentials
from cloud_ops.server_groups.deploy import DeployOperation, DeployOutput, SourceGroup
from cloud_ops.server_groups.interface import Launch, ServerGroups


class CreateServerGroup(DeployOperation[LaunchInput]):
    """Create a cluster's next server group, wait until it is healthy, and run a strategy."""

    operation_type = "createServerGroup"
    aliases = ("basicAmazonDeployDescription",)
    provider = AutoScalingGroups
    example = {
        "account": "local",
        "application": "shop",
        "stack": "main",
        "strategy": "redblack",
        "amiName": "shop-1.1",
        "instanceType": "t3.micro",
        "subnetType": "internal",
        "availabilityZones": {"us-east-1": ["us-east-1a", "us-east-1b"]},
        "securityGroups": ["shop"],
        "targetGroups": ["shop-main"],
        "capacity": {"min": 2, "max": 4, "desired": 2},
    }

    async def operate(self, input: LaunchInput, credentials: Credentials) -> DeployOutput:
        return await self.deploy(input, credentials)

    async def prepare(self, input: LaunchInput, groups: ServerGroups[Any], source: SourceGroup | None) -> Launch:
        return await AutoScalingLaunch.prepare(cast(AutoScalingGroups, groups), input, source)
