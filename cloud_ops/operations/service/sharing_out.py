"""Decides which of a release's services get the images that it names for all of them."""

from collections.abc import Sequence

from cloud_ops.core.context import Context
from cloud_ops.operations.service.inputs import DeployServiceInput
from cloud_ops.operations.service.region import Region
from cloud_ops.release.model import VersionChange
from providers.images import same_repository
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.versions import VersionImage

LEFT_ALONE = "LEFT_ALONE"


async def share_out(
    context: Context, input: DeployServiceInput, regions: Sequence[Region]
) -> dict[str, DeployServiceInput]:
    """Returns, by service, the request for it alone. One that gets nothing is left out."""
    services = {each.service: each for each in input.each_service}
    if input.services and input.image:
        has: dict[str, list[VersionImage]] = {name: [] for name in services}
        for region in regions:
            has[region.state.service] += await images_to_amend(services[region.state.service], region)
        own = {name: each.image for name, each in services.items()}
        for image in input.image:
            for name in _takers(image, has, input):
                # An image that the service names for itself wins over a shared one of that repository.
                if not any(same_repository(image, each) for each in own[name]):
                    services[name] = _with_image(services[name], image, has[name])
    getting = {name: each for name, each in services.items() if each.changes_something}
    for name in [each.service for each in input.services if each.service not in getting]:
        why = "none of the images is of its repository" if name in services else "it is in none of these regions"
        context.warn(LEFT_ALONE, f"{name} is left as it is: {why}.", "services")
    if not getting:
        raise OperationFailed(INVALID_INPUT, "Nothing would change. Give an image.", "image")
    return getting


async def images_to_amend(input: DeployServiceInput, region: Region) -> list[VersionImage]:
    """What the service would run if the request named no image."""
    state = region.state
    change = VersionChange([], settings=input.settings, own=state.history.container)
    return await region.target.images_to_amend(input.service, state.versions[state.group.name].launches, change)


def _takers(image: str, has: dict[str, list[VersionImage]], input: DeployServiceInput) -> list[str]:
    if names := [
        name for name, own in has.items() if any(each.container and same_repository(image, each.id) for each in own)
    ]:
        return names
    # An AMI has no repository. Services that run the same one are taken to be built from the same source.
    without_own = [each.service for each in input.each_service if not each.image]
    on_ec2 = {name: {each.name for each in has[name]} for name in without_own if has[name][0].container is None}
    if on_ec2 and ":" not in image:
        if not set.intersection(*on_ec2.values()):
            message = f"{' and '.join(on_ec2)} run different AMIs, so give each its own image under services."
            raise OperationFailed(INVALID_INPUT, message, "image")
        return list(on_ec2)
    listed = "; ".join(f"{name} has {', '.join(sorted({each.name for each in own}))}" for name, own in has.items())
    message = f"No service runs an image of the same repository as {image}: {listed}."
    raise OperationFailed(INVALID_INPUT, message, "image")


def _with_image(input: DeployServiceInput, image: str, has: list[VersionImage]) -> DeployServiceInput:
    own, containers = input.image, input.container
    if own and containers:
        more = sorted({each.container or "" for each in has if same_repository(image, each.id)} - set(containers))
        images = [*own * (len(containers) if len(own) == 1 else 1), *[image] * len(more)]
        return input.model_copy(update={"image": images, "container": [*containers, *more]})
    return input.model_copy(update={"image": [*own, image]})
