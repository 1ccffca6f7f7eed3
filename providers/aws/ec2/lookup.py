"""Resolves everything that a new group refers to, before anything is created."""

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.ec2.images import find_image
from providers.aws.network import NetworkLookup, Placement
from providers.aws.steps import Read
from providers.outcomes import OperationFailed


class LaunchResources(BaseModel):
    # Empty when no image was asked for.
    image_id: str
    root_device: str | None
    placement: Placement
    security_group_ids: list[str]
    load_balancers: list[str]
    target_group_arns: list[str]


class FindLaunchResources(Read[LaunchResources]):
    image: str | None
    image_owners: list[str]
    zones: list[str]
    subnet_type: str | None = None
    subnet_ids: list[str]
    security_groups: list[str]
    # Used, if it exists, when no security group is named.
    fallback_security_group: str | None = None
    load_balancers: list[str] = []
    target_groups: list[str] = []

    def summary(self) -> str:
        return f"Look up the image, subnets, security groups and load balancers in {self.at}"

    def run(self, aws: Aws) -> LaunchResources:
        network = NetworkLookup(aws)
        image = {"ImageId": self.image or ""}
        try:
            # A template may leave its image to a parameter, which AWS reads at each launch.
            if self.image and not self.image.startswith("resolve:ssm:"):
                image = find_image(aws, self.image, self.image_owners)
        except OperationFailed as failure:
            network.problems += failure.notices
        placement = network.placement(self.zones, [self.subnet_type] if self.subnet_type else [], self.subnet_ids)
        if self.security_groups or not self.fallback_security_group:
            security_groups = network.security_groups(self.security_groups, placement.vpc_id)
        else:
            security_groups = [*network.find_security_groups([self.fallback_security_group], placement.vpc_id).values()]
        resources = LaunchResources(
            image_id=image["ImageId"],
            root_device=image.get("RootDeviceName"),
            placement=placement,
            security_group_ids=security_groups,
            load_balancers=network.classic_load_balancers(self.load_balancers),
            target_group_arns=network.target_groups(self.target_groups, placement.vpc_id, "instance"),
        )
        if network.problems:
            raise OperationFailed.of(network.problems)
        return resources
