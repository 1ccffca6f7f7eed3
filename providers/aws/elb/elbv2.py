"""Application and network load balancers and their target groups. They go by name, which a plan knows too."""

from typing import Any

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.edits import ID, OWNER, Edit, Existence, KeyedEdit, ReadCache, Value, picked, tag_list, tag_map
from providers.outcomes import NotYet

DELETION_PROTECTION = "deletion_protection.enabled"
HEALTH_CHECK = (
    "HealthCheckProtocol",
    "HealthCheckPort",
    "HealthCheckPath",
    "HealthCheckIntervalSeconds",
    "HealthCheckTimeoutSeconds",
    "HealthyThresholdCount",
    "UnhealthyThresholdCount",
    "Matcher",
)


def raw_balancer(aws: Aws, name: str) -> Any:
    with ignoring(Kind.MISSING):
        return next(iter(aws.elbv2.describe_load_balancers(Names=[name])["LoadBalancers"]), None)
    return None


def raw_target_group(aws: Aws, name: str) -> Any:
    with ignoring(Kind.MISSING):
        return next(iter(aws.elbv2.describe_target_groups(Names=[name])["TargetGroups"]), None)
    return None


def balancer_arn(aws: Aws, name: str) -> str:
    if (raw := raw_balancer(aws, name)) is None:
        raise NotYet(f"AWS does not list load balancer {name}")
    return str(raw["LoadBalancerArn"])


def target_group_arn(aws: Aws, name: str) -> str:
    if (raw := raw_target_group(aws, name)) is None:
        raise NotYet(f"AWS does not list target group {name}")
    return str(raw["TargetGroupArn"])


def _identity(aws: Aws, arn: str) -> Value | None:
    with ignoring(Kind.MISSING):
        described = aws.elbv2.describe_tags(ResourceArns=[arn])["TagDescriptions"]
        return {ID: arn, OWNER: tag_map(tag for each in described for tag in each.get("Tags", [])).get(OWNER_TAG)}
    return None


class SetUpLoadBalancer(Existence):
    kind = "loadBalancer"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_balancer, self.name)
        return read(_identity, raw["LoadBalancerArn"]) if raw else None

    def create(self, aws: Aws, arguments: Value, tags: list[Any]) -> None:
        aws.elbv2.create_load_balancer(Name=self.name, Tags=tags, **arguments)

    def remove(self, aws: Aws, value: Value) -> None:
        # Only an undo knows the owner, and then the protection is this run's own.
        if value.get(OWNER):
            unprotected = tag_list({DELETION_PROTECTION: "false"})
            aws.elbv2.modify_load_balancer_attributes(LoadBalancerArn=value[ID], Attributes=unprotected)
        aws.elbv2.delete_load_balancer(LoadBalancerArn=value[ID])


class SetBalancerNetworking(KeyedEdit):
    kind = "loadBalancer"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_balancer, self.name)
        return picked(raw, "SecurityGroups", "IpAddressType") if raw else None

    def put(self, aws: Aws, value: Value) -> None:
        arn = balancer_arn(aws, self.name)
        if "SecurityGroups" in value:
            aws.elbv2.set_security_groups(LoadBalancerArn=arn, SecurityGroups=value["SecurityGroups"])
        if "IpAddressType" in value:
            aws.elbv2.set_ip_address_type(LoadBalancerArn=arn, IpAddressType=value["IpAddressType"])


def _balancer_attributes(aws: Aws, name: str) -> Value | None:
    with ignoring(Kind.MISSING):
        if raw := raw_balancer(aws, name):
            reply = aws.elbv2.describe_load_balancer_attributes(LoadBalancerArn=raw["LoadBalancerArn"])
            return tag_map(reply["Attributes"])
    return None


class SetBalancerAttributes(KeyedEdit):
    kind = "loadBalancer"

    def current(self, read: ReadCache) -> Value | None:
        return read(_balancer_attributes, self.name)

    def put(self, aws: Aws, value: Value) -> None:
        arn = balancer_arn(aws, self.name)
        aws.elbv2.modify_load_balancer_attributes(LoadBalancerArn=arn, Attributes=tag_list(value))


class SetUpTargetGroup(Existence):
    kind = "targetGroup"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_target_group, self.name)
        return read(_identity, raw["TargetGroupArn"]) if raw else None

    def create(self, aws: Aws, arguments: Value, tags: list[Any]) -> None:
        aws.elbv2.create_target_group(Name=self.name, Tags=tags, **arguments)

    def remove(self, aws: Aws, value: Value) -> None:
        aws.elbv2.delete_target_group(TargetGroupArn=value[ID])


class SetTargetGroupHealthCheck(Edit):
    kind = "targetGroup"

    def current(self, read: ReadCache) -> Value | None:
        raw = read(raw_target_group, self.name)
        return picked(raw, *HEALTH_CHECK) if raw else None

    def put(self, aws: Aws, value: Value) -> None:
        aws.elbv2.modify_target_group(TargetGroupArn=target_group_arn(aws, self.name), **value)


def _target_group_attributes(aws: Aws, name: str) -> Value | None:
    with ignoring(Kind.MISSING):
        if raw := raw_target_group(aws, name):
            reply = aws.elbv2.describe_target_group_attributes(TargetGroupArn=raw["TargetGroupArn"])
            return tag_map(reply["Attributes"])
    return None


class SetTargetGroupAttributes(KeyedEdit):
    kind = "targetGroup"

    def current(self, read: ReadCache) -> Value | None:
        return read(_target_group_attributes, self.name)

    def put(self, aws: Aws, value: Value) -> None:
        arn = target_group_arn(aws, self.name)
        aws.elbv2.modify_target_group_attributes(TargetGroupArn=arn, Attributes=tag_list(value))
