"""What must be known before a load balancer is changed."""

from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.edits import ID, Value, picked, tag_map
from providers.aws.elb.classic import classic_listeners, raw_classic
from providers.aws.elb.elbv2 import raw_balancer, raw_target_group
from providers.aws.elb.listeners import listeners_of, rules_of
from providers.aws.network import NetworkLookup, subnet_purpose
from providers.aws.steps import Read, Wait
from providers.outcomes import Notice, OperationFailed, invalid
from providers.steps import Pending


class Balancer(BaseModel):
    # The ARN, or a classic one's DNS name: what a successor of the same name would not share.
    id: str
    type: str
    dns_name: str
    internal: bool
    vpc_id: str | None
    subnet_ids: list[str]
    zones: list[str]
    # By port, and the rules then by priority.
    listeners: dict[int, Value]
    rules: dict[int, dict[int, Value]] = {}


class FindLoadBalancer(Read[Balancer | None]):
    name: str
    classic: bool

    def run(self, aws: Aws) -> Balancer | None:
        if (raw := (raw_classic if self.classic else raw_balancer)(aws, self.name)) is None:
            return None
        common = {"dns_name": raw["DNSName"], "internal": raw.get("Scheme") == "internal"}
        if self.classic:
            placed = {"vpc_id": raw.get("VPCId"), "subnet_ids": raw["Subnets"], "zones": raw["AvailabilityZones"]}
            return Balancer(id=raw["DNSName"], type="classic", listeners=classic_listeners(raw), **placed, **common)
        listeners = listeners_of(aws, raw["LoadBalancerArn"])
        return Balancer(
            id=raw["LoadBalancerArn"],
            type=raw["Type"],
            vpc_id=raw["VpcId"],
            subnet_ids=[zone["SubnetId"] for zone in raw["AvailabilityZones"]],
            zones=[zone["ZoneName"] for zone in raw["AvailabilityZones"]],
            listeners=listeners,
            rules={port: rules_of(aws, each[ID]) for port, each in listeners.items() if raw["Type"] == "application"},
            **common,
        )


class TargetGroup(BaseModel):
    arn: str
    # What cannot change once it exists.
    fixed: Value
    health_check_protocol: str | None
    balancers: list[str]


class FindTargetGroups(Read[dict[str, TargetGroup]]):
    names: list[str]

    def run(self, aws: Aws) -> dict[str, TargetGroup]:
        return {
            name: TargetGroup(
                arn=raw["TargetGroupArn"],
                fixed=picked(raw, "Protocol", "Port", "TargetType", "VpcId"),
                health_check_protocol=raw.get("HealthCheckProtocol"),
                balancers=raw.get("LoadBalancerArns", []),
            )
            for name in self.names
            if (raw := raw_target_group(aws, name))
        }


class BalancerPlacement(BaseModel):
    vpc_id: str
    # By zone: a load balancer takes one subnet in each.
    subnets: dict[str, str]


class FindBalancerSite(Read[BalancerPlacement]):
    zones: list[str]
    subnet_type: str | None
    subnet_ids: list[str]
    vpc_id: str | None

    def run(self, aws: Aws) -> BalancerPlacement:
        field = "subnetIds" if self.subnet_ids else "subnetType"
        subnets = sorted(self._candidates(aws), key=lambda subnet: subnet["SubnetId"], reverse=True)
        by_zone = {subnet["AvailabilityZone"]: subnet["SubnetId"] for subnet in subnets}
        vpcs = sorted({subnet["VpcId"] for subnet in subnets})
        lacking = sorted({*self.subnet_ids} - {*by_zone.values()} or {*self.zones} - {*by_zone})
        if len(vpcs) > 1:
            problem = f"The subnets are in several VPCs ({', '.join(vpcs)}). Give vpcId."
        elif lacking or not vpcs:
            problem = (
                f"No subnet fits {', '.join(lacking) or 'the request'} in {self.vpc_id or self.at}. "
                "Give a subnetType that some have as their purpose, or one of subnetIds for each zone."
            )
        else:
            return BalancerPlacement(vpc_id=vpcs[0], subnets=by_zone)
        raise OperationFailed.of([invalid(field, problem)])

    def _candidates(self, aws: Aws) -> list[Any]:
        default = [] if self.subnet_ids or self.subnet_type else ["true"]
        wanted = {
            "subnet-id": self.subnet_ids,
            "availability-zone": self.zones,
            "vpc-id": [self.vpc_id] if self.vpc_id else [],
            "default-for-az": default,
        }
        filters: list[Any] = [{"Name": name, "Values": values} for name, values in wanted.items() if values]
        pages = aws.ec2.get_paginator("describe_subnets").paginate(Filters=filters)
        subnets = [subnet for page in pages for subnet in page["Subnets"]]
        if self.subnet_ids or not self.subnet_type:
            return subnets
        return [each for each in subnets if subnet_purpose(tag_map(each.get("Tags", [])), "elb") == self.subnet_type]


class ResolveSecurityGroups(Read[list[str]]):
    names: list[str]
    vpc_id: str | None

    def run(self, aws: Aws) -> list[str]:
        network = NetworkLookup(aws)
        ids = network.security_groups(self.names, self.vpc_id)
        if network.problems:
            raise OperationFailed.of(network.problems)
        return ids


class AwaitBalancerActive(Wait):
    name: str

    def summary(self) -> str:
        return f"Wait for load balancer {self.name} in {self.at} to be active"

    def check(self, aws: Aws) -> Pending | None:
        raw = raw_balancer(aws, self.name)
        state = raw["State"] if raw else {"Code": "not listed"}
        if state["Code"] == "failed":
            message = f"AWS could not set up {self.name} in {self.at}: {state.get('Reason', 'it gives no reason')}."
            return Pending(detail="it failed", give_up=Notice(code="CLOUD_REFUSED", message=message))
        return None if state["Code"].startswith("active") else Pending(detail=f"it {state['Code']}")
