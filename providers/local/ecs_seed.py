"""What the seeded account has for containers."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

ROLES = ("ecsTaskExecutionRole", "shop")


def add_task_role(iam: Any, name: str, path: str = "/") -> None:
    """Adds a role that ECS tasks may assume, unless the account has it."""
    trust = {"Effect": "Allow", "Principal": {"Service": "ecs-tasks.amazonaws.com"}, "Action": "sts:AssumeRole"}
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    with suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=document)


def seed_containers(client: Callable[[str], Any]) -> None:
    """Adds to a seeded region the ECS cluster `shop`, and the target group `shop-ecs` on a port of its own."""
    elbv2 = client("elbv2")
    for role in ROLES:
        add_task_role(client("iam"), role)
    client("ecs").create_cluster(clusterName="shop")
    balancer = elbv2.describe_load_balancers(Names=["shop"])["LoadBalancers"][0]
    made = elbv2.create_target_group(
        Name="shop-ecs", Protocol="HTTP", Port=8080, VpcId=balancer["VpcId"], TargetType="ip"
    )
    forward = {"Type": "forward", "TargetGroupArn": made["TargetGroups"][0]["TargetGroupArn"]}
    elbv2.create_listener(
        LoadBalancerArn=balancer["LoadBalancerArn"], Protocol="HTTP", Port=8081, DefaultActions=[forward]
    )
