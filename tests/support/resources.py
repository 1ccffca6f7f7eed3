"""Requests for instances, scaling and the network, and the cloud's own account of them, read with plain boto3."""

from cloud_ops.core.registry import installed_operations
from cloud_ops.core.runtime import Interrupted
from providers.aws.steps import Wait
from tests.support.shop import groups

HERE = {"account": "local", "region": "us-east-1"}


def example(operation_type, **changes):
    return installed_operations().named(operation_type)["aws"].example | changes


def members(stack, group="shop-main-v001"):
    return sorted(each["InstanceId"] for each in groups(stack)[group]["Instances"])


def states(stack, instance_ids):
    pages = stack.aws("ec2").get_paginator("describe_instances").paginate(InstanceIds=instance_ids)
    reservations = [each for page in pages for each in page["Reservations"]]
    return {each["InstanceId"]: each["State"]["Name"] for some in reservations for each in some["Instances"]}


def shop_vpc(stack, region="us-east-1"):
    return security_groups(stack, region)["shop"]["VpcId"]


def security_groups(stack, region="us-east-1"):
    return {each["GroupName"]: each for each in stack.aws("ec2", region).describe_security_groups()["SecurityGroups"]}


def alarms(stack):
    return {each["AlarmName"]: each for each in stack.aws("cloudwatch").describe_alarms()["MetricAlarms"]}


def add_zone(stack, name="example.com"):
    reference = str(len(stack.aws("route53").list_hosted_zones()["HostedZones"]))
    return stack.aws("route53").create_hosted_zone(Name=name, CallerReference=reference)["HostedZone"]["Id"]


def certificate(stack, domain):
    return stack.aws("acm").request_certificate(DomainName=domain)["CertificateArn"]


def cancel_at_confirmation(meanwhile=lambda: None):
    """A `before_step` that cancels once every write has been made, after `meanwhile` has changed the cloud."""

    def before_step(runtime, step):
        if isinstance(step, Wait) and runtime.interruption is None:
            meanwhile()
            runtime.interruption = Interrupted()

    return before_step


def unchanged(result):
    assert (result.status, result.changes) == ("SUCCEEDED", []), result
    return result


def undone(result):
    assert (result.succeeded, result.changes, result.left_behind) == (False, [], []), result
    assert result.rolled_back
    return result


def refused(result, code):
    assert (result.status, [each.code for each in result.errors]) == ("FAILED", [code]), result
    assert result.changes == result.left_behind == []
    return result.errors[0]


def classic_listener(port, inner, **more):
    return {"externalProtocol": "HTTP", "externalPort": port, "internalProtocol": "HTTP", "internalPort": inner} | more
