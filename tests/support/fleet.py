"""Many clusters on the local cloud, each behind a target group of its own."""

from tests.support.shop import deploy, groups, templates

# AWS's quota.
LISTENERS_PER_BALANCER = 50


def add_clusters(cloud, count, prefix="c", region="us-east-1", target_type="instance"):
    """Returns their stack names."""
    elbv2 = cloud.client("elbv2", region)
    shop = elbv2.describe_load_balancers(Names=["shop"])["LoadBalancers"][0]
    subnets = [zone["SubnetId"] for zone in shop["AvailabilityZones"]]
    stacks = [f"{prefix}{number}" for number in range(count)]
    for number, stack in enumerate(stacks):
        if not (place := number % LISTENERS_PER_BALANCER):
            name = f"shop-{target_type}-{stack}"
            [balancer] = elbv2.create_load_balancer(Name=name, Subnets=subnets)["LoadBalancers"]
        created = elbv2.create_target_group(
            Name=f"shop-{stack}", Protocol="HTTP", Port=80, VpcId=balancer["VpcId"], TargetType=target_type
        )
        forward = {"Type": "forward", "TargetGroupArn": created["TargetGroups"][0]["TargetGroupArn"]}
        elbv2.create_listener(
            LoadBalancerArn=balancer["LoadBalancerArn"], Protocol="HTTP", Port=1000 + place, DefaultActions=[forward]
        )
    return stacks


def deploy_to(stack, **changes):
    return deploy(stack=stack, targetGroups=[f"shop-{stack}"], **changes)


class Inspector:
    """Gives the helpers of `shop` the `aws` that they expect."""

    def __init__(self, cloud):
        self.aws = cloud.client

    def serves_alone(self, stack, group, count):
        [described] = self.aws("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[group])[
            "AutoScalingGroups"
        ]
        rows = self.aws("elbv2").describe_target_health(TargetGroupArn=described["TargetGroupARNs"][0])
        states = {row["Target"]["Id"]: row["TargetHealth"]["State"] for row in rows["TargetHealthDescriptions"]}
        wanted = {instance["InstanceId"]: "healthy" for instance in described["Instances"]}
        return group.startswith(f"shop-{stack}-") and len(wanted) == count and states == wanted

    def orphans(self, expected_groups):
        """Groups that should not be there or are missing, and templates and instances that no group has."""
        found = groups(self)
        members = {instance["InstanceId"] for group in found.values() for instance in group["Instances"]}
        pages = self.aws("ec2").get_paginator("describe_instances").paginate()
        alive = {
            instance["InstanceId"]
            for page in pages
            for reservation in page["Reservations"]
            for instance in reservation["Instances"]
            if instance["State"]["Name"] != "terminated"
        }
        used = {group["LaunchTemplate"]["LaunchTemplateName"] for group in found.values()}
        return sorted((set(found) ^ set(expected_groups)) | (set(templates(self)) ^ used) | (alive - members))
