"""Turns a deploy of a typed version into a rollout, by its strategy."""

from functools import partial
from typing import Any

from cloud_ops.core.shown import Intent
from cloud_ops.release.clean_up import CleanUp
from cloud_ops.release.group_target import GroupTarget, with_capacity
from cloud_ops.release.history import Kind
from cloud_ops.release.mending import say_mended
from cloud_ops.release.model import Release, ServiceState, Strategy
from cloud_ops.release.new_group import NewGroup
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.strategies import IN_PLACE, NEW_GROUP
from cloud_ops.release.strategies.declared import Declared
from cloud_ops.release.strategies.switch import Switch
from cloud_ops.release.strategies.twin import Twin
from cloud_ops.release.strategies.unchanged import Unchanged
from cloud_ops.release.target import Target
from cloud_ops.release.temporary import Unproven
from providers.server_groups import Capacity, ServerGroup
from providers.versions import Version


def intend(target: Target[Any], state: ServiceState, version: Version | None) -> None:
    """Holds the run to the version that a person was shown, if one was."""
    history = state.history
    # A region whose turn has come finds the intent that this very run noted at its start.
    ours = history.last is not None and history.last.run == target.context.owner
    since = None if ours or (version and state.runs_only(version)) else history.asked_for_at
    target.context.intend(Intent(region=target.at.region, name=state.service, version=version, replaces_since=since))


async def prepare_in_place(target: Target[Any], release: Release, group: ServerGroup) -> Rollout[Any]:
    strategy = Declared if group.own_strategy else IN_PLACE[release.strategy]
    return await strategy.prepare(target, release, group, await target.update(group, release))


async def prepare_deploy(target: Target[Any], release: Release, *, checks_weights: bool = True) -> Rollout[Any]:
    """Checks a deploy of a new version, and writes nothing."""
    state, source = release.state, release.state.group
    if release.strategy in IN_PLACE:
        return await prepare_in_place(target, release, source)
    target = with_capacity(target)
    if release.strategy is Strategy.TWIN:
        return await Twin.prepare(target, release, IN_PLACE[target.in_place])
    launch = await target.clone(state.service, source, release)
    name = await target.free_name(state.service, await target.with_those_being_deleted(state.service))

    def size(group: ServerGroup | None) -> Capacity:
        """Enough for all that it replaces."""
        own = target.journal.resting(group or source)
        desired = own.desired + sum(state.size_of(each).desired for each in state.others)
        return Capacity(min=own.min, desired=desired, max=max(own.max, desired))

    return await NEW_GROUP[release.strategy].prepare(
        target, release, launch, name, source, size, follows_source=True, checks_weights=checks_weights
    )


async def begin_deploy(journal: ServiceJournal, rollout: Rollout[Any]) -> None:
    """Notes the deploy's intent."""
    release, makes_group = rollout.release, isinstance(rollout, NewGroup)
    if own := [each.container for each in release.new_images if not each.sidecar]:
        container = journal.history.container
        journal.history = journal.history.but(container=container if container in own else own[0])
    event = journal.event(
        Kind.DEPLOY, release.version, release.state.current, group=rollout.name, makes_group=makes_group
    )
    await journal.begin(event, *([Unproven(group=rollout.name)] if makes_group else []), *rollout.first_changes)


async def start_finishing(journal: ServiceJournal, state: ServiceState, cluster_clean_up: bool) -> Rollout[Any]:
    """For a region that the run before this retry had committed: its record and its clean-up may be unfinished."""
    target, version = journal.target, state.version_of(state.group)
    rollout = Unchanged(target, Release(state, version, Strategy.NONE))
    if cluster_clean_up and isinstance(target, GroupTarget):
        confirm = partial(rollout.confirm, waited=True)
        rollout.clean_up = target.context.postpone(CleanUp(target, confirm).unfinished(state.service))
    if (event := state.history.unfinished) and event.version and event.version.same_as(version):
        await journal.begin(event.but(run=target.context.owner))
    return rollout


async def withdraw_strays(journal: ServiceJournal, state: ServiceState, version: Version) -> None:
    """Before a deploy of `version`: leaves one group in service where a stopped run left several, and commits."""
    target = journal.target
    switch = await Switch.prepare(
        with_capacity(target), Release(state, None, Strategy.SWITCH), state.group, state.strays
    )
    names = ", ".join(group.name for group in state.strays)
    say_mended(target, f"{names} in service beside {state.group.name}, and this run takes it out first")
    await journal.begin(journal.event(Kind.DEPLOY, version, state.version_of(state.group)), beside=state.current)
    await journal.mend()
    with target.context.recovering(True):
        await target.context.finish((await switch.roll_out()).unpinning)
    target.rolling_back = False
