"""Security groups and their inbound rules. A group goes by its VPC and name, which a plan knows too."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.image_catalogue import Ec2Tags
from providers.aws.edits import ID, OWNER, Edit, Existence, KeyedEdit, ReadCache, Value, picked, tag_map
from providers.aws.steps import Read
from providers.outcomes import INVALID_INPUT, NotYet, OperationFailed

# As a rule's source: the group that has the rule.
SELF = "itself"
PROTOCOL_NAMES = {"1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6", "-1": "all"}
WITH_PORTS = ("tcp", "udp", "icmp", "icmpv6")


def rule_key(protocol: str, start: int | None, end: int | None, source: str) -> str:
    """Spells a rule in the form that AWS gives it back, such as "tcp 80:443 from 10.0.0.0/8"."""
    protocol = PROTOCOL_NAMES.get(protocol, protocol)
    ports = ":".join(str(-1 if port is None else port) for port in (start, end))
    return f"{protocol} {ports} from {source}" if protocol in WITH_PORTS else f"{protocol} from {source}"


def _permission(key: str, details: Value, own_id: str) -> Any:
    protocol, *ports, _, source = key.split()
    permission: Value = {"IpProtocol": "-1" if protocol == "all" else protocol}
    for span in ports:
        permission["FromPort"], permission["ToPort"] = map(int, span.split(":"))
    if "/" not in source:
        pair = picked(details, "Description", "UserId") | {"GroupId": own_id if source == SELF else source}
        return permission | {"UserIdGroupPairs": [pair]}
    ranges, cidr = ("Ipv6Ranges", "CidrIpv6") if ":" in source else ("IpRanges", "CidrIp")
    return permission | {ranges: [picked(details, "Description") | {cidr: source}]}


def _rules(raw: Any) -> Value:
    """Lists a group's rules, without those from prefix lists, which a request cannot name and so never revokes."""
    rules = {}
    for permission in raw.get("IpPermissions", []):
        for each in (
            each for key in ("IpRanges", "Ipv6Ranges", "UserIdGroupPairs") for each in permission.get(key, [])
        ):
            source = each.get("CidrIp") or each.get("CidrIpv6") or each["GroupId"]
            source = SELF if source == raw["GroupId"] else source
            key = rule_key(permission["IpProtocol"], permission.get("FromPort"), permission.get("ToPort"), source)
            rules[key] = {"Description": each.get("Description", ""), **picked(each, "UserId")}
    return rules


def _described(aws: Aws, filters: dict[str, str]) -> Iterator[Any]:
    named: list[Any] = [{"Name": name, "Values": [value]} for name, value in filters.items()]
    for page in aws.ec2.get_paginator("describe_security_groups").paginate(Filters=named):
        yield from page["SecurityGroups"]


def _raw_security_group(aws: Aws, vpc_id: str, name: str) -> Any:
    # The filter reads * and ? as wildcards.
    return next(
        (raw for raw in _described(aws, {"vpc-id": vpc_id, "group-name": name}) if raw["GroupName"] == name), None
    )


class SecurityGroup(BaseModel):
    id: str
    description: str
    rules: dict[str, Value]


class SecurityGroupSearch(BaseModel):
    # None when there is no such VPC.
    vpc_id: str | None
    group: SecurityGroup | None


class FindSecurityGroup(Read[SecurityGroupSearch]):
    name: str
    # None means the default VPC.
    vpc_id: str | None

    def run(self, aws: Aws) -> SecurityGroupSearch:
        by: Any = (
            {"Name": "vpc-id", "Values": [self.vpc_id]} if self.vpc_id else {"Name": "is-default", "Values": ["true"]}
        )
        vpc_id = next((vpc["VpcId"] for vpc in aws.ec2.describe_vpcs(Filters=[by])["Vpcs"]), None)
        named = {
            raw["VpcId"]: raw for raw in _described(aws, {"group-name": self.name}) if raw["GroupName"] == self.name
        }
        if raw := named.get(vpc_id):
            group = SecurityGroup(id=raw["GroupId"], description=raw.get("Description", ""), rules=_rules(raw))
            return SecurityGroupSearch(vpc_id=vpc_id, group=group)
        if named and not self.vpc_id:
            message = f"{self.name} is in {', '.join(sorted(named))}, not in the default VPC of {self.at}. Give vpcId."
            raise OperationFailed(INVALID_INPUT, message, "vpcId")
        return SecurityGroupSearch(vpc_id=vpc_id, group=None)


class ListSecurityGroupUsers(Read[list[str]]):
    """Those that will not let go by themselves."""

    group_id: str

    def run(self, aws: Aws) -> list[str]:
        referrers = {
            f"security group {raw['GroupName']}"
            for side in ("ip-permission.group-id", "egress.ip-permission.group-id")
            for raw in _described(aws, {side: self.group_id})
            if raw["GroupId"] != self.group_id
        }
        filters: list[Any] = [
            {"Name": "instance.group-id", "Values": [self.group_id]},
            {"Name": "instance-state-name", "Values": ["pending", "running", "stopping", "stopped"]},
        ]
        pages = aws.ec2.get_paginator("describe_instances").paginate(Filters=filters)
        reservations = [each for page in pages for each in page["Reservations"]]
        return sorted(referrers) + sorted(each["InstanceId"] for some in reservations for each in some["Instances"])


class OnSecurityGroup(Edit):
    vpc_id: str

    def described(self, read: ReadCache) -> Any:
        return read(_raw_security_group, self.vpc_id, self.name)

    def required(self, aws: Aws) -> Any:
        if (raw := self.described(ReadCache(aws))) is None:
            raise NotYet("AWS does not list the security group")
        return raw


class SetUpSecurityGroup(OnSecurityGroup, Existence):
    kind = "securityGroup"

    def current(self, read: ReadCache) -> Value | None:
        raw = self.described(read)
        return {ID: raw["GroupId"], OWNER: tag_map(raw.get("Tags", [])).get(OWNER_TAG)} if raw else None

    def create(self, aws: Aws, arguments: Value, tags: list[Any]) -> None:
        tagged: list[Any] = [{"ResourceType": "security-group", "Tags": tags}]
        aws.ec2.create_security_group(GroupName=self.name, VpcId=self.vpc_id, TagSpecifications=tagged, **arguments)

    def remove(self, aws: Aws, value: Value) -> None:
        aws.ec2.delete_security_group(GroupId=value[ID])


class SetSecurityGroupTags(OnSecurityGroup, Ec2Tags):
    kind = "securityGroupTags"

    def current(self, read: ReadCache) -> Value | None:
        raw = self.described(read)
        return tag_map(raw.get("Tags", [])) if raw else None

    def resource_id(self, aws: Aws) -> str:
        return str(self.required(aws)["GroupId"])


class SetIngressRules(OnSecurityGroup, KeyedEdit):
    """By `rule_key`. One rule that AWS has already, or lacks, fails a whole call, so each attempt compares afresh."""

    kind = "securityGroupRules"

    def current(self, read: ReadCache) -> Value | None:
        raw = self.described(read)
        return _rules(raw) if raw else None

    def put(self, aws: Aws, value: Value) -> None:
        raw = self.required(aws)
        group_id, have = raw["GroupId"], _rules(raw)
        if known := [_permission(key, details, group_id) for key, details in value.items() if key in have]:
            aws.ec2.update_security_group_rule_descriptions_ingress(GroupId=group_id, IpPermissions=known)
        with ignoring(Kind.DUPLICATE):
            if new := [_permission(key, details, group_id) for key, details in value.items() if key not in have]:
                aws.ec2.authorize_security_group_ingress(GroupId=group_id, IpPermissions=new)
            return
        raise NotYet("AWS has a rule that it does not list")

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        raw = self.required(aws)
        group_id, have = raw["GroupId"], _rules(raw)
        if old := [_permission(key, picked(have[key], "UserId"), group_id) for key in keys if key in have]:
            aws.ec2.revoke_security_group_ingress(GroupId=group_id, IpPermissions=old)
