from typing import Any, ClassVar

from cloud_ops.core.operation import Credentials
from cloud_ops.operations.spinnaker.ecs.service_input import ServiceInput
from cloud_ops.operations.spinnaker.server_groups.create_server_group import DeployOperation
from cloud_ops.operations.spinnaker.server_groups.deploy_output import DeployOutput
from cloud_ops.release.changes import Launch, SourceGroup, Update
from cloud_ops.release.model import Release, Strategy
from cloud_ops.targets.ecs.launch import ServiceLaunch
from cloud_ops.targets.ecs.rolling_push import ServiceUpdate
from cloud_ops.targets.ecs.target import EcsTarget


class CreateEcsServerGroup(DeployOperation[ServiceInput]):
    """Create a cluster's next ECS service, wait until its tasks are healthy, and run a strategy."""

    operation_type = "createServerGroup"
    cloud_provider = "ecs"
    provider = EcsTarget
    push = Strategy.NATIVE
    example: ClassVar[dict[str, Any]] = {
        "account": "local",
        "cloudProvider": "ecs",
        "application": "shop",
        "stack": "ecs",
        "strategy": "redblack",
        "region": "us-east-1",
        "ecsClusterName": "shop",
        "launchType": "FARGATE",
        "dockerImageAddress": "example.com/shop:1.1",
        "computeUnits": 256,
        "reservedMemory": 512,
        "subnetType": "internal",
        "securityGroupNames": ["shop"],
        "targetGroupMappings": [{"targetGroup": "shop-ecs", "containerPort": 8080}],
        "capacity": {"min": 2, "max": 4, "desired": 2},
    }

    async def operate(self, input: ServiceInput, credentials: Credentials) -> DeployOutput:
        return await self.deploy(input, credentials)

    async def prepare(self, input: ServiceInput, groups: EcsTarget, source: SourceGroup | None) -> Launch:
        input.warn_if_renamed(self.context)
        placement, replaces = input.placement_in(groups.at.region), input.strategy != "none" and not self.context.atomic
        return await ServiceLaunch.prepare(
            groups, input, placement, source, clone=False, replaces=replaces, destroys=input.destroys_old_services
        )

    async def prepare_update(self, input: ServiceInput, groups: EcsTarget, release: Release, group: Any) -> Update:
        input.warn_if_renamed(self.context)
        return await ServiceUpdate.prepare(groups, input, input.placement_in(groups.at.region), release, group)

    def scope_of(self, input: ServiceInput) -> str | None:
        return input.ecs_cluster_name
