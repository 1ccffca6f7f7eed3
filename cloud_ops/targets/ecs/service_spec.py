"""A request, what it inherits and what it refers to, checked and merged into the settings of one service."""

from dataclasses import dataclass
from typing import Any, Self

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import group_name
from cloud_ops.release.changes import Placement, SourceGroup
from cloud_ops.targets.ecs.moniker import with_moniker_tags
from cloud_ops.targets.ecs.revision import NewRevision, identity
from cloud_ops.targets.ecs.service_fields import ServiceFields, TargetGroupMapping
from cloud_ops.targets.ecs.services import EcsServices
from providers.aws.client.clients import without_none
from providers.aws.ecs.lookup import (
    FindEcsServiceResources,
    InheritedServiceSettings,
    ReadEcsServiceSettings,
    ServiceResources,
    is_ours_to_set,
)
from providers.aws.ecs.services import EcsService
from providers.aws.ecs.task_definition import USUAL_EXECUTION_ROLE, Port, TaskDefinitionSpec
from providers.aws.ecs.versions import family_of
from providers.outcomes import OperationFailed, invalid
from providers.versions import SettingsChange


def names_balancers(input: ServiceFields) -> bool:
    """An empty list means none, even for a clone."""
    return bool(input.mappings or input.model_fields_set & {"target_group_mappings", "target_groups"})


def mappings_of(input: ServiceFields, inherited: dict[str, Any]) -> list[TargetGroupMapping]:
    if names_balancers(input):
        return input.mappings
    return [
        TargetGroupMapping(
            target_group=each.get("targetGroupArn"),
            container_name=input.load_balanced_container or each["containerName"],
            container_port=input.container_port or each["containerPort"],
        )
        for each in inherited.get("loadBalancers", [])
        if "targetGroupArn" in each
    ]


@dataclass
class ServiceSpec:
    groups: EcsServices
    input: ServiceFields
    cluster: str
    inherited: InheritedServiceSettings
    mappings: list[TargetGroupMapping]
    definition: TaskDefinitionSpec
    resources: ServiceResources

    def __post_init__(self) -> None:
        family, found = self.definition.family or self.cluster, self.resources
        self.revision = NewRevision(self.groups, self.definition, found.images, family, found.newest_revision)

    @classmethod
    async def draw(
        cls,
        groups: EcsServices,
        input: ServiceFields,
        placement: Placement,
        parent: EcsService | None,
        *,
        faithful: bool = False,
        source: SourceGroup | None = None,
        new_settings: SettingsChange | None = None,
    ) -> Self:
        """A `faithful` copy stays in its parent's family, and gains nothing of Spinnaker's.

        `source` lends its security groups to a service that would otherwise have none.
        """
        context, at, cluster = groups.context, groups.at, placement.cluster
        inherited = InheritedServiceSettings()
        if parent:
            inherited = await groups.own_settings(parent)
        settings = input.service_settings(inherited.settings)
        mappings = mappings_of(input, settings)
        definition = input.task_definition_spec(parent.task_definition if parent else None, ports_of(input, mappings))
        if faithful and parent:
            definition.family, definition.faithful = family_of(parent.task_definition), True
            definition = definition.with_settings(new_settings)
        definition.default_execution_role = groups.credentials.ecs_execution_role
        network = settings.get("networkConfiguration", {}).get("awsvpcConfiguration", {})
        providers = [each["capacityProvider"] for each in settings.get("capacityProviderStrategy", [])]
        find = FindEcsServiceResources(
            at=at,
            ecs_cluster=input.ecs_cluster_name or (parent.ecs_cluster if parent else ""),
            runs_on=[settings["launchType"]] if "launchType" in settings else providers,
            recipe=definition,
            identity=identity(group_name(cluster, 0)),
            zones=list(placement.zones),
            subnet_types=input.purposes,
            subnet_ids=input.subnet_ids or ([] if input.purposes else network.get("subnets", [])),
            security_groups=input.security_group_names + input.security_groups or network.get("securityGroups", []),
            fallback_security_group="" if network else placement.application or "",
            target_groups=[each.target_group or "" for each in mappings],
        )
        resources = await context.read(find)
        unguarded = resources.network_mode == "awsvpc" and not resources.security_group_ids
        if unguarded and source and not (parent or began_before_v3()):
            resources = await _with_security_groups_of(source, groups, find) or resources
        if misfits := list(input.misfits(fargate=resources.fargate, network_mode=resources.network_mode)):
            raise OperationFailed.of(misfits)
        # Windows containers need the mode left out.
        mode = "awsvpc" if resources.network_mode == "awsvpc" else None
        update = {"fargate": resources.fargate, "default_network_mode": mode}
        spec = cls(groups, input, cluster, inherited, mappings, definition.model_copy(update=update), resources)
        spec._warn()
        return spec

    @property
    def tags(self) -> dict[str, str]:
        return self.inherited.tags | {key: value for key, value in self.input.tags.items() if is_ours_to_set(key)}

    def tags_for(self, name: str) -> dict[str, str]:
        return with_moniker_tags(self.tags, name, wanted=self.groups.credentials.ecs_moniker_tags)

    def settings(self, name: str) -> dict[str, Any]:
        """The arguments of CreateService for a service of this name."""
        input, resources = self.input, self.resources
        settings = input.service_settings(self.inherited.settings)
        inline = identity(name).container if self.definition.from_scratch else None
        classic = [each for each in settings.get("loadBalancers", []) if "targetGroupArn" not in each]
        settings["loadBalancers"] = ([] if names_balancers(input) else classic) + [
            {
                "targetGroupArn": resources.target_group_arns[each.target_group or ""],
                "containerName": inline or container,
                "containerPort": each.container_port,
            }
            for each, container in zip(self.mappings, resources.listeners, strict=False)
        ]
        if input.service_discovery_associations:
            settings["serviceRegistries"] = [
                {"registryArn": each.registry.arn}
                | (
                    without_none(
                        containerName=inline or each.container_name or resources.main_container,
                        containerPort=each.container_port,
                    )
                    if each.container_port
                    else {}
                )
                for each in input.service_discovery_associations
            ]
        network = settings.pop("networkConfiguration", {}).get("awsvpcConfiguration", {})
        if resources.network_mode == "awsvpc":
            public = input.associate_public_ip_address
            if public is None:
                public = resources.fargate and network.get("assignPublicIp") == "ENABLED"
            settings["networkConfiguration"] = {
                "awsvpcConfiguration": {
                    "subnets": resources.subnet_ids,
                    "securityGroups": resources.security_group_ids,
                    "assignPublicIp": "ENABLED" if public else "DISABLED",
                }
            }
        # A clone may move between Fargate and EC2.
        impossible = ("placementStrategy", "placementConstraints") if resources.fargate else ("platformVersion",)
        return {key: value for key, value in settings.items() if key not in impossible and value != []}

    async def register(self, name: str) -> str:
        return await self.revision.register(name)

    async def registered(self) -> list[str]:
        return await self.revision.registered()

    def _warn(self) -> None:
        context, input, resources = self.groups.context, self.input, self.resources
        for unused in input.unused_fields():
            context.warn("FIELD_IGNORED", f"{unused} has no effect with useTaskDefinitionArtifact.", unused)
        if input.container_to_image_map and self.definition.from_scratch:
            field = "containerToImageMap"
            context.warn("FIELD_IGNORED", f"{field} has no effect without a taskDefinition.", field)
        if resources.guessed_execution_role:
            message = f"The task needs an execution role and names none, so it gets {USUAL_EXECUTION_ROLE}."
            context.warn("DEFAULT_EXECUTION_ROLE", message, "executionRole")
        if resources.network_mode == "awsvpc" and not (resources.security_group_ids or self.definition.faithful):
            message = "No security group is given or named after the application, so tasks get their VPC's default."
            context.warn("DEFAULT_SECURITY_GROUP", message, "securityGroupNames")


async def _with_security_groups_of(
    source: SourceGroup, groups: EcsServices, find: FindEcsServiceResources
) -> ServiceResources | None:
    """None if the source has none either."""
    context, service = groups.context, source.group
    theirs = await context.read(
        ReadEcsServiceSettings(at=source.at, ecs_cluster=service.ecs_cluster, group=service.name)
    )
    ids = theirs.settings.get("networkConfiguration", {}).get("awsvpcConfiguration", {}).get("securityGroups")
    try:
        return await context.read(find.model_copy(update={"security_groups": ids})) if ids else None
    except OperationFailed as failure:
        if failure.notices[0].field != "securityGroupNames":
            raise
        message = f"Give securityGroupNames: those of {service.name} cannot be used in these subnets. {failure}"
        raise OperationFailed.of([invalid("securityGroupNames", message)]) from None


def ports_of(input: ServiceFields, mappings: list[TargetGroupMapping]) -> list[Port]:
    ports = [Port(container=each.container_name, number=each.container_port or 0) for each in mappings]
    return (ports or _bare_port(input)) + _discovery_ports(input)


def _bare_port(input: ServiceFields) -> list[Port]:
    """A port for a container that no target group sends to."""
    wanted = input.container_port and not input.use_task_definition_artifact
    return [Port(number=input.container_port or 0)] if wanted else []


def _discovery_ports(input: ServiceFields) -> list[Port]:
    """ECS takes a registry's port only if the task definition maps it."""
    return [
        Port(container=each.container_name, number=each.container_port, for_discovery=True)
        for each in input.service_discovery_associations
        if each.container_port
    ]
