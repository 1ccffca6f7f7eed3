"""What the local cloud's one account starts with."""

import json
from collections.abc import Callable
from typing import Any

from providers.local.ecs_seed import seed_containers

ACCOUNT_NAME = "local"
ACCOUNT_ID = "123456789012"
REGIONS = ("us-east-1", "us-east-2")
# Instances of an image whose name holds "unhealthy" never pass a health check; "unlaunchable" ones never start.
# "flaky" ones pass their checks, and fail half of their requests.
IMAGES = ("shop-1.0", "shop-1.1", "shop-1.2", "shop-flaky", "shop-unhealthy", "shop-unlaunchable")


def seed_region(client: Callable[[str], Any], region: str) -> None:
    ec2, elbv2 = client("ec2"), client("elbv2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    purpose = [{"Key": "immutable_metadata", "Value": json.dumps({"purpose": "internal"})}]
    subnets = [
        ec2.create_subnet(
            VpcId=vpc,
            CidrBlock=f"10.0.{index * 64}.0/18",
            AvailabilityZone=region + zone,
            TagSpecifications=[{"ResourceType": "subnet", "Tags": purpose}],
        )["Subnet"]["SubnetId"]
        for index, zone in enumerate("ab")
    ]
    group = ec2.create_security_group(GroupName="shop", Description="shop", VpcId=vpc)["GroupId"]
    for name in IMAGES:
        ec2.register_image(Name=name)
    target_group = elbv2.create_target_group(Name="shop-main", Protocol="HTTP", Port=8080, VpcId=vpc)["TargetGroups"][0]
    balancer = elbv2.create_load_balancer(Name="shop", Subnets=subnets, SecurityGroups=[group])["LoadBalancers"][0]
    elbv2.create_listener(
        LoadBalancerArn=balancer["LoadBalancerArn"],
        Protocol="HTTP",
        Port=80,
        DefaultActions=[{"Type": "forward", "TargetGroupArn": target_group["TargetGroupArn"]}],
    )
    client("elb").create_load_balancer(
        LoadBalancerName="shop-classic",
        Listeners=[{"Protocol": "HTTP", "LoadBalancerPort": 80, "InstancePort": 8080}],
        Subnets=subnets,
        SecurityGroups=[group],
    )
    seed_containers(client)
