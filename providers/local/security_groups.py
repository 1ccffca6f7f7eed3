"""Sets up security groups that the local cloud's API cannot."""

from moto.ec2.models import ec2_backends


def share_security_group(group_id: str, region: str, owner: str, account_id: str) -> None:
    """Lets another account's rules name the group, as peering does. Call it with the cloud paused."""
    if group := ec2_backends[owner][region].get_security_group_from_id(group_id):
        ec2_backends[account_id][region].groups[group.vpc_id or ""][group_id] = group
