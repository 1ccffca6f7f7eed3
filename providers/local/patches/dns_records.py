"""Route 53 deletes a record only if it is there, with exactly the values sent."""

from typing import Any

from moto.core.exceptions import ServiceException
from moto.route53.models import Route53Backend

from providers.local.patches import wraps


@wraps(Route53Backend)
def change_resource_record_sets(original: Any, self: Any, zoneid: str, change_list: list[dict[str, Any]]) -> None:
    for sent in (change["ResourceRecordSet"] for change in change_list if change["Action"] == "DELETE"):
        key = (sent["Name"].rstrip("."), sent["Type"], sent.get("SetIdentifier"))
        records = self.get_hosted_zone(zoneid).rrsets
        found = [each for each in records if (each.name.rstrip("."), each.type, each.set_identifier) == key]
        if not found:
            raise ServiceException(
                "InvalidChangeBatch", f"Tried to delete resource record set {key[0]} but it was not found"
            )
        if sorted(found[0].records or []) != sorted(each["Value"] for each in sent.get("ResourceRecords", [])):
            raise ServiceException(
                "InvalidChangeBatch", f"Tried to delete {key[0]} but the values provided do not match"
            )
    original(self, zoneid, change_list)
