from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from cloud_ops.core.inputs import Fields, Name
from cloud_ops.core.operation import Credentials
from cloud_ops.core.shown import PLAN_CHANGED
from cloud_ops.operations.service.deploy_service import Asked, DeployService
from cloud_ops.operations.service.inputs import (
    MAX_SERVICES,
    DeployServiceInput,
    ListedDeploy,
    NamedServiceInput,
    or_its_name,
)
from cloud_ops.operations.service.list_versions import ListVersions
from cloud_ops.operations.service.outputs import ServiceOutput
from cloud_ops.operations.service.promotion import Served, addresses_for, require_served, served_in
from cloud_ops.operations.service.region import Region
from cloud_ops.operations.service.sharing_out import images_to_amend
from cloud_ops.operations.service.values import Waves, Word
from providers.aws.ec2.images import RequireCopyOfImage
from providers.images import same_repository
from providers.outcomes import Notice, OperationFailed, invalid


class SourceFields(Fields):
    from_service: Word | None = None
    """Its name in the source, if that differs."""
    from_regions: Waves = []
    """By default, each one of the source that has the service. They must all have the same images."""
    from_ecs_cluster: Word | None = None
    """Needed only where several of the source's ECS clusters each have a service of this name."""


class ListedPromotion(SourceFields, ListedDeploy):
    model_config = ListedDeploy.model_config


class PromoteServiceInput(SourceFields, DeployServiceInput):
    model_config = DeployServiceInput.model_config

    from_account: Name
    """Where the images have served. The caller needs a reader's role there."""
    services: Annotated[
        Sequence[Annotated[ListedPromotion, or_its_name(ListedPromotion)]], Field(max_length=MAX_SERVICES)
    ] = []
    """In place of `service`: several, in order. In a region, all end on the new version or all go back."""

    @property
    def changes_something(self) -> bool:
        return True

    @property
    def in_the_source(self) -> NamedServiceInput:
        return NamedServiceInput(
            account=self.from_account,
            service=self.from_service or self.service,
            cloud_provider=self.cloud_provider,
            ecs_cluster=None if self.cloud_provider == "aws" else self.from_ecs_cluster,
            regions=self.from_regions,
        )

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if self.source:
            yield invalid(None, "A promotion takes its build, commit and link from the source.")
        if self.services and self.from_service:
            yield invalid("fromService", "With services, give fromService beside the service that it is for.")


class PromoteService(DeployService):
    """Ship the images that have served in one account, by digest, in another, which keeps its own settings.

    `account` is the destination. `image` ships nothing here: if it is given, the source must have it.
    """

    operation_type = "promoteService"
    version = 1
    example = {"account": "local", "service": "shop-main", "fromAccount": "local"}

    async def operate(self, input: PromoteServiceInput, credentials: Credentials) -> ServiceOutput:  # type: ignore[override]
        return await super().operate(input, credentials)

    async def asked_of(self, input: DeployServiceInput, credentials: Credentials, regions: list[Region]) -> Asked:
        assert isinstance(input, PromoteServiceInput)
        services = {each.service: each for each in input.each_service}
        served = await self._read_source(input, credentials)
        asked = {}
        for region in regions:
            own, there = services[region.state.service], served[region.state.service]
            images = await self._images(own, credentials, region, there)
            asked[region] = own.model_copy(update={"image": images, **dict(there.source)})
            region.differs(f"from: {there}")
            self._refuse_if_moved_on(region, images, served)
        return asked

    async def _read_source(self, input: PromoteServiceInput, credentials: Credentials) -> dict[str, Served]:
        """By the destination's name for each. It takes no lock there, and what it finds is shipped in every wave."""
        assert credentials.source
        names = {each.service: each.in_the_source for each in input.each_service}
        regions: list[Region] = []
        for name in {each.service: each for each in names.values()}.values():
            regions += await ListVersions(self.context.branch(trial=True)).read_regions(name, credentials.source)
        found = served_in(regions)
        served = {service: found[name.service] for service, name in names.items()}
        own = {each.service: each.image if input.services else [] for each in input.each_service}
        for service, images in own.items():
            for image in images:
                require_served(image, [served[service]])
        for image in input.image:
            # As in a deploy, an image that a service names for itself wins over a shared one of that repository.
            others = [name for name in served if not any(same_repository(image, each) for each in own[name])]
            require_served(image, [served[name] for name in others])
        return served

    async def _images(
        self, input: PromoteServiceInput, credentials: Credentials, region: Region, served: Served
    ) -> list[str]:
        has, own, at = await images_to_amend(input, region), served.images[0], region.target.at
        if (own.container is None) != (has[0].container is None):
            message = f"Only one of {served.where} and {input.service} in {at} runs containers."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "fromAccount")
        if own.container is None:
            step = RequireCopyOfImage(at=at, ids=served.ids, name=own.name, owners=credentials.image_owners)
            return [(await self.context.read(step)).id]
        addresses = addresses_for(served, has, region.state.history.container, f"{input.service} in {at}")
        if lacking := [each for each in input.container if each not in addresses]:
            raise OperationFailed("CONSTRAINT_NOT_MET", f"{served.where} has no image for {lacking[0]}.", "container")
        return [addresses[each] for each in input.container] or list(dict.fromkeys(addresses.values()))

    def _refuse_if_moved_on(self, region: Region, images: list[str], served: dict[str, Served]) -> None:
        """A retry finishes the promotion that it follows, whose regions and migration had what the source had then."""
        running = region.state.version_of(region.state.group).images
        has_them = all(any(each.is_called(image) for each in running) for image in images)
        promoted = [image for each in served.values() for image in each.images]
        migrated = all(any(each.is_called(task.image) for each in promoted) for task in self.tasks)
        if not (migrated and (has_them or region.key not in self.done_earlier)):
            message = "The source has changed since the run before this retry. Promote again under another id."
            raise OperationFailed(PLAN_CHANGED, message)
