"""The AWS clients that a step is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from types_boto3_application_autoscaling import ApplicationAutoScalingClient
    from types_boto3_autoscaling import AutoScalingClient
    from types_boto3_cloudwatch import CloudWatchClient
    from types_boto3_ec2 import EC2Client
    from types_boto3_ecs import ECSClient
    from types_boto3_elb import ElasticLoadBalancingClient
    from types_boto3_elbv2 import ElasticLoadBalancingv2Client
    from types_boto3_route53 import Route53Client


# Holds the id of the run that made a resource. Only that run may adopt it, or delete it in an undo.
OWNER_TAG = "cloudops:run"


@dataclass(frozen=True)
class Aws:
    """boto3 clients for one account and region, with botocore's retries off."""

    client: Callable[[str], Any]
    account_id: str
    region: str
    # The clients for another configured account and region, for copying what must not pass through history.
    elsewhere: Callable[[str, str], Aws]
    # Makes the named read together with any other step that wants it now.
    share: Callable[[str, Callable[[], Any]], Any]
    # Makes the named read once for the run. Use it only for what cannot change, and never to ask whether it exists.
    once: Callable[[str, Callable[[], Any]], Any]
    # Gives `once` the named answer, which came with another read.
    note: Callable[[str, Any], None]
    # By name, the things of this kind that this look has already read. Whoever reads one adds it.
    known: Callable[[str], dict[str, Any]]
    # An earlier attempt at this step may have taken effect.
    is_retry: bool = False
    # By name, what a wait's shared read has just found.
    already_read: Mapping[str, Any] = field(default_factory=dict)

    @property
    def application_autoscaling(self) -> ApplicationAutoScalingClient:
        return cast("ApplicationAutoScalingClient", self.client("application-autoscaling"))

    @property
    def autoscaling(self) -> AutoScalingClient:
        return cast("AutoScalingClient", self.client("autoscaling"))

    @property
    def cloudwatch(self) -> CloudWatchClient:
        return cast("CloudWatchClient", self.client("cloudwatch"))

    @property
    def ec2(self) -> EC2Client:
        return cast("EC2Client", self.client("ec2"))

    @property
    def ecs(self) -> ECSClient:
        return cast("ECSClient", self.client("ecs"))

    @property
    def elb(self) -> ElasticLoadBalancingClient:
        return cast("ElasticLoadBalancingClient", self.client("elb"))

    @property
    def elbv2(self) -> ElasticLoadBalancingv2Client:
        return cast("ElasticLoadBalancingv2Client", self.client("elbv2"))

    @property
    def route53(self) -> Route53Client:
        return cast("Route53Client", self.client("route53"))


def without_none(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def accepted_arguments(client: Any, call: str, described: Any, *left_out: str) -> dict[str, Any]:
    """The part of a description that `call` accepts, so that settings newer than this code carry over too."""
    shape = client.meta.service_model.operation_model(call).input_shape
    return {key: value for key, value in _fitted(shape, described).items() if key not in left_out and value != ""}


def _fitted(shape: Any, value: Any) -> Any:
    if shape.type_name == "structure":
        members = shape.members
        return {key: _fitted(members[key], each) for key, each in value.items() if key in members and each != []}
    return [_fitted(shape.member, each) for each in value] if shape.type_name == "list" else value
