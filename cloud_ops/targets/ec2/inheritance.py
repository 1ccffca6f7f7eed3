"""What a new group takes from its source: a little when it is created, everything not given when it is a clone."""

from dataclasses import dataclass, field
from typing import Any

from cloud_ops.core.context import Context
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import cluster_of
from cloud_ops.core.refusals import refuse_unless_forced
from cloud_ops.release.changes import Placement, SourceGroup
from cloud_ops.targets.ec2.launch_fields import SUBNET_OVERRIDE_TAG, LaunchFields
from cloud_ops.targets.ec2.obstacles import refuse_if_refreshing
from providers.aws.ec2.auto_scaling_groups import DISABLING_PROCESSES, AutoScalingGroup
from providers.aws.ec2.launch_settings import (
    InheritedGroupSettings,
    LaunchSettings,
    ReadCustomBlockDevices,
    ReadGroupBlueprint,
    ReadLaunchSettings,
)
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.server_groups import target_group_name
from providers.steps import Location

CHOOSES_HOOKS = "choose-inherited-hooks"


@dataclass(frozen=True)
class Inheritance:
    # With inherited values in the fields that were left out.
    input: LaunchFields
    launch: LaunchSettings = field(default_factory=LaunchSettings)
    inherited_settings: InheritedGroupSettings = field(default_factory=InheritedGroupSettings)
    # The source's actual subnets and zones, for a clone that is not told where to go.
    subnets: list[str] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)
    default_security_group: bool = True


async def for_create(context: Context, input: LaunchFields, source: SourceGroup | None, at: Location) -> Inheritance:
    if source is None:
        return Inheritance(input)
    if subnets := _subnet_override(input, source, at):
        message = f"The group takes the subnets that {source.group.name} was given: {', '.join(subnets)}."
        context.warn("SUBNETS_INHERITED", message, "copySourceSubnetIdOverrides")
        input = input.model_copy(update={"subnet_ids": subnets})
    decided = input.use_ami_block_device_mappings or input.block_devices is not None
    takes_devices = input.copy_source_custom_block_device_mappings and not decided
    if not takes_devices and began_before_v3():
        return Inheritance(input)
    return Inheritance(input, await context.read(ReadCustomBlockDevices(at=source.at, group=source.group)))


async def for_clone(
    context: Context, input: LaunchFields, placement: Placement, source: SourceGroup, at: Location
) -> Inheritance:
    group: AutoScalingGroup = source.group
    launch = await read_launch_settings(context, source.at, group.name)
    inherited_settings = await context.read(
        ReadGroupBlueprint(
            at=source.at,
            group=group.name,
            security_groups=launch.security_groups(),
            with_notifications=not began_before_v3(),
        )
    )
    here, zones = source.at == at, placement.zones
    if here and cluster_of(group.name) == placement.cluster:
        await refuse_if_refreshing(context, at, group.name, "source")
    if group.warm_pool:
        problem, remedy = f"{group.name} has a warm pool, and its clone would have none.", "Delete the pool first."
        refuse_unless_forced(context, "UNSUPPORTED", problem, remedy, "source", warning="NOT_INHERITED")
    placed = bool(input.subnet_ids or input.subnet_type)
    stays = here and not placed and (not zones or set(zones) == set(group.zones))
    inherited: dict[str, Any] = {
        "ami_name": launch.data.get("ImageId") if source.at.region == at.region else launch.image_name,
        "security_groups": launch.security_groups() if stays else inherited_settings.security_group_names,
        "load_balancers": group.load_balancers,
        "target_groups": [arn if here else target_group_name(arn) for arn in group.target_groups],
        "enabled_metrics": inherited_settings.metrics,
        "suspended_processes": _suspensions(context, input, group),
        "tags": _tags(group, placement.cluster),
    }
    if stays:
        inherited["subnet_ids"] = group.subnets if _subnet_override(input, source, at) else []
    elif not placed and (group.subnets or not zones):
        if inherited_settings.subnet_purpose is None:
            message = f"The subnets of {group.name} do not say where its clone goes. Give subnetIds or subnetType."
            raise OperationFailed(INVALID_INPUT, message, "subnetIds")
        inherited["subnet_type"] = inherited_settings.subnet_purpose
    if not (input.ami_name or inherited["ami_name"]):
        raise OperationFailed(INVALID_INPUT, f"The image of {group.name} no longer exists. Give amiName.", "amiName")
    if "termination_policies" in input.model_fields_set:
        inherited_settings.settings.pop("TerminationPolicies", None)
    if "lifecycle_hooks" in input.model_fields_set and inherited_settings.hooks and context.patched(CHOOSES_HOOKS):
        inherited_settings.hooks = []
    if "tags" in input.model_fields_set:
        inherited_settings.unpropagated_tags = []
    if group.in_lattice:
        problem = f"{group.name} gets traffic from VPC Lattice, and its clone would not."
        remedy = "Change it in place, with rollingpush."
        refuse_unless_forced(context, "UNSUPPORTED", problem, remedy, "source", warning="NOT_INHERITED")
    if not here:
        _leave_local_names_behind(context, input, launch, inherited_settings)
    left_out = {name: value for name, value in inherited.items() if name not in input.model_fields_set}
    return Inheritance(
        input.model_copy(update=left_out),
        launch,
        inherited_settings,
        subnets=group.subnets if stays else [],
        zones=group.zones if stays and not group.subnets else [],
        default_security_group="security_groups" in input.model_fields_set,
    )


async def read_launch_settings(context: Context, at: Location, group: str) -> LaunchSettings:
    launch = await context.read(ReadLaunchSettings(at=at, group=group))
    if not launch.data:
        raise OperationFailed("NOT_FOUND", f"What {group} in {at} launches from is gone. Use createServerGroup.")
    return launch


def _suspensions(context: Context, input: LaunchFields, source: AutoScalingGroup) -> list[str]:
    """Returns the suspended processes that the clone inherits: those that a person chose."""
    not_chosen = {*source.suspended_by_aws, *(DISABLING_PROCESSES if source.disabled else [])}
    inherited = [each for each in source.suspended if each not in not_chosen]
    if "suspended_processes" not in input.model_fields_set:
        if source.suspended_by_aws:
            message = f"AWS has suspended {', '.join(source.suspended_by_aws)} in {source.name}. In its clone it runs."
            context.warn("NOT_INHERITED", message, "suspendedProcesses")
        if "Launch" in inherited:
            problem = f"{source.name} has Launch suspended, so its clone would never scale out or replace an instance."
            remedy = "Resume it first, or give cloneServerGroup the suspendedProcesses that you want."
            refuse_unless_forced(
                context, "CONSTRAINT_NOT_MET", problem, remedy, "suspendedProcesses", warning="LAUNCH_SUSPENDED"
            )
    return inherited


def _subnet_override(input: LaunchFields, source: SourceGroup, at: Location) -> list[str]:
    applies = input.copy_source_subnet_id_overrides and not input.subnet_ids and source.at == at
    tag: str = source.group.tags.get(SUBNET_OVERRIDE_TAG, "") if applies else ""
    return [each.strip() for each in tag.split(",") if each.strip()]


def _tags(source: AutoScalingGroup, cluster: str) -> dict[str, str]:
    """Returns the tags that the new group inherits.

    Spinnaker would count a group with another cluster's moniker tags as that cluster's.
    """
    moved = cluster_of(source.name) != cluster
    return {
        key: value
        for key, value in source.tags.items()
        if key != SUBNET_OVERRIDE_TAG and not (moved and key.startswith("spinnaker:"))
    }


def _leave_local_names_behind(
    context: Context, input: LaunchFields, launch: LaunchSettings, inherited_settings: InheritedGroupSettings
) -> None:
    if launch.data.pop("KeyName", None) and not input.key_pair:
        context.warn("NOT_INHERITED", "A key pair belongs to one account and region, so the clone has none.", "keyPair")
    if arn := launch.data.get("IamInstanceProfile", {}).get("Arn"):
        launch.data["IamInstanceProfile"] = {"Name": arn.rpartition("/")[2]}
    for interface in launch.data.get("NetworkInterfaces", []):
        interface.pop("SubnetId", None)
    inherited_settings.settings.pop("ServiceLinkedRoleARN", None)
    if inherited_settings.notifications:
        topics, inherited_settings.notifications = ", ".join(inherited_settings.notifications), {}
        message = f"A topic belongs to one account and region, so the clone does not notify {topics}."
        context.warn("NOT_INHERITED", message, "source")
    notifying = [hook for hook in inherited_settings.hooks if hook.get("NotificationTargetARN")]
    if notifying and not input.lifecycle_hooks and context.patched(CHOOSES_HOOKS):
        inherited_settings.hooks = [hook for hook in inherited_settings.hooks if hook not in notifying]
        names = ", ".join(hook["LifecycleHookName"] for hook in notifying)
        message = f"A hook's notification target belongs to one account and region, so the clone lacks {names}."
        remedy = "Give lifecycleHooks: those that it should have, or [] for none."
        refuse_unless_forced(context, INVALID_INPUT, message, remedy, "lifecycleHooks", warning="NOT_INHERITED")
