"""What has served in one place, and what that makes of a service in another. Nothing here reads the cloud."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cloud_ops.operations.service.region import Region
from cloud_ops.release.going_back import described
from cloud_ops.release.history import Verdict
from providers.images import in_registry_of, parse_address, pinned, readable, same_repository
from providers.outcomes import OperationFailed
from providers.versions import Source, VersionImage

NOT_SERVED = "NOT_SERVED"
DOUBTS = {
    Verdict.ROLLED_BACK: "was rolled back",
    Verdict.FAILED: "failed its deploy",
    Verdict.TRIPPED: "failed its watch",
    Verdict.UNFINISHED: "has not come through a whole deploy",
}


@dataclass(frozen=True)
class Served:
    """A service's images, as they are in every region of the source."""

    where: str
    # The service's own comes first.
    images: Sequence[VersionImage]
    # By region, the id of its own image there. Each region has its own copy of an AMI.
    ids: Mapping[str, str]
    source: Source

    def __str__(self) -> str:
        facts = [f"{key} {value}" for key, value in self.source if value is not None]
        return ", ".join([f"{readable(self.images[0].name)} of {self.where}", *facts])


def served_in(regions: Sequence[Region]) -> dict[str, Served]:
    """By service. It refuses one that is being changed, is not known to be good, or differs between regions."""
    read = {each: _images_of(each) for each in regions}
    # A scheduled task has no running task to ask, so it goes by what its tag stood for in the other services.
    digests = {(each.id, each.digest) for images in read.values() for each in images if each.digest}
    served: dict[str, Served] = {}
    for region, images in read.items():
        state, at = region.state, region.target.at
        images = [_with_digest(each, digests, f"{state.service} in {at}") for each in images]
        entry = state.history.entry(state.current)
        here = Served(f"{state.service} in {at.account}", images, {}, (entry and entry.source) or Source())
        first = served.setdefault(state.service, here)
        if len(images) != len(first.images) or not all(
            any(_alike(one, each) for each in images) for one in first.images
        ):
            others = ", ".join(first.ids)
            message = (
                f"{first.where} has {_listed(first.images)} in {others}, but {_listed(images)} in {at.region}. "
                "Deploy one version to all of them, or name the regions to promote from."
            )
            raise OperationFailed(NOT_SERVED, message, "fromRegions")
        served[state.service] = Served(first.where, first.images, {**first.ids, at.region: images[0].id}, first.source)
    return served


def require_served(image: str, services: Sequence[Served]) -> None:
    """Every service of the image's repository must have just that image. AMIs count as one repository."""

    def concerns(each: VersionImage) -> bool:
        return same_repository(image, each.id) if each.container else ":" not in image

    concerned = [(service, each) for service in services for each in service.images if concerns(each)]
    lacking = [service for service, each in concerned if not each.is_called(image)]
    if lacking or not any(each.is_called(image) for service in services for each in service.images):
        has = "; ".join(dict.fromkeys(map(str, lacking or services)))
        raise OperationFailed(NOT_SERVED, f"{image} is not what serves. That is {has}.", "image")


def _images_of(region: Region) -> list[VersionImage]:
    state, history, where = region.state, region.state.history, f"{region.state.service} in {region.target.at}"
    version = state.version_of(state.newest)
    if not region.journal.readable:
        problem = f"The record of {where} cannot be read"
    elif event := history.unfinished:
        problem = f"A {event.kind} of {where} is under way, or was stopped part way"
    elif not state.runs_only(version):
        problem = f"{where} runs more than one version, or would launch another"
    elif (verdict := history.verdict(version)) is not Verdict.SERVED:
        doubt = DOUBTS.get(verdict or Verdict.UNVERIFIED, "has not been seen healthy")
        problem = f"{where} has {described(state, version)}, which {doubt}"
    else:
        own = version.image_of(history.container)
        return sorted(version.images, key=lambda each: each is not own)
    refusal = OperationFailed(NOT_SERVED, f"{problem}, so nothing is promoted.", "fromAccount")
    refusal.notices += region.journal.unread
    raise refusal


def _with_digest(image: VersionImage, digests: set[tuple[str, str]], where: str) -> VersionImage:
    if image.digest or image.sidecar or image.container is None:
        return image
    if len(known := {digest for address, digest in digests if address == image.id}) != 1:
        message = f"The digest of {image.name}, which {where} runs, is not known. Deploy it there by its digest."
        raise OperationFailed(NOT_SERVED, message, "fromAccount")
    return image.model_copy(update={"digest": known.pop()})


def _same_tag(one: VersionImage, other: VersionImage) -> bool:
    return parse_address(one.id)[1:] == parse_address(other.id)[1:]


def _alike(one: VersionImage, other: VersionImage) -> bool:
    """A sidecar is left to follow its tag."""
    return one.is_copy_of(other) or (one.sidecar and _same_tag(one, other))


def _listed(images: Sequence[VersionImage]) -> str:
    return " and ".join(pinned(each.name, each.digest) for each in images)


def addresses_for(served: Served, has: Sequence[VersionImage], own: str | None, where: str) -> dict[str, str]:
    """By container of the destination, which `has` these now: the source's image, in the container's own registry."""
    main = next((each for each in has if each.container == own), has[0])
    addresses = {}
    for image in has:
        alike = [
            each for each in served.images if parse_address(each.id).repository == parse_address(image.id).repository
        ]
        # An account may keep the service's own image in a repository of another name.
        named = [each for each in alike or served.images[:1] if each.container == image.container]
        if not (found := named or alike):
            continue
        source = found[0]
        if source.digest and not (image.sidecar and image is not main and _alike(source, image)):
            addresses[image.container or ""] = in_registry_of(image.id, pinned(source.id, source.digest))
    if not any(parse_address(each).digest == served.images[0].digest for each in addresses.values()):
        message = (
            f"{where} has no container for {served.images[0].name}, which {served.where} runs as "
            f"{served.images[0].container}. It has: {', '.join(f'{each.container} ({each.name})' for each in has)}."
        )
        raise OperationFailed("CONSTRAINT_NOT_MET", message, "fromAccount")
    return addresses
