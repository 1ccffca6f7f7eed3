"""An image shows in each account that may launch it, with that account's own tags, until it is deprecated."""

import copy
from datetime import UTC
from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.models import ec2_backends
from moto.ec2.models.amis import AmiBackend
from moto.ec2.responses.amis import AmisResponse

from providers.local.patches import replaces, wraps
from providers.local.simulation import simulation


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


@replaces(AmisResponse)
def enable_image_deprecation(self: Any) -> ActionResult:
    [image] = self.ec2_backend.describe_images(ami_ids=[self._get_param("ImageId")])
    for regions in ec2_backends.values():
        shown: Any = regions[self.region].amis.get(image.id)
        if shown:
            shown.deprecated_at = self._get_param("DeprecateAt").replace(tzinfo=UTC)
    return ActionResult({"Return": True})


@wraps(AmisResponse)
def describe_images(original: Any, self: Any) -> Any:
    """A deprecated image is listed only for its owner, by its id, or on request. Source: botocore's DescribeImages."""

    def is_hidden(image: Any) -> bool:
        deprecated = hasattr(image, "deprecated_at") and image.deprecated_at <= simulation.now()
        return deprecated and image.owner_id != self.current_account

    reply = original(self)
    if self._get_param("ImageIds") or self._get_param("IncludeDeprecated"):
        return reply
    return ActionResult({"Images": [image for image in reply.result["Images"] if not is_hidden(image)]})
