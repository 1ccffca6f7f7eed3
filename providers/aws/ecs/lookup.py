"""Resolves everything that a new service refers to, before anything is created."""

from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.revisions import active_revisions, revision_of
from providers.aws.ecs.services import ecs_clusters, known_service, primary_deployment, tags_of
from providers.aws.ecs.sizing import PARKED_TAG
from providers.aws.ecs.task_definition import ServiceIdentity, TaskDefinition, TaskDefinitionSpec
from providers.aws.ecs.tasks import Raw
from providers.aws.marks import is_mark
from providers.aws.network import NetworkLookup
from providers.aws.steps import Read
from providers.outcomes import OperationFailed, invalid

# A clone gets these from elsewhere.
NOT_INHERITED = ("serviceName", "taskDefinition", "desiredCount", "tags")
ONLY_ON_REVISION = ("gatewayConnectors", "monitoring")


def is_ours_to_set(tag: str) -> bool:
    return not tag.lower().startswith("aws:") and tag not in (OWNER_TAG, PARKED_TAG) and not is_mark(tag)


class InheritedServiceSettings(BaseModel):
    """What a clone takes from its source, but for the task definition, which stays out of history."""

    # Arguments of CreateService.
    settings: dict[str, Any] = {}
    tags: dict[str, str] = {}


def _revision_settings(aws: Aws, raw: Raw) -> dict[str, Any]:
    """The settings that ECS shows only on a service's revision. A role that may not read it gets none."""
    arns = [each["arn"] for each in raw.get("currentServiceRevisions", [])]
    with ignoring(Kind.DENIED):
        revisions: list[Any] = (
            aws.ecs.describe_service_revisions(serviceRevisionArns=arns)["serviceRevisions"] if arns else []
        )
        for newest in sorted(revisions, key=lambda each: each["createdAt"])[-1:]:
            return {key: newest[key] for key in ONLY_ON_REVISION if key in newest}
    return {}


class ReadEcsServiceSettings(Read[InheritedServiceSettings]):
    ecs_cluster: str
    group: str

    def run(self, aws: Aws) -> InheritedServiceSettings:
        raw = known_service(aws, self.ecs_cluster, self.group)
        shape = aws.ecs.meta.service_model.operation_model("CreateService").input_shape
        assert shape is not None
        # Service Connect, volumes and VPC Lattice show only on the deployment.
        described = {**_revision_settings(aws, raw), **primary_deployment(raw), **raw}
        if described.get("capacityProviderStrategy"):
            described.pop("launchType", None)
        return InheritedServiceSettings(
            settings={
                key: value
                for key, value in described.items()
                if key in shape.members and key not in NOT_INHERITED and value not in ([], {}, "")
            },
            tags={key: value for key, value in tags_of(raw).items() if is_ours_to_set(key)},
        )


class ServiceResources(BaseModel):
    ecs_cluster: str
    fargate: bool
    network_mode: str
    subnet_ids: list[str]
    security_group_ids: list[str]
    # By name or ARN, as asked for.
    target_group_arns: dict[str, str]
    # The container behind each of the spec's ports.
    listeners: list[str]
    # The only one, if there is only one.
    main_container: str | None
    images: list[str]
    guessed_execution_role: bool
    newest_revision: int


class FindEcsServiceResources(Read[ServiceResources]):
    ecs_cluster: str
    # The launch type or the capacity providers; empty leaves it to the ECS cluster.
    runs_on: list[str]
    # Stored histories know the field by this name.
    recipe: TaskDefinitionSpec
    identity: ServiceIdentity
    zones: list[str]
    subnet_types: list[str]
    subnet_ids: list[str]
    security_groups: list[str]
    # Used, if it exists, when no security group is named.
    fallback_security_group: str
    target_groups: list[str]

    def summary(self) -> str:
        return f"Check the ECS cluster, task definition, network and target groups in {self.at}"

    def run(self, aws: Aws) -> ServiceResources:
        network = NetworkLookup(aws)
        cluster = self._cluster(aws, network)
        defaults = [each["capacityProvider"] for each in cluster.get("defaultCapacityProviderStrategy", [])]
        fargate = any(each.startswith("FARGATE") for each in self.runs_on or defaults)
        placed = bool(self.subnet_types or self.subnet_ids)
        update = {"fargate": fargate, "default_network_mode": "awsvpc" if fargate or placed else None}
        try:
            definition = TaskDefinition(aws, self.recipe.model_copy(update=update), self.identity)
        except OperationFailed as failure:
            raise OperationFailed.of(network.problems + failure.notices) from None
        awsvpc = definition.network_mode == "awsvpc"
        vpc_id, subnet_ids, security_group_ids = self._network(network) if awsvpc else (None, [], [])
        kind = "ip" if awsvpc else "instance"
        arns = {name: network.target_groups([name], vpc_id, kind, "targetGroupMappings") for name in self.target_groups}
        if problems := network.problems + definition.problems:
            raise OperationFailed.of(problems)
        return ServiceResources(
            ecs_cluster=cluster["clusterName"],
            fargate=fargate,
            network_mode=definition.network_mode,
            subnet_ids=subnet_ids,
            security_group_ids=security_group_ids,
            target_group_arns={name: found[0] for name, found in arns.items()},
            listeners=definition.listeners,
            main_container=next(iter(definition.images)) if len(definition.images) == 1 else None,
            images=list(definition.images.values()),
            guessed_execution_role=definition.guessed_execution_role,
            newest_revision=next(map(revision_of, active_revisions(aws, definition.arguments["family"])), 0),
        )

    def _cluster(self, aws: Aws, network: NetworkLookup) -> Raw:
        # One that has a service cannot be deleted, and its default providers matter only if none is asked for.
        if self.runs_on and aws.known(f"services in {self.ecs_cluster}"):
            return {"clusterName": self.ecs_cluster}
        for cluster in aws.ecs.describe_clusters(clusters=[self.ecs_cluster])["clusters"]:
            if cluster["status"] == "ACTIVE":
                return cluster
        known = ", ".join(ecs_clusters(aws)[:20]) or "none"
        message = f"There is no ECS cluster {self.ecs_cluster!r} in {self.at}. It has: {known}."
        network.problems.append(invalid("ecsClusterName", message))
        return {}

    def _network(self, network: NetworkLookup) -> tuple[str | None, list[str], list[str]]:
        if not (self.subnet_types or self.subnet_ids):
            network.problems.append(invalid("subnetIds", "An awsvpc task needs subnets: give subnetIds or subnetType."))
            return None, [], []
        placement = network.placement(self.zones, self.subnet_types, self.subnet_ids)
        # For ECS, Spinnaker's UI lists every zone of the region, whether or not it has such a subnet.
        network.problems = [each for each in network.problems if each.field != "availabilityZones"]
        if self.security_groups or not self.fallback_security_group:
            groups = network.security_groups(self.security_groups, placement.vpc_id, "securityGroupNames")
        else:
            groups = [*network.find_security_groups([self.fallback_security_group], placement.vpc_id).values()]
        return placement.vpc_id, placement.subnet_ids, groups
