"""What the seeded account has for containers."""

from collections.abc import Callable
from typing import Any


def seed_containers(client: Callable[[str], Any]) -> None:
    """Adds to a seeded region the ECS cluster `shop`, and the target group `shop-ecs` on a port of its own."""
    elbv2 = client("elbv2")
    client("ecs").create_cluster(clusterName="shop")
    balancer = elbv2.describe_load_balancers(Names=["shop"])["LoadBalancers"][0]
    made = elbv2.create_target_group(
        Name="shop-ecs", Protocol="HTTP", Port=8080, VpcId=balancer["VpcId"], TargetType="ip"
    )
    forward = {"Type": "forward", "TargetGroupArn": made["TargetGroups"][0]["TargetGroupArn"]}
    elbv2.create_listener(
        LoadBalancerArn=balancer["LoadBalancerArn"], Protocol="HTTP", Port=8081, DefaultActions=[forward]
    )
