"""AWS does not delete a security group that is in use, and takes a batch of rules whole or not at all."""

from typing import Any

from moto.ec2.exceptions import DependencyViolationError, InvalidPermissionDuplicateError
from moto.ec2.models.security_groups import SecurityGroupBackend
from moto.ec2.responses.security_groups import SecurityGroups
from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends

from providers.local.patches import wraps


def _in_use(ec2: Any, group_id: str) -> bool:
    others = [group for groups in ec2.groups.values() for group in groups.values() if group.id != group_id]
    rules = [rule for group in others for rule in [*group.ingress_rules, *group.egress_rules]]
    instances = [each for each in ec2.all_instances() if each.state != "terminated"]
    kinds: list[Any] = [elb_backends, elbv2_backends]
    balancers = [each for kind in kinds for each in kind[ec2.account_id][ec2.region_name].load_balancers.values()]
    return (
        any((rule.source_group or {}).get("GroupId") == group_id for rule in rules)
        or any(group.id == group_id for each in instances for group in each.dynamic_group_list)
        or any(group_id in each.security_groups for each in balancers)
    )


@wraps(SecurityGroupBackend)
def _delete_security_group(original: Any, self: Any, vpc_id: str | None, group_id: str) -> None:
    if _in_use(self, group_id):
        raise DependencyViolationError(f"resource {group_id} has a dependent object")
    original(self, vpc_id, group_id)


@wraps(SecurityGroups)
def authorize_security_group_ingress(original: Any, self: Any) -> Any:
    group = self.ec2_backend.get_security_group_from_id(self._get_param("GroupId"))
    before = list(group.ingress_rules) if group else []
    try:
        return original(self)
    except InvalidPermissionDuplicateError:
        if group:
            group.ingress_rules = before
        raise


@wraps(SecurityGroupBackend)
def _sg_update_description(original: Any, self: Any, sent: Any, rule: Any) -> None:
    """A description that is left out is removed."""
    for source in (rule.ip_range, rule.source_group):
        source.pop("Description", None)
    original(self, sent, rule)
