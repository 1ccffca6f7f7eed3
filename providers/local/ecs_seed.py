"""What the seeded account has for containers."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

ROLES = ("ecsTaskExecutionRole", "shop")
# With it ECS moves a blue/green service's traffic.
BALANCING_ROLE = "ecsInfrastructureRoleForLoadBalancers"


def add_task_role(iam: Any, name: str, path: str = "/", principal: str = "ecs-tasks.amazonaws.com") -> None:
    """Adds a role that ECS tasks, or another principal, may assume, unless the account has it."""
    trust = {"Effect": "Allow", "Principal": {"Service": principal}, "Action": "sts:AssumeRole"}
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    with suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=document)


def seed_containers(client: Callable[[str], Any]) -> None:
    """Adds to a seeded region the ECS cluster `shop`, and the target group `shop-ecs` on a port of its own."""
    for role in ROLES:
        add_task_role(client("iam"), role)
    add_task_role(client("iam"), BALANCING_ROLE, principal="ecs.amazonaws.com")
    client("ecs").create_cluster(clusterName="shop")
    _add_target_group(client("elbv2"), "shop-ecs", port=8081)


def _add_target_group(elbv2: Any, name: str, port: int) -> dict[str, Any]:
    """Adds one for tasks, which the load balancer `shop` forwards to from that port."""
    balancer = elbv2.describe_load_balancers(Names=["shop"])["LoadBalancers"][0]
    made = elbv2.create_target_group(Name=name, Protocol="HTTP", Port=8080, VpcId=balancer["VpcId"], TargetType="ip")
    forward = {"Type": "forward", "TargetGroupArn": made["TargetGroups"][0]["TargetGroupArn"]}
    elbv2.create_listener(
        LoadBalancerArn=balancer["LoadBalancerArn"], Protocol="HTTP", Port=port, DefaultActions=[forward]
    )
    return dict(made["TargetGroups"][0])


def add_plain_service(client: Callable[[str], Any], name: str, image: str) -> None:
    """Adds a Fargate service with a name of its own, behind an nginx container and a target group of that name."""
    target_group = _add_target_group(client("elbv2"), name, port=8082)
    subnets = client("ec2").describe_subnets(Filters=[{"Name": "vpc-id", "Values": [target_group["VpcId"]]}])["Subnets"]
    proxy = {"name": "proxy", "image": "nginx:1.27", "portMappings": [{"containerPort": 8080}]}
    client("ecs").register_task_definition(
        family=name,
        networkMode="awsvpc",
        requiresCompatibilities=["FARGATE"],
        cpu="256",
        memory="512",
        containerDefinitions=[proxy, {"name": "app", "image": image}],
    )
    client("ecs").create_service(
        cluster="shop",
        serviceName=name,
        taskDefinition=name,
        desiredCount=2,
        launchType="FARGATE",
        networkConfiguration={"awsvpcConfiguration": {"subnets": [each["SubnetId"] for each in subnets]}},
        loadBalancers=[
            {"targetGroupArn": target_group["TargetGroupArn"], "containerName": "proxy", "containerPort": 8080}
        ],
    )
