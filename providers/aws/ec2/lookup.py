"""Resolves everything that a new group refers to, before anything is created."""

from pydantic import BaseModel

from providers.aws.clients import Aws
from providers.aws.ec2.images import find_image
from providers.aws.network import NetworkLookup, Placement
from providers.outcomes import OperationFailed
from providers.steps import Read


class LaunchResources(BaseModel):
    image_id: str
    placement: Placement
    security_group_ids: list[str]
    load_balancers: list[str]
    target_group_arns: list[str]


class FindLaunchResources(Read[LaunchResources]):
    image: str
    image_owners: list[str]
    zones: list[str]
    subnet_type: str | None
    subnet_ids: list[str]
    security_groups: list[str]
    # Used, if it exists, when no security group is named.
    fallback_security_group: str
    load_balancers: list[str]
    target_groups: list[str]

    def summary(self) -> str:
        return f"Look up the image, subnets, security groups and load balancers in {self.at}"

    def run(self, aws: Aws) -> LaunchResources:
        network = NetworkLookup(aws)
        image_id = ""
        try:
            image_id = find_image(aws, self.image, self.image_owners)["ImageId"]
        except OperationFailed as failure:
            network.problems += failure.notices
        placement = network.placement(self.zones, [self.subnet_type] if self.subnet_type else [], self.subnet_ids)
        if self.security_groups:
            security_groups = network.security_groups(self.security_groups, placement.vpc_id)
        else:
            security_groups = [*network.find_security_groups([self.fallback_security_group], placement.vpc_id).values()]
        resources = LaunchResources(
            image_id=image_id,
            placement=placement,
            security_group_ids=security_groups,
            load_balancers=network.classic_load_balancers(self.load_balancers),
            target_group_arns=network.target_groups(self.target_groups, placement.vpc_id, "instance"),
        )
        if network.problems:
            raise OperationFailed.of(network.problems)
        return resources
