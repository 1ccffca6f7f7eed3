"""An image shows in each account that may launch it, with that account's own tags."""

import copy
from typing import Any

from moto.ec2.models import ec2_backends
from moto.ec2.models.amis import AmiBackend

from providers.local.patches import wraps


@wraps(AmiBackend)
def modify_image_attribute(original: Any, self: Any, ami_id: str, **changes: list[dict[str, str]]) -> None:
    original(self, ami_id, **changes)
    image = self.amis[ami_id]
    named = {each["UserId"] for permissions in changes.values() for each in permissions if "UserId" in each}
    for account in named - {self.account_id}:
        there = ec2_backends[account][self.region_name]
        there.amis.pop(ami_id, None)
        if {"UserId": account} in image.launch_permissions:
            there.amis[ami_id] = copy.copy(image)
            there.amis[ami_id].ec2_backend = there
