"""A service's versions, for people."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from cloud_ops.operations.service.outputs import ListedVersion, VersionsOutput, VersionStatus
from orchestrator.cli.output import table
from orchestrator.client.client import Client
from providers.versions import Source
from runner.contract import OperationRequest, WorkflowResult

# The keys of a stage context that say which service it means.
NAMING_KEYS = ("service", "account", "credentials", "regions", "region", "cloudProvider", "ecsCluster")


async def list_versions(client: Client, bag: dict[str, Any]) -> WorkflowResult:
    await client.require_worker()
    naming = {key: bag[key] for key in NAMING_KEYS if bag.get(key) is not None}
    return await client.run(OperationRequest(operation_type="listVersions", stage_context=naming))


def version_lines(output: VersionsOutput) -> Iterator[str]:
    for region in dict.fromkeys(each.region for each in output.versions):
        versions = [each for each in output.versions if each.region == region]
        yield f"{output.service} in {output.account}/{region}:"
        rows = [
            [each.id, each.status, image_names(each), _local(each.at), each.by, _notes(each, older)]
            for each, older in zip(versions, [*versions[1:], None], strict=True)
        ]
        yield from table(["VERSION", "STATUS", "IMAGES", "DEPLOYED", "BY", "NOTES"], rows)


def serving_now(output: VersionsOutput) -> str:
    current = [each for each in output.versions if each.current or each.status is VersionStatus.SERVING]
    return "; ".join(f"{each.images[0].image_name} ({each.status}) in {each.region}" for each in current)


def image_names(version: ListedVersion) -> str:
    return ", ".join(each.image_name for each in version.images)


def _local(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def _notes(version: ListedVersion, older: ListedVersion | None) -> str | None:
    source = str(Source(build=version.build, commit=version.commit, link=version.link))
    notes = [source] if source else []
    if older and version.settings and older.settings and version.settings != older.settings:
        notes.append("new settings")
    if older and image_names(version) == image_names(older):
        moved = [
            new
            for new, old in zip(version.images, older.images, strict=True)
            if new.digest and old.digest != new.digest
        ]
        notes += [f"{each.container} is {str(each.digest)[:19]}" for each in moved]
    if version.returned_at:
        notes.append(f"back since {_local(version.returned_at)}, by {version.returned_by}")
    elif version.current and version.status is not VersionStatus.SERVING:
        notes.append("current")
    return "; ".join(notes) or None
