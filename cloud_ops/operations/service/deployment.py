"""Translates a request to deploy into one region's release."""

from cloud_ops.core.formats import began_before_v3
from cloud_ops.operations.service.builds import credit_build, refuse_stale_build
from cloud_ops.operations.service.inputs import IN_PLACE, DeployServiceInput
from cloud_ops.operations.service.region import Region
from cloud_ops.operations.strategy_fields import warn_of_unused_fields
from cloud_ops.release.going_back import described
from cloud_ops.release.group_target import with_capacity
from cloud_ops.release.history import KNOWN_BAD, Kind, Verdict
from cloud_ops.release.mending import say_mended
from cloud_ops.release.model import Draft, Release, ServiceState, Strategy, StrategyOptions, VersionChange
from cloud_ops.release.planning import intend
from cloud_ops.release.target_group_pair import has_pair
from cloud_ops.release.watch_and_shift import Shift
from providers.outcomes import OperationFailed
from providers.versions import Version, VersionImage


async def release_for(input: DeployServiceInput, region: Region) -> Release:
    state, target = region.state, region.target
    base = state.versions[state.group.name].launches
    region.journal.asked = {"source": input.source, "defined": bool(input.task_definition) or None}
    draft = await _draft(input, region, base)
    # The service's own container comes first, and is the one that the result shows.
    images = sorted(draft.images, key=lambda each: each.container != state.history.container)
    region.container = images[0].container
    named = await _strategy_for(input, region)
    strategy = target.in_place if named == IN_PLACE else Strategy(named)
    images += [] if input.task_definition else _tags_to_restore(state, base, images)
    version, settings = draft.start.with_images(images), draft.settings if draft.differences else None
    if {each.container for each in version.images} != {each.container for each in base.images}:
        settings = draft.settings
    release = Release(state, version, strategy, input.watch, images, _options(input), new_settings=settings)
    if is_needless(release):
        credit_build(region, input.source)
    else:
        refuse_stale_build(region, input.build)
        if not input.allow_known_bad:
            _refuse_known_bad(region, version)
        intend(target, state, release.version)
        _review(input, region, named)
    return release


async def _draft(input: DeployServiceInput, region: Region, base: Version) -> Draft:
    state, target = region.state, region.target
    if region.drafted and region.drafted[0].same_as(base):
        return region.drafted[1]
    change = VersionChange(input.image, input.container, input.settings, state.history.container)
    region.drafted = base, await target.draft(input.service, state.group, base, change)
    if not input.task_definition and (waiting := await target.unshipped(base, state.history)):
        image = (input.image or [base.image_of(state.history.container).id])[0]
        cluster = f"--ecs-cluster {input.ecs_cluster} " if input.ecs_cluster else ""
        message = (
            f"Another tool has registered {waiting} in {target.at}, which never ran, and this deploy lacks its "
            f"settings. To ship them: cloudops deploy {input.service} --account {target.at.account} "
            f"--region {region.name} {cluster}--task-definition {waiting} --image {image}"
        )
        region.context.warn("REVISION_NOT_SHIPPED", message, "taskDefinition")
    return region.drafted[1]


async def _strategy_for(input: DeployServiceInput, region: Region) -> str:
    state, named = region.state, input.named_strategy
    if why := region.target.lacks_capacity:
        if named not in (None, IN_PLACE):
            field = "shift" if input.shift else "strategy"
            raise OperationFailed("UNSUPPORTED", f"{input.service} {why}. Deploy it with no {field}.", field)
        return IN_PLACE
    if own := state.group.own_strategy:
        stepless = input.shift and not input.strategy and input.shift.model_fields_set == {"compare_errors"}
        if named in (None, IN_PLACE) or stepless:
            return IN_PLACE
        field = "shift" if input.shift else "strategy"
        message = (
            f"{input.service} in {region.target.at} declares the strategy {own}, so ECS moves its traffic, by the "
            f"service's own steps. Leave out --{field}. To change the steps, change its deploymentConfiguration."
        )
        raise OperationFailed("UNSUPPORTED", message, field)
    if named is None:
        return "redblack" if state.numbered and not state.group.stops_first else IN_PLACE
    if named == IN_PLACE or began_before_v3():
        return named
    if named == Strategy.WEIGHTED:
        swaps = state.numbered and await has_pair(
            with_capacity(region.target), input.shift or Shift(), state.groups, state.group
        )
        return named if swaps else Strategy.TWIN
    if not state.numbered:
        message = (
            f"{input.service} has a name of its own, and {named} would replace it with {input.service}-v001. To have "
            "both versions whole for a while, use --shift. To move to numbered groups for good, use cloneServerGroup."
        )
        raise OperationFailed("CONSTRAINT_NOT_MET", message, "strategy")
    return named


def is_needless(release: Release) -> bool:
    """Whether the version serves already. A tag may have moved, so it is always deployed."""
    state, group = release.state, release.state.group
    fixed = all(
        each.container is None or "@" in each.id
        for each in release.new_images
        if each is release.new_images[0] or not each.sidecar
    )
    if release.new_settings:
        return False
    if not (fixed and len(state.enabled) == 1 and state.runs_only(release.version)) or _is_unfinished(state):
        return False
    health = state.health[group.name]
    return bool(group.units(set(health.healthy) & set(health.serving)) >= group.capacity.desired)


def _is_unfinished(state: ServiceState) -> bool:
    """Whether what runs has never come through a whole deploy, and so has not been watched."""
    unproven = (Verdict.UNFINISHED, Verdict.FAILED, Verdict.TRIPPED)
    return bool(state.history.unfinished) or state.history.verdict(state.current) in unproven


def _tags_to_restore(state: ServiceState, base: Version, changed: list[VersionImage]) -> list[VersionImage]:
    """A rollback pins sidecars to the digests that ran. The next deploy lets them follow their tags again."""
    others = [
        (now, was)
        for now, was in base.beside(state.history.as_deployed(base))
        if now.container not in {each.container for each in changed}
    ]
    return [
        was.model_copy(update={"digest": None})
        for now, was in others
        if now.sidecar and "@" in now.id and "@" not in was.id
    ]


def _refuse_known_bad(region: Region, version: Version) -> None:
    state, unfinished = region.state, region.state.history.unfinished
    # A rollback that is not finished yet has not given its verdict.
    history = (
        state.history.begun(region.journal.event(Kind.DEPLOY, version, state.current)) if unfinished else state.history
    )
    if entry := history.known_bad(version):
        fate = "was rolled back" if entry.verdict is Verdict.ROLLED_BACK else "failed its watch"
        unsure = any(
            new.container and not new.digest and old.digest and not new.sidecar
            for old, new in entry.version.beside(version)
        )
        moved = " If its tag has been moved to another image since, give that image's digest." if unsure else ""
        message = (
            f"{described(state, entry.version)} {fate} in {region.target.at}, so it is not deployed.{moved} "
            "To deploy it all the same, add --allow-known-bad."
        )
        raise OperationFailed("KNOWN_BAD", message, "image")
    own = version.image_of(region.container)
    with_it = [each for each in history.entries if own.same_as(each.version.image_of(region.container))]
    if with_it and with_it[-1].verdict in KNOWN_BAD and not any(map(own.same_as, state.version_of(state.group).images)):
        # The other settings may be the fix, so this is not refused.
        message = f"{own.name} was taken back in {region.target.at} before, though with other settings or sidecars."
        region.context.warn("KNOWN_BAD", message, "image")


def _review(input: DeployServiceInput, region: Region, strategy: str) -> None:
    context, state, at = region.context, region.state, region.target.at
    group = state.group
    in_place = strategy in (IN_PLACE, Strategy.TWIN)
    warn_of_unused_fields(
        context, IN_PLACE if in_place else strategy, input.model_dump(by_alias=True, exclude_defaults=True)
    )
    if others := ", ".join(each.name for each in state.others):
        if in_place and not context.force:
            message = f"{others} in {at} serves too, and would keep its image. Disable it, or use redblack, or force."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "strategy")
        fate = "keeps its image" if in_place else "is replaced as well, so the new group has the size of all"
        context.warn("OTHERS_SERVING", f"{others} in {at} is enabled too, and {fate}.")
    if (event := state.history.unfinished) and event.run != context.owner:
        what = f"its {event.kind} of {described(state, event.version)}" if event.version else f"its {event.kind}"
        say_mended(region.target, f"{what} unfinished. This deploy replaces whatever there is of that")
    if strategy == IN_PLACE and group.stops_first and group.capacity.desired:
        message = f"{group.name} in {at} has a maximumPercent of 100, so tasks stop before their replacements start."
        context.warn("STOPS_FIRST", message)
    never_ours = all(each.by is None for each in state.history.entries)
    if in_place and (tool := group.managed_by) and never_ours:
        message = (
            f"{group.name} in {at} is tagged as {tool}'s. "
            f"Unless {tool} is told to ignore the image, its next run will bring the old one back."
        )
        context.warn("MANAGED_ELSEWHERE", message)


def _options(input: DeployServiceInput) -> StrategyOptions:
    return StrategyOptions(
        delay_before_disable=input.delay_before_disable_sec,
        scale_down=input.scale_down,
        empties_older=not began_before_v3(),
        delay_before_scale_down=input.delay_before_scale_down_sec,
        max_remaining=input.max_remaining_asgs,
        percentages=input.target_percentages,
        shift=input.shift or Shift(),
    )
