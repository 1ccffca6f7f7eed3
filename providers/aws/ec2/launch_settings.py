"""Reads what a group's instances are made from, and how the group is set up, in the form that would make them again."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import Aws, accepted_arguments, without_none
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup, parse_group, raw_groups
from providers.aws.ec2.templates import UserDataSource, lasting_template_version, launch_data
from providers.aws.network import subnet_purpose
from providers.aws.steps import Read
from providers.batching import batches
from providers.outcomes import NotYet
from providers.steps import Location

# A copy gets its own, or has fields for them. Deletion protection comes once it is healthy.
NOT_COPIED = (
    *("AutoScalingGroupName", "MinSize", "MaxSize", "DesiredCapacity", "Tags", "DeletionProtection"),
    *("LaunchConfigurationName", "LaunchTemplate", "MixedInstancesPolicy"),
    *("AvailabilityZones", "AvailabilityZoneIds", "VPCZoneIdentifier"),
    *("LoadBalancerNames", "TargetGroupARNs", "TrafficSources"),
)


class MixedInstances(BaseModel):
    overrides: list[dict[str, Any]] = []
    distribution: dict[str, Any] = {}

    def images(self) -> set[str | None]:
        """The images that its types name for themselves. None stands for the template's."""
        return {each.get("ImageId") for each in self.overrides}

    def shared_image(self) -> str | None:
        """The image that every type names, if there is one. The template's is then never launched."""
        return next(iter(self.images())) if len(self.images()) == 1 else None


def is_primary(interface: Mapping[str, Any]) -> bool:
    """Each network card of an instance has a device 0."""
    return not interface.get("DeviceIndex") and not interface.get("NetworkCardIndex")


class LaunchSettings(BaseModel):
    # A launch template's data. What is read has no user data, which would then be in a workflow's history.
    data: dict[str, Any] = {}
    user_data_from: UserDataSource | None = None
    mixed: MixedInstances | None = None
    image_name: str | None = None
    image_snapshots: list[str] = []

    def security_groups(self) -> list[str]:
        primary = [each for each in self.data.get("NetworkInterfaces", []) if is_primary(each)]
        on_interface = [group for interface in primary for group in interface.get("Groups", [])]
        return [*self.data.get("SecurityGroupIds", []), *self.data.get("SecurityGroups", []), *on_interface]

    def group_arguments(self, template: dict[str, str]) -> dict[str, Any]:
        """How a group names this version of a template."""
        if self.mixed is None:
            return {"LaunchTemplate": template}
        overrides = self.mixed.overrides
        if self.mixed.shared_image() and (image := self.data.get("ImageId")):
            overrides = [each | {"ImageId": image} for each in overrides]
        holder = without_none(LaunchTemplateSpecification=template, Overrides=overrides or None)
        policy = without_none(LaunchTemplate=holder, InstancesDistribution=self.mixed.distribution or None)
        return {"MixedInstancesPolicy": policy}


def as_template_data(configuration: Mapping[str, Any]) -> dict[str, Any]:
    """A launch configuration, in a launch template's terms."""
    given = {key: value for key, value in configuration.items() if value not in ("", [], None)}
    same = ("ImageId", "InstanceType", "KeyName", "KernelId", "EbsOptimized", "MetadataOptions")
    profile, public = given.get("IamInstanceProfile"), given.get("AssociatePublicIpAddress")
    groups = given.get("SecurityGroups")
    interface = without_none(DeviceIndex=0, AssociatePublicIpAddress=public, Groups=groups)
    spot = {"MarketType": "spot", "SpotOptions": {"MaxPrice": given.get("SpotPrice")}}
    devices = [
        {key: "" if key == "NoDevice" else value for key, value in device.items() if value}
        for device in given.get("BlockDeviceMappings", [])
    ]
    return {key: given[key] for key in same if key in given} | without_none(
        RamDiskId=given.get("RamdiskId"),
        Monitoring=given.get("InstanceMonitoring"),
        IamInstanceProfile=profile and instance_profile(profile),
        Placement={"Tenancy": given["PlacementTenancy"]} if "PlacementTenancy" in given else None,
        InstanceMarketOptions=spot if "SpotPrice" in given else None,
        BlockDeviceMappings=devices or None,
        SecurityGroupIds=groups if public is None else None,
        NetworkInterfaces=None if public is None else [interface],
    )


def instance_profile(name_or_arn: str) -> dict[str, str]:
    return {"Arn" if name_or_arn.startswith("arn:") else "Name": name_or_arn}


def _described(aws: Aws, name: str) -> Mapping[str, Any]:
    for raw in raw_groups(aws, AutoScalingGroupNames=[name]):
        return raw
    raise NotYet(f"AWS no longer lists {name}")


def _launch_settings(aws: Aws, at: Location, group: AutoScalingGroup | UserDataSource) -> LaunchSettings:
    source = UserDataSource(at=at, launch_configuration=group.launch_configuration)
    if group.template:
        version = lasting_template_version(aws, group.template)
        described = data = version.get("LaunchTemplateData", {})
        # $Latest may have moved on by the time that the user data is copied.
        source.template = group.template.model_copy(update={"version": str(version.get("VersionNumber"))})
    else:
        described = launch_data(aws, group)
        data = as_template_data(described)
    accepted = accepted_arguments(aws.ec2, "CreateLaunchTemplate", {"LaunchTemplateData": data})
    return LaunchSettings(
        data={key: value for key, value in accepted["LaunchTemplateData"].items() if key != "UserData"},
        user_data_from=source if described.get("UserData") else None,
    )


def launch_settings_at(aws: Aws, source: UserDataSource) -> LaunchSettings:
    """Of one version of a template, or of a launch configuration, whether or not a group uses it."""
    return _launch_settings(aws, source.at, source)


def _with_image_facts(aws: Aws, settings: LaunchSettings) -> LaunchSettings:
    image_id = settings.data.get("ImageId")
    with ignoring(Kind.MISSING, Kind.REFUSED):
        for image in aws.ec2.describe_images(ImageIds=[image_id])["Images"] if image_id else []:
            volumes = [device.get("Ebs", {}) for device in image.get("BlockDeviceMappings", [])]
            settings.image_name = image.get("Name")
            settings.image_snapshots = [volume["SnapshotId"] for volume in volumes if "SnapshotId" in volume]
    return settings


class ReadLaunchSettings(Read[LaunchSettings]):
    """Its `data` is empty if the group's template or launch configuration is gone."""

    group: str

    def run(self, aws: Aws) -> LaunchSettings:
        raw = _described(aws, self.group)
        settings = _launch_settings(aws, self.at, parse_group(raw))
        if policy := raw.get("MixedInstancesPolicy"):
            overrides, distribution = policy["LaunchTemplate"].get("Overrides", []), policy.get("InstancesDistribution")
            settings.mixed = MixedInstances(overrides=overrides, distribution=distribution or {})
            if settings.data and (image := settings.mixed.shared_image()):
                settings.data["ImageId"] = image
        return _with_image_facts(aws, settings)


class ReadCustomBlockDevices(Read[LaunchSettings]):
    """What a create inherits: those, and a demand for IMDSv2.

    Nearly every deploy reads it, so it spends as few calls as it can.
    """

    group: AutoScalingGroup

    def run(self, aws: Aws) -> LaunchSettings:
        data = _launch_settings(aws, self.at, self.group).data
        metadata = data.get("MetadataOptions", {})
        guarded = metadata.get("HttpTokens") == "required" or metadata.get("HttpEndpoint") == "disabled"
        # All of them, since the hop limit decides whether containers can get a token.
        kept = {"MetadataOptions": metadata} if guarded else {}
        if not data.get("BlockDeviceMappings"):
            return LaunchSettings(data=kept)
        devices = {key: data[key] for key in ("BlockDeviceMappings", "ImageId") if key in data}
        return _with_image_facts(aws, LaunchSettings(data=devices | kept))


class InheritedGroupSettings(BaseModel):
    """The rest of what a clone inherits."""

    # Arguments of the call that creates a group.
    settings: dict[str, Any] = {}
    hooks: list[dict[str, Any]] = []
    metrics: list[str] = []
    unpropagated_tags: list[str] = []
    deletion_protection: str = "none"
    # By SNS topic, the events that it is told of.
    notifications: dict[str, list[str]] = {}
    # For a clone in another network, where ids mean nothing.
    subnet_purpose: str | None = None
    security_group_names: list[str] = []


class ReadGroupBlueprint(Read[InheritedGroupSettings]):
    group: str
    security_groups: list[str]
    # False in a run that began before its role was asked to allow this.
    with_notifications: bool = False

    def _notifications(self, aws: Aws) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        paginator = aws.autoscaling.get_paginator("describe_notification_configurations")
        for page in paginator.paginate(AutoScalingGroupNames=[self.group]):
            for each in page["NotificationConfigurations"]:
                found.setdefault(each["TopicARN"], []).append(each["NotificationType"])
        return found

    def run(self, aws: Aws) -> InheritedGroupSettings:
        raw = _described(aws, self.group)
        hooks = aws.autoscaling.describe_lifecycle_hooks(AutoScalingGroupName=self.group)["LifecycleHooks"]
        purposes = {
            subnet_purpose({tag["Key"]: tag["Value"] for tag in subnet.get("Tags", [])})
            for batch in batches(parse_group(raw).subnets, 200)
            for subnet in aws.ec2.describe_subnets(Filters=[{"Name": "subnet-id", "Values": batch}])["Subnets"]
        }
        names = {
            group["GroupId"]: group["GroupName"]
            for batch in batches(self.security_groups, 200)
            for group in aws.ec2.describe_security_groups(Filters=[{"Name": "group-id", "Values": batch}])[
                "SecurityGroups"
            ]
        }
        return InheritedGroupSettings(
            settings=accepted_arguments(aws.autoscaling, "CreateAutoScalingGroup", raw, *NOT_COPIED),
            hooks=[
                accepted_arguments(aws.autoscaling, "PutLifecycleHook", hook, "AutoScalingGroupName") for hook in hooks
            ],
            metrics=[each["Metric"] for each in raw.get("EnabledMetrics", [])],
            unpropagated_tags=[tag["Key"] for tag in raw.get("Tags", []) if not tag.get("PropagateAtLaunch")],
            deletion_protection=raw.get("DeletionProtection", "none"),
            notifications=self._notifications(aws) if self.with_notifications else {},
            subnet_purpose=purposes.pop() if len(purposes) == 1 else None,
            security_group_names=[names.get(each, each) for each in self.security_groups],
        )
