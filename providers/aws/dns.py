"""Simple records in Route 53."""

import re
from typing import Any

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.edits import Edit, ReadCache, Value
from providers.aws.steps import Read, Wait
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.steps import Pending


def canonical(name: str) -> str:
    """Spells a name as Route 53 gives it back: in lower case, with a final dot, and with * as an octal escape."""
    return re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), name).lower().rstrip(".") + "."


class FindHostedZone(Read[str]):
    name: str
    zone_id: str | None

    def run(self, aws: Aws) -> str:
        # The listing starts at the name and goes on past it.
        zones = aws.route53.list_hosted_zones_by_name(DNSName=self.name)["HostedZones"]
        ids = [zone["Id"].rpartition("/")[2] for zone in zones if canonical(zone["Name"]) == self.name]
        ids = [each for each in ids if self.zone_id in (None, each)]
        if not ids:
            message = f"Account {self.at.account} has no hosted zone {self.name} {self.zone_id or ''}".strip()
            raise OperationFailed(INVALID_INPUT, message, "hostedZoneName")
        if len(ids) > 1:
            message = f"Several hosted zones are named {self.name} Give hostedZoneId: one of {', '.join(ids)}."
            raise OperationFailed(INVALID_INPUT, message, "hostedZoneId")
        return ids[0]


def _record(aws: Aws, zone_id: str, name: str, type: Any) -> Value | None:
    reply = aws.route53.list_resource_record_sets(
        HostedZoneId=zone_id, StartRecordName=name, StartRecordType=type, MaxItems="1"
    )
    for raw in reply["ResourceRecordSets"]:
        if (canonical(raw["Name"]), raw["Type"]) == (name, type):
            return {key: each for key, each in raw.items() if key not in ("Name", "Type") and each != []}
    return None


class SetDnsRecord(Edit):
    """Returns the id of the change."""

    kind = "dnsRecord"

    zone_id: str
    type: str

    def label(self) -> str:
        return f"{self.name.rstrip('.')} {self.type}"

    def current(self, read: ReadCache) -> Value | None:
        return read(_record, self.zone_id, self.name, self.type)

    def put(self, aws: Aws, value: Value) -> str:
        return self._send(aws, "UPSERT", value)

    def remove(self, aws: Aws, value: Value) -> str:
        return self._send(aws, "DELETE", value)

    def _send(self, aws: Aws, action: str, value: Value) -> str:
        batch: Any = {
            "Changes": [{"Action": action, "ResourceRecordSet": {"Name": self.name, "Type": self.type, **value}}]
        }
        return aws.route53.change_resource_record_sets(HostedZoneId=self.zone_id, ChangeBatch=batch)["ChangeInfo"]["Id"]


class AwaitDnsInSync(Wait):
    change_id: str

    def summary(self) -> str:
        return "Wait for Route 53's name servers to have the change"

    def check(self, aws: Aws) -> Pending | None:
        with ignoring(Kind.MISSING):
            if aws.route53.get_change(Id=self.change_id)["ChangeInfo"]["Status"] == "INSYNC":
                return None
        return Pending(detail="the change still pending")
