"""Whether one account has a version of a service that is worth promoting to another."""

from collections.abc import Sequence

from runner.contract import DeployedGroup


def ahead_of(source: Sequence[DeployedGroup], target: Sequence[DeployedGroup]) -> bool:
    """Takes enabled groups. The source must be at rest on one image, which is newer than one of the target's."""
    if not source or any(group.lock_holder or not _same_image(group, source[0]) for group in source):
        return False
    since = max(group.since or group.created for group in source)
    return any(not _same_image(group, source[0]) and (group.since or group.created) < since for group in target)


def _same_image(one: DeployedGroup, other: DeployedGroup) -> bool:
    """Each account may have a registry of its own, and each region has its own copy of an AMI."""
    if one.image_digest and other.image_digest:
        return one.image_digest == other.image_digest
    return _name(one) == _name(other)


def _name(group: DeployedGroup) -> str:
    return group.image_name or (group.image or "").rpartition("/")[2]
