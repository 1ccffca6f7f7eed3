"""Turns a change of images, task definition or variables into the version that it makes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cloud_ops.core.context import Context
from cloud_ops.release.history import History
from cloud_ops.release.model import Draft, VersionChange
from cloud_ops.targets.ecs.placing_images import place_images
from providers.aws.ecr import RequireEcrImages
from providers.aws.ecs.drafts import DraftEcsDefinition, FindUnshippedEcsRevision
from providers.aws.ecs.revisions import revision_of
from providers.aws.ecs.versions import ReadNewestEcsRevision, family_of
from providers.images import in_registry_of, parse_address, pinned, readable
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.steps import Location
from providers.versions import Version, VersionImage

# Anything else, such as <IMAGE> or IMAGE_URI, is a placeholder.
ADDRESS = re.compile(r"([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?(@\w+:\w+)?")


async def draft_version(
    context: Context,
    at: Location,
    service: str,
    base: Version,
    change: VersionChange,
    runs_in: tuple[str, str] | None = None,
) -> Draft:
    """`runs_in` is the ECS cluster and the name of the ECS service that the new version must fit."""
    start, settings, differences = base, change.settings, []
    written: dict[str, str] = {}
    runs_on = {"revision": base.reference}
    if settings:
        step = DraftEcsDefinition(at=at, service=service, base=base, own=change.own, settings=settings, runs_in=runs_in)
        drafted = await context.read(step)
        for privilege in drafted.privileges:
            context.gate.check_privilege(service, privilege)
        for name in drafted.not_set:
            message = f"{service} in {at} has no variable {name} to remove. For a sidecar's, add --container."
            context.warn("NOT_SET", message, "unsetEnv")
        start, differences = drafted.version, drafted.differences
        runs_on = {"architecture": drafted.architecture or ""}
        resolved = {"definition": drafted.revision or settings.definition, "containers": drafted.containers}
        settings = settings.model_copy(update=resolved)
        if settings.definition:
            start, change, written = _as_written(at, base, start, change)
        elif not change.images:
            # Whoever changes a variable does not mean to ship whatever a tag has come to stand for.
            own = base.image_of(change.own)
            written = {
                each.container or "": pinned(each.id, each.digest)
                for each in base.images
                if each is own or not each.sidecar
            }
    placed = written | (place_images(service, start, change) if change.images else {})
    lacking = [each.container for each in start.images if each.container not in placed]
    if lacking and settings and settings.definition:
        message = f"The task definition has no image for {lacking[0]}. Give --image, with --container {lacking[0]}."
        raise OperationFailed(INVALID_INPUT, message, "image")
    in_ecr = sorted({each for each in placed.values() if parse_address(each).ecr})
    digests = await context.read(RequireEcrImages(at=at, images=in_ecr, **runs_on)) if in_ecr else {}
    for address in [each for each in in_ecr if each not in digests and "@" not in each]:
        context.warn("IMAGE_NOT_CHECKED", f"ECR did not say what {address} is, so it is deployed by its tag.", "image")
    images = [
        _at(each, pinned(image, digests.get(image)))
        for each in start.images
        if (image := placed.get(each.container or ""))
    ]
    return Draft(start, images, settings, differences)


async def images_to_amend(
    context: Context, at: Location, service: str, base: Version, change: VersionChange
) -> list[VersionImage]:
    """Those of the change's task definition, if it has one."""
    if not (change.settings and change.settings.definition):
        return list(base.images)
    step = DraftEcsDefinition(at=at, service=service, base=base, own=change.own, settings=change.settings)
    return list(_as_written(at, base, (await context.read(step)).version, change)[0].images)


def _as_written(
    at: Location, base: Version, drafted: Version, change: VersionChange
) -> tuple[Version, VersionChange, dict[str, str]]:
    """Returns the images that a definition names, and fills its placeholders so that `change` can be placed."""
    running = {each.container: each.id for each in base.images}
    written = {
        each.container or "": _nearest(at, each.id, running.get(each.container, ""))
        for each in drafted.images
        if ADDRESS.fullmatch(each.id)
    }
    blank = [each.container or "" for each in drafted.images if each.container not in written]
    if len(blank) == len(change.images) == 1 and not change.containers:
        change = replace(change, containers=blank)
    images = tuple(
        _at(each, written.get(each.container or "") or running.get(each.container, each.id)) for each in drafted.images
    )
    return drafted.model_copy(update={"images": images}), change, written


def _nearest(at: Location, image: str, running: str) -> str:
    """One file serves several regions, each of which pulls from its own replica."""
    wanted, own = parse_address(image), parse_address(running)
    replica = wanted.ecr and own.ecr == (wanted.ecr[0], at.region) and own.repository == wanted.repository
    return in_registry_of(running, image) if replica and wanted.ecr != own.ecr else image


def _at(image: VersionImage, address: str) -> VersionImage:
    return image.model_copy(
        update={"id": address, "name": readable(address), "digest": parse_address(address).digest or None}
    )


async def unshipped_revision(context: Context, at: Location, base: Version, history: History) -> str | None:
    """A revision that another tool, such as Terraform, has registered since the service last got a whole one."""
    family = family_of(base.reference)
    entries = [each for each in history.entries if family_of(each.version.reference) == family]
    whole = [each.version for each in entries if each.by is None or each.defined]
    known: Sequence[Version] = [*(each.version for each in entries), base]
    after = max(revision_of(each.reference) for each in whole or known[:1])
    newest = await context.read(ReadNewestEcsRevision(at=at, family=family))
    ran = {revision_of(each.reference) for each in known}
    if all(number in ran for number in range(after + 1, newest + 1)):
        return None
    return await context.read(FindUnshippedEcsRevision(at=at, family=family, after=after, known=list(known)))
