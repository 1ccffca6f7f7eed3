"""Turns a rollback into a rollout, by whatever is quickest."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from cloud_ops.release.going_back import RollbackRequest, Way, described
from cloud_ops.release.group_target import with_capacity
from cloud_ops.release.history import KNOWN_BAD, Kind, Verdict
from cloud_ops.release.mending import warn_if_unfinished
from cloud_ops.release.model import Release, ReleaseResult, ServiceState
from cloud_ops.release.planning import (
    intend,
    prepare_in_place,
)
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.strategies.switch import Switch
from cloud_ops.release.strategies.unchanged import Unchanged
from cloud_ops.release.target import Target
from cloud_ops.release.temporary import Unproven
from providers.outcomes import OperationFailed
from providers.server_groups import ServerGroup
from providers.versions import Version


async def check_going_back(journal: ServiceJournal, release: Release, way: Way) -> Rollout[Any]:
    """Checks a rollback, and writes nothing."""
    target, state = journal.target, release.state
    intend(target, state, way.destination)
    target.rolling_back = True
    keeper = way.group or _keeper(state, way.destination)
    host = keeper or state.group
    leaving = [each for each in state.groups if each is not host and _may_serve(state, each)]
    whole = keeper is not None and (keeper.disabled or way.group is not None or state.versions[keeper.name].uniform)
    release = replace(
        release, version=way.destination if whole else await _still_there(target, state, host, way.destination)
    )

    async def in_place(group: ServerGroup) -> Rollout[Any]:
        back = replace(release, strategy=target.in_place, health=replace(release.health, percentage=100))
        return await prepare_in_place(target, back, group)

    if not (host.disabled or leaving):
        return Unchanged(target, release) if whole else await in_place(host)
    switch = await Switch.prepare(
        with_capacity(target), release if whole else replace(release, version=None), host, leaving
    )
    return switch if whole else _SwitchThen(journal, switch, in_place)


async def start_going_back(journal: ServiceJournal, rollout: Rollout[Any], way: Way) -> Rollout[Any]:
    """Notes the rollback's intent."""
    state = rollout.release.state
    event = journal.event(Kind.ROLLBACK, way.destination, state.current, left=way.leaving, group=rollout.name)
    leaving = [Unproven(group=each.name) for each in state.enabled if each.name != rollout.name]
    await journal.begin(event, *leaving, *rollout.first_changes)
    return rollout


def warn_of_doubts(journal: ServiceJournal, state: ServiceState, way: Way | None, request: RollbackRequest) -> None:
    """Says which regions stay, and which versions are passed over. With no record to go by, that is refused."""
    context, at = journal.target.context, journal.target.at
    if request.stopped:
        more = " To go one more, run it again with --further." if request.further else ""
        context.warn("DEPLOY_STOPPED", f"It stopped the deploy that was running, and any that were queued.{more}")
    if request.to:
        if way and (verdict := state.history.verdict(way.destination)) in (*KNOWN_BAD, Verdict.FAILED):
            fate = "was rolled back" if verdict is Verdict.ROLLED_BACK else "failed"
            context.warn("KNOWN_BAD", f"{described(state, way.destination)} {fate} in {at} before.", "to")
        return
    if way is None:
        context.warn(
            "REGION_SKIPPED", f"{at} does not have the version that is being left, so it stays as it is.", "regions"
        )
        warn_if_unfinished(journal.target, state)
        return
    entries, destination = state.history.entries, state.history.entry(way.destination)
    newer = entries[entries.index(destination) + 1 :] if destination else []
    if unknown := [
        each.version for each in newer if each.verdict is Verdict.UNVERIFIED and not each.version.same_as(way.leaving)
    ]:
        message = f"Nothing shows that {', '.join(described(state, each) for each in unknown)} ever served in {at}"
        if not journal.readable:
            raise OperationFailed(
                "AMBIGUOUS",
                f"{message}, and the record cannot be read. Choose with `{request.command} --to VERSION`.",
                "to",
            )
        context.warn("PASSED_OVER", f"{message}, so the rollback goes past it.")


def _may_serve(state: ServiceState, group: ServerGroup) -> bool:
    return not group.disabled or (group.name in state.health and bool(state.health[group.name].registered))


def _keeper(state: ServiceState, version: Version) -> Any:
    """A group that launches this version: an enabled one if there is one, and otherwise the one that served it."""
    entry = state.history.entry(version)
    having = [
        group
        for group in state.groups
        if (read := state.versions.get(group.name))
        and read.launches.same_as(version)
        and (not group.disabled or (read.uniform and not any(each.stops_first for each in state.enabled)))
    ]

    def fitness(group: ServerGroup) -> tuple[bool, ...]:
        proven = not state.is_unproven(group)
        warm = proven and bool(group.instances)
        return proven and not group.disabled, warm, bool(entry and entry.group == group.name), proven

    return max(reversed(having), key=fitness, default=None)


async def _still_there(target: Target[Any], state: ServiceState, host: ServerGroup, version: Version) -> Version:
    """The version, with a reference that still has its settings. Another version's will do, if they are the same."""
    entry = state.history.entry(version)
    known = [each.launches for each in state.versions.values()] + [
        each.version for each in reversed(state.history.entries)
    ]
    alike = [each.reference for each in known if version.settings and each.settings == version.settings]
    for reference in dict.fromkeys([*([entry.version.reference] if entry else []), version.reference, *alike]):
        [found] = await target.find_versions(host, [reference])
        if found:
            return version.model_copy(update={"reference": reference})
    # To skip a version unasked could take the service back past a migration.
    message = (
        f"{state.service} in {target.at} cannot go back to {version.image_of(state.history.container).name}: "
        f"{version.reference}, which held its settings, is gone. Name another version with --to, or deploy the image."
    )
    raise OperationFailed("NOT_FOUND", message, "to")


class _SwitchThen(Rollout[Target[Any]]):
    """Where several groups serve and none has the version: first one of them takes over, and then it is changed."""

    def __init__(
        self, journal: ServiceJournal, switch: Rollout[Any], then: Callable[[ServerGroup], Awaitable[Rollout[Any]]]
    ) -> None:
        super().__init__(switch.target, switch.release, switch.name)
        self._journal, self._latest, self._then = journal, switch, then

    async def roll_out(self) -> ReleaseResult:
        await self.context.finish((await self._latest.roll_out()).unpinning)
        self._journal.keep_so_far()
        self._latest = await self._then(await self.target.fresh(self.name))
        return await self._latest.roll_out()

    async def confirm(self, *, waited: bool) -> None:
        await self._latest.confirm(waited=waited)
