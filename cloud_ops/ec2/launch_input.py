"""The fields that describe a new auto scaling group, and what they become in AWS's calls."""

import base64
import binascii
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from cloud_ops.inputs import Count, Name, Names, Text
from cloud_ops.server_groups.deploy import StrategyInput
from providers.aws.clients import OWNER_TAG, without_none
from providers.aws.ec2.groups import DISABLING_PROCESSES
from providers.aws.ec2.lookup import LaunchResources
from providers.outcomes import Notice, invalid

SUBNET_OVERRIDE_TAG = "SPINNAKER_SUBNET_ID_OVERRIDE"
MAX_USER_DATA_BYTES = 16 * 1024

Process = Literal[
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
]


def _checked_user_data(encoded: str) -> str:
    # The base64 command wraps its lines.
    encoded = "".join(encoded.split())
    try:
        size = len(base64.b64decode(encoded, validate=True))
    except (binascii.Error, ValueError):
        raise ValueError("is not base64") from None
    if size > MAX_USER_DATA_BYTES:
        raise ValueError(f"is {size} bytes once decoded, and AWS allows {MAX_USER_DATA_BYTES}")
    return encoded


UserData = Annotated[str, AfterValidator(_checked_user_data)]
Tags = dict[Annotated[str, Field(min_length=1, max_length=128)], Annotated[Text, Field(max_length=256)]]


class LaunchInput(StrategyInput):
    ami_name: Name | None = None
    """Required. An image's id, or its name."""
    instance_type: Name | None = None
    """Required."""
    subnet_type: Name | None = None
    """Use the subnets that have this purpose."""
    subnet_ids: Names = []
    """Use these subnets."""
    security_groups: Names = []
    """Names or ids. By default, the one named after the application, if there is one."""
    load_balancers: Names = []
    """Classic load balancers."""
    target_groups: Names = []
    """Names or ARNs."""
    iam_role: Name | None = None
    """An instance profile. `{{application}}` is filled in."""
    key_pair: Name | None = None
    base64_user_data: UserData | None = Field(None, repr=False)
    instance_monitoring: bool | None = None
    ebs_optimized: bool | None = None
    associate_public_ip_address: bool | None = None
    health_check_type: Name | None = None
    health_check_grace_period: Count | None = None
    cooldown: Count | None = None
    termination_policies: Names = []
    capacity_rebalance: bool | None = None
    suspended_processes: list[Process] = []
    start_disabled: bool = False
    tags: Tags = {}
    """For the group and its instances. Keys that start with `aws:` are dropped."""

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        for field, value in (("amiName", self.ami_name), ("instanceType", self.instance_type)):
            if value is None:
                yield invalid(field, f"{field} is required.")
        if not (self.subnet_type or self.subnet_ids) and not all(self.zones_by_region.values()):
            yield invalid("subnetIds", "Say where the group goes: give subnetIds, subnetType, or zones.")
        if self.subnet_ids and len(self.zones_by_region) > 1:
            yield invalid("subnetIds", "A subnet is in one region. For several regions, use subnetType.")

    def processes_to_suspend(self) -> list[str]:
        return sorted({*self.suspended_processes, *(DISABLING_PROCESSES if self.start_disabled else [])})

    def group_tags(self) -> dict[str, str]:
        tags = {key: value for key, value in self.tags.items() if not key.startswith("aws:") and key != OWNER_TAG}
        override = ",".join(self.subnet_ids)
        return tags | ({SUBNET_OVERRIDE_TAG: override} if 0 < len(override) <= 256 else {})

    def template_data(self, resources: LaunchResources) -> dict[str, Any]:
        profile = (self.iam_role or "").replace("{{application}}", self.application or "")
        data = without_none(
            ImageId=resources.image_id,
            InstanceType=self.instance_type,
            KeyName=self.key_pair,
            UserData=self.base64_user_data,
            EbsOptimized=self.ebs_optimized,
            Monitoring=None if self.instance_monitoring is None else {"Enabled": self.instance_monitoring},
            IamInstanceProfile={"Arn" if profile.startswith("arn:") else "Name": profile} if profile else None,
        )
        groups = resources.security_group_ids or None
        if self.associate_public_ip_address is None:
            return data | without_none(SecurityGroupIds=groups)
        interface = without_none(
            DeviceIndex=0, AssociatePublicIpAddress=self.associate_public_ip_address, Groups=groups
        )
        return data | {"NetworkInterfaces": [interface]}

    def group_settings(self, resources: LaunchResources, template: str) -> dict[str, Any]:
        subnets = resources.placement.subnet_ids
        return without_none(
            LaunchTemplate={"LaunchTemplateName": template, "Version": "1"},
            VPCZoneIdentifier=",".join(subnets) or None,
            AvailabilityZones=None if subnets else resources.placement.zones,
            LoadBalancerNames=resources.load_balancers or None,
            TargetGroupARNs=resources.target_group_arns or None,
            HealthCheckType=self.health_check_type,
            HealthCheckGracePeriod=self.health_check_grace_period,
            DefaultCooldown=self.cooldown,
            TerminationPolicies=self.termination_policies or None,
            CapacityRebalance=self.capacity_rebalance,
        )
