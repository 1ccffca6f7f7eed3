"""Says of many groups at once which image each runs, and who put it there."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cloud_ops.release.history import History, Origin, Outcome
from cloud_ops.release.marks import service_of, serving_since
from cloud_ops.release.service_journal import parse_record
from cloud_ops.release.state import marked_author
from cloud_ops.release.target import Target
from providers.outcomes import OperationFailed
from providers.server_groups import ServerGroup
from providers.versions import ANOTHER_TOOL, GroupVersions, VersionImage


@dataclass(frozen=True)
class RunningImage:
    image: VersionImage
    since: datetime
    # None where that is not known.
    by: str | None


async def read_running(target: Target[Any], groups: Sequence[ServerGroup]) -> dict[str, RunningImage]:
    """By group: the service's own image, as its instances have it."""
    if not groups:
        return {}
    versions = await target.versions(groups)
    names = {group.name: target.record_name(service_of(group), [group]) for group in groups}
    records = None
    with suppress(OperationFailed):
        records = await target.context.read(target.store.reading(sorted(set(names.values())), briefly=True))
    return {
        group.name: _running(
            group, versions[group.name], None if records is None else parse_record(records.get(names[group.name]))
        )
        for group in groups
        if group.name in versions
    }


def _running(group: ServerGroup, read: GroupVersions, history: History | None) -> RunningImage:
    # A version that no instance has started yet is not what the service runs.
    version = read.current if not read.running or any(map(read.current.same_as, read.running)) else read.running[0]
    since = max(serving_since(group), read.since or group.created)
    if history is None:
        return RunningImage(version.images[0], since, None)
    image, last = history.as_deployed(version).image_of(history.container), history.last
    if last is None:
        by = marked_author(group, version)
        return (
            RunningImage(image, since, ANOTHER_TOOL)
            if by is None
            else RunningImage(image, serving_since(group), by or None)
        )
    origin: Origin | None = None
    if version.same_as(last.version) and last.outcome is not Outcome.UNDONE:
        origin = last
    elif group.disabled or version.same_as(history.in_service):
        origin = history.entry(version)
    if origin is None or origin.by is None:
        return RunningImage(image, origin.at if origin else since, ANOTHER_TOOL)
    return RunningImage(image, origin.at, origin.by or None)
