"""Sets up images that the local cloud's API cannot."""

from collections.abc import Iterable

from moto.ec2.models import ec2_backends


def share_image(image_id: str, region: str, owner: str, account_ids: Iterable[str]) -> None:
    """moto keeps each account's images apart, whatever their launch permissions say. Call it with the cloud paused."""
    for account_id in account_ids:
        ec2_backends[account_id][region].amis[image_id] = ec2_backends[owner][region].amis[image_id]
