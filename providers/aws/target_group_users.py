"""Finds what uses a target group. It asks both EC2 and ECS, which the load balancer steps may not import."""

from functools import cache, partial

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import every_raw_group
from providers.aws.ecs.services import services_matching
from providers.aws.elb.registrations import healthy_targets
from providers.aws.elb.targets import target_group_targets
from providers.aws.steps import Read
from providers.server_groups import target_group_name


class TargetGroupUse(BaseModel):
    healthy: list[str]
    # What would miss it if it were deleted.
    users: list[str]


class ReadTargetGroupUse(Read[dict[str, TargetGroupUse]]):
    """By name."""

    arns: list[str]

    def run(self, aws: Aws) -> dict[str, TargetGroupUse]:
        groups = every_raw_group(aws)
        services = cache(partial(_ecs_users, aws))
        uses = {}
        for arn in self.arns:
            users = [each["AutoScalingGroupName"] for each in groups if arn in each.get("TargetGroupARNs", [])]
            users = users or (["registered targets"] if target_group_targets(aws, arn) else [])
            if not users:
                # A disabled service has no targets, and could never be enabled again without its target group.
                named = services()
                users = ["any ECS service (ECS denied the search)"] if named is None else named.get(arn, [])
            uses[target_group_name(arn)] = TargetGroupUse(healthy=healthy_targets(aws, arn), users=users)
        return uses


def _ecs_users(aws: Aws) -> dict[str, list[str]] | None:
    """Lists the ECS services that use each target group, by its ARN. None when ECS may not be asked."""
    with ignoring(Kind.DENIED):
        users: dict[str, list[str]] = {}
        for raw in services_matching(aws, ".*"):
            for arn in {each["targetGroupArn"] for each in raw.get("loadBalancers", []) if "targetGroupArn" in each}:
                users.setdefault(arn, []).append(f"ECS service {raw['serviceName']}")
        return users
    return None
