"""Reads a service's state: its groups, what they run, and its record brought up to date with what others have done."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cloud_ops.release.following import with_changes_of, with_verdicts_of
from cloud_ops.release.history import History, Verdict
from cloud_ops.release.marks import DEPLOYED_BY, VERDICT, GroupVerdict, served_well, serving_since
from cloud_ops.release.model import ServiceState
from cloud_ops.release.released_marks import VERSION, marked_references
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.target import Target
from cloud_ops.release.temporary import Held
from providers.outcomes import OperationFailed
from providers.server_groups import ServerGroup
from providers.versions import Evidence, Sighting, Version

# Each costs calls, and some clusters keep every group that they ever had.
KEPT_GROUPS_READ = 10


async def read_state(
    journal: ServiceJournal, service: str, groups: Sequence[Any], *, kept: Sequence[str] | None = None
) -> ServiceState:
    """`groups` are all of the service's. For a rollback, `kept` names a disabled group that it may want, if any."""
    target, history = journal.target, journal.history
    groups = [target.without_hold(each) if Held(group=each.name) in history.temporary else each for each in groups]
    enabled, disabled = [each for each in groups if not each.disabled], [each for each in groups if each.disabled]
    unseen = [each for each in disabled if kept is not None or history.last is None or each.created > history.last.at]
    wanted = [
        each for each in groups if not each.disabled or each in unseen[-KEPT_GROUPS_READ:] or each.name in (kept or ())
    ]
    # A run that stopped while it was disabling a group may have left that in its load balancers.
    health = await target.health(
        [each for each in groups if not each.disabled or (history.unfinished and each.instances)]
    )
    state = ServiceState(service, groups, history, await target.versions(wanted) if wanted else {}, health)
    if unknown := [each.name for each in enabled if each.name not in state.versions]:
        for group in enabled:
            target.refuse_if_foreign(group)
        raise OperationFailed("NOT_FOUND", f"What {', '.join(unknown)} in {target.at} launches from is gone.")
    if enabled:
        journal.history = await _caught_up(target, state)
    return replace(state, history=journal.history)


async def _caught_up(target: Target[Any], state: ServiceState) -> History:
    history, newest, current = state.history, state.newest, state.versions[state.newest.name].current
    leaders = await target.leaders(newest, history, current)
    for leader in leaders:
        history = with_changes_of(leader, history, current, newest.name)
    last, unfinished = history.last, history.unfinished
    accounted_for = state.version_of(newest).same_as(history.in_service) or (
        unfinished and unfinished.group == newest.name
    )
    if last and newest in state.strays and not accounted_for:
        # A later run has filed it already, and was stopped in turn before it had taken it out of service.
        newest = state.group
    running = state.versions[newest.name]
    known = (last.version if last and history.unfinished else None) or history.in_service
    since = max(last.at, history.undone_at or last.at) if last else None
    past = await target.past_versions(newest, running.current, known, since)
    others = [each for each in state.groups if each is not newest and each.name in state.versions]
    if last:
        sightings = [_made(each, state) for each in others if each.created > last.at and each.name != last.group] + past
    else:
        sightings = await _first_day(target, state, others, past)
    for sighting in sorted(sightings, key=lambda each: each.at):
        history = history.seeing(sighting)
    # The template may have moved on, as after an apply, while every instance still has the version that serves.
    alike = all(map(running.current.same_as, running.running))
    healthy = alike and state.healthy_units(newest) > 0
    # A service that rests at size 0 was in service with this version before we met it.
    proven = served_well(newest) and (healthy or (last is None and not newest.capacity.desired))
    # With nothing that keeps running, to have been put into service is all that can be known of a version.
    proven = proven or bool(target.lacks_capacity)
    current = running.current
    for leader in leaders:
        # Only the service's tasks have shown which tag a digest stands for.
        current = leader.as_deployed(current)
    now = Sighting(
        version=current,
        at=max(running.since or newest.created, serving_since(newest)),
        evidence=Evidence.HEALTHY if proven else Evidence.NONE,
        group=newest.name,
    )
    history = history.seeing(now, alone=state.runs_only(running.current))
    for leader in leaders:
        history = with_verdicts_of(leader, history)
    return history if last else _credited(history, state)


def _made(group: ServerGroup, state: ServiceState) -> Sighting:
    """A kept group counts as having served, unless its marks say otherwise."""
    by_verdict = {GroupVerdict.FAILED.value: Evidence.FAILED, GroupVerdict.DEPLOYING.value: Evidence.NONE}
    evidence = by_verdict.get(group.marks.get(VERDICT, ""), Evidence.HEALTHY)
    return Sighting(version=state.versions[group.name].current, at=group.created, evidence=evidence, group=group.name)


async def _first_day(
    target: Target[Any], state: ServiceState, others: list[Any], past: list[Sighting]
) -> list[Sighting]:
    """What is known of a service that has no record: its kept groups, the platform's history, and released marks."""
    newest = state.newest
    marked: list[Sighting] = []
    for group in [*others, newest]:
        if references := marked_references(group):
            found = filter(None, await target.find_versions(group, references))
            marked += [Sighting(version=each, at=group.created, evidence=Evidence.HEALTHY) for each in found]
    # A template's first version may be older than the group, and than the groups before it.
    past = [each.model_copy(update={"at": max(each.at, newest.created)}) for each in past]
    made = [_made(each, state) for each in others] + (
        past or [_made(newest, state).model_copy(update={"evidence": Evidence.NONE})]
    )
    # A rollback puts a group into service again, later than the groups that were made after it.
    again = [_made(each, state).model_copy(update={"at": serving_since(each)}) for each in others if served_well(each)]

    def vouched_for(sighting: Sighting) -> Sighting:
        twins = [each.version for each in marked if each.version.same_as(sighting.version)]
        if (twin := next((each for each in twins if each.reference == sighting.version.reference), None)) is None:
            return sighting
        return sighting.model_copy(
            update={"version": sighting.version.completed_by(twin), "evidence": Evidence.HEALTHY}
        )

    shown = {each.version.reference for each in made}
    return [*(each for each in marked if each.version.reference not in shown), *map(vouched_for, made + again)]


def _credited(history: History, state: ServiceState) -> History:
    """Takes from the marks who deployed each group, and which groups were rolled back."""
    for group in [each for each in state.groups if each.name in state.versions]:
        version = state.versions[group.name].current
        if (entry := history.entry(version)) is None:
            continue
        if group.marks.get(VERDICT) == GroupVerdict.ROLLED_BACK and not version.same_as(history.in_service):
            history = history.judging(entry, verdict=Verdict.ROLLED_BACK)
        if (by := marked_author(group, version)) is not None and (entry := history.entry(version)):
            history = history.judging(entry, by=by)
            if group is state.newest and history.last:
                history = history.but(last=history.last.but(by=by))
    return history


def marked_author(group: ServerGroup, running: Version) -> str | None:
    """Who deployed what the group runs, going by its marks. None means another tool."""
    deployed = group.marks.get(VERSION, "").partition("/")[0]
    ours = deployed == running.reference if deployed else VERDICT in group.marks
    return group.marks.get(DEPLOYED_BY, "") if ours else None
