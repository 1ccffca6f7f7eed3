"""Reads auto scaling groups."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from providers.answers import each_of
from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.group_wait import GroupWait
from providers.aws.managed_by import managing_tool
from providers.aws.marks import is_mark, marks_in
from providers.aws.steps import Read, SharedRead
from providers.batching import batches
from providers.server_groups import Capacity, Instance, ServerGroup
from providers.service_names import NameSearch, NamesFound

ADD_TO_LOAD_BALANCER = "AddToLoadBalancer"
# Spinnaker's meaning of "disabled".
DISABLING_PROCESSES = ["Launch", "Terminate", ADD_TO_LOAD_BALANCER]


class TemplateVersion(BaseModel):
    id: str
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} version {self.version}"

    def specification(self) -> dict[str, str]:
        named = {"LaunchTemplateId": self.id} if self.id else {"LaunchTemplateName": self.name}
        return named | {"Version": self.version}


class AutoScalingGroup(ServerGroup):
    suspended: list[str] = []
    # Those of them that AWS itself suspended, as it does after a day of failed launches.
    suspended_by_aws: list[str] = []
    protected: list[str] = []
    zones: list[str] = []
    subnets: list[str] = []
    tags: dict[str, str] = {}
    template: TemplateVersion | None = None
    launch_configuration: str | None = None
    # Whether AWS replaces instances that its load balancers do not call healthy.
    checked_by_balancers: bool = False
    grace_seconds: int | None = None
    # VPC Lattice sends it traffic, which we cannot turn off.
    in_lattice: bool = False
    # How long a new instance must last to count as healthy. It is 0 where a load balancer can tell.
    warm_up_seconds: int = 0
    protects_new_instances: bool = False
    # Arguments of the call that makes its warm pool, if it has one.
    warm_pool: dict[str, Any] | None = None

    @property
    def launches_from(self) -> str:
        return str(self.template or self.launch_configuration)


def warm_up_of(raw: Mapping[str, Any]) -> int:
    """As an instance refresh reckons it. `raw` describes a group, or is the arguments that make one."""
    if raw.get("LoadBalancerNames") or raw.get("TargetGroupARNs"):
        return 0
    warm_up = raw.get("DefaultInstanceWarmup", -1)
    return int(warm_up if warm_up >= 0 else raw.get("HealthCheckGracePeriod", 0))


def parse_group(raw: Mapping[str, Any]) -> AutoScalingGroup:
    suspended = sorted({process["ProcessName"] for process in raw.get("SuspendedProcesses", [])})
    tags = {tag["Key"]: tag.get("Value", "") for tag in raw.get("Tags", [])}
    instances = sorted(raw.get("Instances", []), key=lambda instance: instance["InstanceId"])
    pool = raw.get("WarmPoolConfiguration")
    return AutoScalingGroup(
        name=raw["AutoScalingGroupName"],
        created=raw["CreatedTime"],
        capacity=Capacity(min=raw["MinSize"], max=raw["MaxSize"], desired=raw["DesiredCapacity"]),
        disabled=ADD_TO_LOAD_BALANCER in suspended,
        deleting=bool(raw.get("Status")),
        owner=tags.get(OWNER_TAG),
        managed_by=managing_tool(tags),
        marks=marks_in(tags),
        instances=[_parse_instance(instance) for instance in instances],
        load_balancers=raw.get("LoadBalancerNames", []),
        target_groups=raw.get("TargetGroupARNs", []),
        suspended=suspended,
        suspended_by_aws=sorted(
            process["ProcessName"]
            for process in raw.get("SuspendedProcesses", [])
            if not (process.get("SuspensionReason") or "User").startswith("User")
        ),
        protected=[instance["InstanceId"] for instance in instances if instance.get("ProtectedFromScaleIn")],
        deletion_protected=raw.get("DeletionProtection", "none") != "none",
        zones=raw.get("AvailabilityZones", []),
        subnets=[subnet.strip() for subnet in (raw.get("VPCZoneIdentifier") or "").split(",") if subnet.strip()],
        tags={key: value for key, value in tags.items() if not is_mark(key)},
        template=next(iter(templates_of(raw)), None),
        launch_configuration=raw.get("LaunchConfigurationName"),
        in_lattice=any(source.get("Type") == "vpc-lattice" for source in raw.get("TrafficSources", [])),
        grace_seconds=raw.get("HealthCheckGracePeriod"),
        checked_by_balancers="ELB" in raw.get("HealthCheckType", ""),
        warm_up_seconds=warm_up_of(raw),
        protects_new_instances=raw.get("NewInstancesProtectedFromScaleIn", False),
        warm_pool=dict(pool) if pool and not pool.get("Status") else None,
    )


def templates_of(raw: Mapping[str, Any]) -> list[TemplateVersion]:
    """The group's own template first, then those that a mixed instances policy names for single types."""
    mixed = raw.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    named = [raw.get("LaunchTemplate")]
    named += [holder.get("LaunchTemplateSpecification") for holder in [mixed, *mixed.get("Overrides", [])]]
    return [
        TemplateVersion(
            id=each.get("LaunchTemplateId", ""),
            name=each.get("LaunchTemplateName", ""),
            version=each.get("Version") or "$Default",
        )
        for each in named
        if each
    ]


def _parse_instance(raw: Mapping[str, Any]) -> Instance:
    state = raw["LifecycleState"]
    return Instance(
        id=raw["InstanceId"],
        zone=raw.get("AvailabilityZone", ""),
        state=state,
        up=state == "InService" and raw["HealthStatus"].lower() == "healthy",
        leaving=not state.startswith(("Pending", "InService")),
        weight=int(raw.get("WeightedCapacity") or 1),
        launched_from=next((str(each) for each in templates_of(raw)), raw.get("LaunchConfigurationName", "")),
    )


def raw_groups(aws: Aws, **selection: Any) -> Iterator[Mapping[str, Any]]:
    paginator = aws.autoscaling.get_paginator("describe_auto_scaling_groups")
    for page in paginator.paginate(PaginationConfig={"PageSize": 100}, **selection):
        yield from page["AutoScalingGroups"]


def raw_groups_named(aws: Aws, names: list[str]) -> list[Mapping[str, Any]]:
    def read(unknown: list[str]) -> dict[str, Mapping[str, Any]]:
        found = (raw for batch in batches(unknown, 50) for raw in raw_groups(aws, AutoScalingGroupNames=batch))
        return {raw["AutoScalingGroupName"]: raw for raw in found}

    return each_of(aws.known("groups"), names, read)


def every_raw_group(aws: Aws) -> list[Mapping[str, Any]]:
    groups: list[Mapping[str, Any]] = aws.share("auto scaling groups", lambda: list(raw_groups(aws)))
    return groups


def find_group(aws: Aws, name: str) -> AutoScalingGroup | None:
    if name in aws.already_read:
        return AutoScalingGroup.model_validate(found) if (found := aws.already_read[name]) else None
    return next(map(parse_group, raw_groups_named(aws, [name])), None)


def groups_matching(aws: Aws, pattern: str) -> list[AutoScalingGroup]:
    # Groups made by others carry no tag to filter on, so the whole region is listed.
    found = {name: raw for raw in every_raw_group(aws) if re.fullmatch(pattern, name := raw["AutoScalingGroupName"])}
    aws.known("groups").update(found)
    return sorted(map(parse_group, found.values()), key=lambda group: (group.created, group.name))


class DescribeAutoScalingGroups(SharedRead):
    def run(self, aws: Aws) -> dict[str, Any]:
        found = {
            raw["AutoScalingGroupName"]: parse_group(raw) for raw in raw_groups(aws, AutoScalingGroupNames=self.names)
        }
        return {name: found.get(name) for name in self.names}


class AutoScalingGroupWait(GroupWait):
    def shared_read(self) -> tuple[type[SharedRead] | None, str]:
        return DescribeAutoScalingGroups, self.group


class FindAutoScalingGroup(Read[AutoScalingGroup | None]):
    group: str

    def run(self, aws: Aws) -> AutoScalingGroup | None:
        return find_group(aws, self.group)


class ListAutoScalingGroups(Read[list[AutoScalingGroup]]):
    """The groups whose whole name matches, oldest first."""

    pattern: str

    def run(self, aws: Aws) -> list[AutoScalingGroup]:
        return groups_matching(aws, self.pattern)


class FindGroupNames(Read[NamesFound]):
    search: NameSearch

    def run(self, aws: Aws) -> NamesFound:
        return self.search.among(raw["AutoScalingGroupName"] for raw in every_raw_group(aws) if not raw.get("Status"))
