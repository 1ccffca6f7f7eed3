"""Finds subnets, security groups and load balancers by the names that people use for them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.batching import batches
from providers.outcomes import Notice, invalid


class Placement(BaseModel):
    vpc_id: str | None = None
    subnet_ids: list[str] = []
    zones: list[str] = []


def subnet_purpose(tags: Mapping[str, str], target: str = "ec2") -> str | None:
    """Spinnaker's convention: a JSON tag, else a Name such as vpc0.internal.us-east-1a."""
    if "immutable_metadata" in tags:
        with suppress(ValueError):
            metadata = json.loads(tags["immutable_metadata"])
            if isinstance(metadata, dict) and metadata.get("target") in (None, target):
                return metadata.get("purpose")
        return None
    parts = tags.get("Name", "").split(".")
    return f"{parts[1]} ({parts[0]})" if len(parts) == 3 else None


class NetworkLookup:
    """Gathers what it cannot find in `problems`, so that all of it can be reported at once."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self.problems: list[Notice] = []

    def placement(self, zones: list[str], purposes: list[str], subnet_ids: list[str]) -> Placement:
        if subnet_ids:
            field, subnets = "subnetIds", self._subnets_by_id(subnet_ids, zones)
        elif purposes:
            field, subnets = "subnetType", self._subnets_by_purpose(purposes, zones)
        else:
            return self._default_vpc(zones)
        vpcs = sorted({subnet["VpcId"] for subnet in subnets})
        if len(vpcs) > 1:
            self._report(field, f"The subnets are in several VPCs ({', '.join(vpcs)}). Name one VPC's in subnetIds.")
        return Placement(
            vpc_id=vpcs[0] if len(vpcs) == 1 else None,
            subnet_ids=sorted(subnet["SubnetId"] for subnet in subnets),
            zones=sorted({subnet["AvailabilityZone"] for subnet in subnets}),
        )

    def security_groups(self, wanted: list[str], vpc_id: str | None, field: str = "securityGroups") -> list[str]:
        found = self.find_security_groups(wanted, vpc_id)
        for each in wanted:
            if each not in found:
                self._report(field, f"There is no security group {each!r} in {vpc_id or self._aws.region}.")
        return list(dict.fromkeys(found[each] for each in wanted if each in found))

    def find_security_groups(self, wanted: list[str], vpc_id: str | None) -> dict[str, str]:
        """The id of each name or id that exists."""
        ids = [each for each in wanted if re.fullmatch(r"sg-[0-9a-f]+", each)]
        names = [each for each in wanted if each not in ids]
        in_vpc: list[Any] = [{"Name": "vpc-id", "Values": [vpc_id]}] if vpc_id else []
        found: dict[str, str] = {}
        for key, values in (("group-id", ids), ("group-name", names)):
            for batch in batches(values, 200):
                paginator = self._aws.ec2.get_paginator("describe_security_groups")
                for page in paginator.paginate(Filters=[{"Name": key, "Values": batch}, *in_vpc]):
                    for group in page["SecurityGroups"]:
                        found[group["GroupId"]] = found[group["GroupName"]] = group["GroupId"]
        return {each: found[each] for each in wanted if each in found}

    def target_groups(
        self, wanted: list[str], vpc_id: str | None, target_type: str, field: str = "targetGroups"
    ) -> list[str]:
        arns = []
        # One at a time, since AWS does not say which of several names is the missing one.
        for name in dict.fromkeys(wanted):
            group = None
            with ignoring(Kind.MISSING, Kind.REFUSED):
                by: dict[str, Any] = {"TargetGroupArns" if name.startswith("arn:") else "Names": [name]}
                group = next(iter(self._aws.elbv2.describe_target_groups(**by)["TargetGroups"]), None)
            if group is None:
                self._report(field, f"There is no target group {name!r} in {self._aws.region}.")
            elif group.get("TargetType", "instance") != target_type:
                self._report(field, f"Target group {name!r} takes {group['TargetType']} targets, not {target_type}.")
            elif vpc_id and group.get("VpcId", vpc_id) != vpc_id:
                self._report(field, f"Target group {name!r} is in {group['VpcId']}, but the subnets are in {vpc_id}.")
            else:
                arns.append(group["TargetGroupArn"])
                self._aws.known("target groups")[group["TargetGroupArn"]] = group
        return arns

    def classic_load_balancers(self, wanted: list[str]) -> list[str]:
        names = list(dict.fromkeys(wanted))
        for name in names:
            with ignoring(Kind.MISSING, Kind.REFUSED):
                if self._aws.elb.describe_load_balancers(LoadBalancerNames=[name])["LoadBalancerDescriptions"]:
                    continue
            self._report(
                "loadBalancers",
                f"There is no classic load balancer {name!r} in {self._aws.region}. "
                "For an application or network load balancer, use targetGroups.",
            )
        return names

    def _subnets_by_id(self, subnet_ids: list[str], zones: list[str]) -> list[Any]:
        subnets = {subnet["SubnetId"]: subnet for subnet in self._subnets("subnet-id", subnet_ids)}
        for subnet_id in subnet_ids:
            if subnet_id not in subnets:
                self._report("subnetIds", f"There is no subnet {subnet_id!r} in {self._aws.region}.")
            elif zones and (zone := subnets[subnet_id]["AvailabilityZone"]) not in zones:
                self._report("subnetIds", f"{subnet_id} is in {zone}, which availabilityZones does not list.")
        return [subnet for subnet_id, subnet in subnets.items() if subnet_id in subnet_ids]

    def _subnets_by_purpose(self, purposes: list[str], zones: list[str]) -> list[Any]:
        candidates = [
            (subnet_purpose({tag["Key"]: tag["Value"] for tag in subnet.get("Tags", [])}), subnet)
            for subnet in self._subnets("availability-zone", zones)
        ]
        known = sorted({str(purpose) for purpose, _ in candidates if purpose})
        for purpose in purposes:
            if purpose not in known:
                self._report(
                    "subnetType",
                    f"No subnet in {', '.join(zones) or self._aws.region} has the purpose {purpose!r}. "
                    f"Purposes there: {', '.join(known) or 'none'}. You can give subnetIds instead.",
                )
        subnets = [subnet for purpose, subnet in candidates if purpose in purposes]
        if subnets and (bare := sorted(set(zones) - {subnet["AvailabilityZone"] for subnet in subnets})):
            self._report("availabilityZones", f"{', '.join(bare)}: no subnet for {', '.join(purposes)} there.")
        return subnets

    def _default_vpc(self, zones: list[str]) -> Placement:
        subnets = self._subnets("default-for-az", ["true"])
        if bare := sorted(set(zones) - {subnet["AvailabilityZone"] for subnet in subnets}):
            self._report("availabilityZones", f"{', '.join(bare)}: no default subnet. Give subnetType or subnetIds.")
        return Placement(vpc_id=subnets[0]["VpcId"] if subnets else None, zones=zones)

    def _subnets(self, key: str, values: list[str]) -> list[Any]:
        filters: list[Any] = [{"Name": key, "Values": values}] if values else []
        pages = self._aws.ec2.get_paginator("describe_subnets").paginate(Filters=filters)
        return [subnet for page in pages for subnet in page["Subnets"]]

    def _report(self, field: str, message: str) -> None:
        self.problems.append(invalid(field, message))
