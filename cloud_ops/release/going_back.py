"""Where a rollback goes. Every command that goes back asks here, and nothing here reads the cloud."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Any

from cloud_ops.release.history import Event, Kind, Outcome, Verdict
from cloud_ops.release.marks import last_good
from cloud_ops.release.model import ServiceState
from providers.outcomes import OperationFailed
from providers.versions import Version

ALREADY_ROLLED_BACK = "ALREADY_ROLLED_BACK"
CHOICES_LISTED = 5

# By region.
States = Mapping[str, ServiceState]


@dataclass(frozen=True)
class RollbackRequest:
    # The start of the command that asks again, for messages.
    command: str
    # A version's id, an image or a group.
    to: str | None = None
    further: bool = False
    # The run ids of the deploys that this rollback stopped.
    stopped: Collection[str] = ()
    # When the same caller's last deploy of this service was refused, if that was just now.
    refused_at: datetime | None = None
    # For a retry: whether the run before it had committed, or when it began if it was terminated.
    committed_earlier: bool = False
    unknown_since: datetime | None = None
    # Whether an earlier group of the same version will do, where there is no other version. Spinnaker goes by groups.
    by_group: bool = False
    # The same command for only these regions.
    command_in: Callable[[Sequence[str]], str] | None = None


@dataclass(frozen=True)
class Way:
    """One region's way back."""

    # None where a deploy was stopped before it knew its version.
    leaving: Version | None
    destination: Version
    # The group that the request named.
    group: Any = None
    # Whether it is where a rollback goes by itself, and so passes policy as restoring service.
    restores: bool = True


def ways_back(states: States, request: RollbackRequest) -> dict[str, Way]:
    """Decides for every region before any is changed. One that stays as it is is left out."""
    if request.to:
        return _named(states, request)
    if (ways := _after_retry(states, request)) or (ways := _after_stopping(states, request)):
        return ways
    if ways := _plain(states, request):
        stay_after_refusal(states.values(), request)
        return ways
    if request.further:
        return _one_more(states, request)
    raise _already_back(states, request)


def stay_after_refusal(states: Collection[ServiceState], request: RollbackRequest) -> None:
    """A deploy that was refused has failed and left the earlier version serving, though the record cannot say so."""
    refused = request.refused_at
    if refused is None or request.further:
        return
    if all(_last(each).outcome is Outcome.DONE and _last(each).at <= refused for each in states):
        serving = ", ".join(dict.fromkeys(described(each, each.version_of(each.newest)) for each in states))
        message = (
            f"Nothing was changed. Your last deploy was refused, at {refused:%H:%M} UTC, so what served before it "
            f"still does: {serving}. To go back from that: `{request.command} --further`."
        )
        raise OperationFailed(ALREADY_ROLLED_BACK, message)


def _last(state: ServiceState) -> Event:
    assert state.history.last
    return state.history.last


def _lead(states: States) -> str:
    """The region in which something happened last."""
    return max(states, key=lambda region: _last(states[region]).at)


def _blamed(state: ServiceState) -> Version | None:
    """The version that the last event was about: the one that it deployed, or the one that it left."""
    return _last(state).version if _last(state).kind is Kind.DEPLOY else _last(state).left


def _is_exposed(state: ServiceState) -> bool:
    """Whether the last event is still there to be taken back, or to be finished."""
    last = _last(state)
    if last.outcome is Outcome.UNDONE:
        # A deploy that fails on top of an unfinished one leaves that one's mixture.
        verdict = state.history.verdict(last.before)
        mixed = verdict is not Verdict.SERVED and not state.runs_only(last.before)
        return (
            mixed
            or verdict in (Verdict.TRIPPED, Verdict.UNFINISHED)
            or bool(_unproven_strays(state) or _yet_to_launch(state))
        )
    return last.kind is Kind.DEPLOY or last.outcome is Outcome.UNFINISHED


def _yet_to_launch(state: ServiceState) -> Version | None:
    """A stopped deploy's version that no instance runs, but the next one would."""
    launches = state.versions[state.group.name].launches
    stopped = state.history.verdict(launches) is Verdict.UNFINISHED
    return launches if stopped and not launches.same_as(state.history.in_service) else None


def _unproven_strays(state: ServiceState) -> list[Any]:
    return [] if state.is_unproven(state.group) else state.strays


def _way(state: ServiceState, region: str, request: RollbackRequest) -> Way:
    """Takes back the region's last deploy if that did not finish, and otherwise leaves what is in service."""
    last, history = _last(state), state.history
    if last.outcome is Outcome.UNFINISHED and last.kind is Kind.ROLLBACK and last.version:
        return Way(last.left, last.version, restores=history.verdict(last.version) is Verdict.SERVED)
    if (strays := _unproven_strays(state)) and history.verdict(state.version_of(state.group)) is Verdict.SERVED:
        return Way(state.version_of(strays[-1]), state.version_of(state.group))
    if (
        last.outcome is Outcome.UNDONE
        and history.verdict(last.before) is Verdict.SERVED
        and (stopped := _yet_to_launch(state))
    ):
        return Way(stopped, state.version_of(state.group))
    cut_short = last.outcome is Outcome.UNFINISHED or (last.outcome is Outcome.UNDONE and last.run in request.stopped)
    if cut_short and last.before and history.verdict(last.before) is Verdict.SERVED:
        return Way(last.version, history.as_deployed(last.before))
    leaving = (last.version if cut_short else None) or history.in_service
    if destination := history.last_served(leaving, history.in_service):
        return Way(leaving, destination)
    kept = [each for each in state.groups if each is not state.newest and each.name in state.versions]
    only_ever_one = len(history.entries) == 1
    if (
        request.by_group
        and only_ever_one
        and (twin := last_good([each for each in kept if state.version_of(each).same_as(leaving)]))
    ):
        return Way(leaving, state.version_of(twin), twin)
    raise _nowhere(state, region, request, "no earlier version is known to have served.")


def _with_followers(
    states: States, request: RollbackRequest, going: dict[str, Way], lead: str, left: Version | None
) -> dict[str, Way]:
    """Adds the regions that have the version which `lead` leaves, or has left."""
    instead = going[lead].destination if lead in going else states[lead].history.in_service
    # Going back to a group of the same version tells no region from another.
    everywhere = lead in going and going[lead].group is not None
    followers = {
        region: _way(state, region, request)
        for region, state in states.items()
        if region not in going and region != lead and (everywhere or _has_too(state, states[lead], left, instead))
    }
    return going | followers


def _has_too(state: ServiceState, lead: ServiceState, left: Version | None, instead: Version | None) -> bool:
    """Settings may differ between regions, so a version is known by the run that deployed it, or by its images."""
    unfinished, last = state.history.unfinished, _last(lead)
    if last.run and _last(state).run == last.run and _is_exposed(state):
        return True
    if left is None or (own := (unfinished and _blamed(state)) or state.history.in_service) is None:
        return False
    here, there = state.history.entry(own), lead.history.entry(left)
    if here and there and here.run and here.run == there.run and not left.same_as(instead):
        return True
    # A clone may only have spelt the same settings differently.
    settings = {left.settings, there.base if there else ""}
    if instead and instead.settings not in settings and _shares_settings(state, instead):
        return own.settings == left.settings and all(any(map(each.is_copy_of, own.images)) for each in left.images)
    changed = [image for image in left.images if not (instead and any(map(image.same_as, instead.images)))]
    if not changed:
        return _only_settings_changed(lead) and _only_settings_changed(state)
    return all(any(map(image.is_copy_of, own.images)) for image in changed)


def _shares_settings(state: ServiceState, version: Version) -> bool:
    """Whether it has ever had just the settings of another region's version. Then the two can be compared."""
    return bool(version.settings) and any(each.version.settings == version.settings for each in state.history.entries)


def _only_settings_changed(state: ServiceState) -> bool:
    last = _last(state)
    by_another_tool = last.by is None and last.kind is Kind.DEPLOY and last.outcome is Outcome.DONE
    return bool(by_another_tool and last.version and last.before and last.version.has_images_of(last.before))


def _plain(states: States, request: RollbackRequest) -> dict[str, Way]:
    lead = _lead(states)
    going = {lead: _way(states[lead], lead, request)} if _is_exposed(states[lead]) else {}
    going = _with_followers(states, request, going, lead, going[lead].leaving if going else _blamed(states[lead]))
    for region, way in going.items():
        if image_way := _beneath_the_settings(states[region]):
            raise _ambiguous(states[region], region, request, way.destination, image_way)
    return going


def _beneath_the_settings(state: ServiceState) -> Version | None:
    """Where another tool changed only settings on top of our last deploy: what served before that deploy."""
    history, current = state.history, state.history.in_service
    if not (_only_settings_changed(state) and current):
        return None
    for entry, beneath in pairwise(each for each in reversed(history.entries) if each.verdict is Verdict.SERVED):
        if not entry.version.has_images_of(current):
            return None
        if entry.by is not None:
            return beneath.version
    return None


def _furthest_ahead(states: States) -> str:
    """The region whose version was deployed last."""

    def deployed(region: str) -> datetime:
        history = states[region].history
        return (history.entry(history.in_service) or _last(states[region])).at

    return max(states, key=deployed)


def _one_more(states: States, request: RollbackRequest) -> dict[str, Way]:
    lead = _furthest_ahead(states)
    way = _way(states[lead], lead, request)
    return _with_followers(states, request, {lead: way}, lead, way.leaving)


def _after_stopping(states: States, request: RollbackRequest) -> dict[str, Way]:
    """The version being left is that of the deploy which this rollback stopped, however far it had got."""
    if not request.stopped:
        return {}
    if reached := {region: state for region, state in states.items() if _last(state).run in request.stopped}:
        going, lead = {region: _way(state, region, request) for region, state in reached.items()}, _lead(reached)
        return _with_followers(states, request, going, lead, going[lead].leaving)
    # It had noted nothing, so it had changed nothing.
    return {
        region: Way(None, state.version_of(state.newest)) if _may_stay(state) else _way(state, region, request)
        for region, state in states.items()
    }


def _may_stay(state: ServiceState) -> bool:
    """Whether what is in service has served, or nothing else has."""
    history = state.history
    sound = history.verdict(state.current) is Verdict.SERVED or history.last_served(state.current) is None
    return sound and not history.unfinished


def _after_retry(states: States, request: RollbackRequest) -> dict[str, Way]:
    """A retry finishes the rollback that it follows, and never goes one version more."""
    lead = _lead(states)
    last = _last(states[lead])
    meanwhile = request.unknown_since is not None and last.at >= request.unknown_since
    if last.kind is Kind.ROLLBACK and last.version and (meanwhile or request.committed_earlier):
        going = {lead: Way(last.left, states[lead].history.as_deployed(last.version))}
        return _with_followers(states, request, going, lead, last.left)
    if meanwhile and last.outcome is not Outcome.UNDONE and last.run not in request.stopped:
        message = (
            f"The run before this retry was terminated, and {states[lead].service} in {lead} has been deployed "
            "since it began. See `cloudops versions`. To go back all the same, start a rollback under a new id."
        )
        raise OperationFailed("CONSTRAINT_NOT_MET", message)
    return {}


def _named(states: States, request: RollbackRequest) -> dict[str, Way]:
    assert request.to
    found = {region: _find(state, request.to) for region, state in states.items()}
    ways = {}
    for region, state in states.items():
        group = next((each for each in state.groups if each.name == request.to), None)
        if (destination := found[region] or _counterpart(state, states, found)) is None:
            raise _nowhere(state, region, request, f"it has no version, image or group {request.to}.")
        unfinished = state.history.unfinished
        there = state.enabled == [group] if group else state.runs_only(destination)
        if unfinished or not there:
            leaving = _blamed(state) if unfinished else state.history.in_service
            restores = any(map(destination.same_as, _unasked(state, region, request)))
            ways[region] = Way(leaving, destination, group, restores)
    return ways


def _find(state: ServiceState, name: str) -> Version | None:
    if group := next((each for each in state.groups if each.name == name and name in state.versions), None):
        return state.version_of(group)
    history = state.history
    # Of several versions with this image: the one in service, then those that served, the latest first.
    entries = history.entries[::-1]
    entries.sort(key=lambda each: each.verdict not in (Verdict.SERVED, Verdict.SKIPPED))
    known = [*filter(None, [history.in_service]), *(each.version for each in entries)]
    by_id = (each.version for each in entries if each.version.id == name)
    by_image = (history.as_deployed(each) for each in known if any(image.is_called(name) for image in each.images))
    return next(by_id, None) or next(by_image, None)


def _counterpart(state: ServiceState, states: States, found: Mapping[str, Version | None]) -> Version | None:
    """An id names one region's version. In another it means that of the same run, or of the same image."""
    for region, version in found.items():
        if version and (there := states[region].history.entry(version)):
            entries, own = state.history.entries[::-1], version.image_of(states[region].history.container)
            same_run = (each.version for each in entries if each.run and each.run == there.run)
            same_image = (each.version for each in entries if any(map(own.is_copy_of, each.version.images)))
            return next(same_run, None) or next(same_image, None)
    return None


def _unasked(state: ServiceState, region: str, request: RollbackRequest) -> list[Version]:
    """Where a rollback could go with no version named."""
    try:
        way = _way(state, region, replace(request, to=None))
    except OperationFailed:
        return []
    return [way.destination, *filter(None, [_beneath_the_settings(state)])]


def described(state: ServiceState, version: Version) -> str:
    return f"{version.image_of(state.history.container).name} (version {state.history.as_deployed(version).id})"


def _already_back(states: States, request: RollbackRequest) -> OperationFailed:
    state = states[_lead(states)]
    last, blamed = _last(state), _blamed(state)
    who = "another tool" if last.by is None else last.by or "cloudops"
    what = described(state, blamed) if blamed else ""
    if last.kind is Kind.DEPLOY:
        event = f"a deploy of {what} by {who} failed" if what else f"a deploy by {who} was refused"
    else:
        event = f"{who} rolled it back from {what}" if what else f"{who} rolled it back"
    serving = "; ".join(
        f"{described(each, each.version_of(each.newest))} serves in {name}" for name, each in states.items()
    )
    message = f"Nothing was changed: {serving}. The last thing that happened to {state.service} is that {event}."
    ahead = states[_furthest_ahead(states)]
    if further := ahead.history.last_served(ahead.history.in_service):
        message += f" To go one more, to {described(ahead, further)}: `{request.command} --further`."
    if last.kind is Kind.ROLLBACK and last.by is None and blamed:
        message += f" If that was a mistake: `{request.command} --to {state.history.as_deployed(blamed).id}`."
    return OperationFailed(ALREADY_ROLLED_BACK, message)


def _ambiguous(
    state: ServiceState, region: str, request: RollbackRequest, settings: Version, image: Version
) -> OperationFailed:
    name = settings.image_of(state.history.container).name
    message = (
        f"Another tool changed the settings of {state.service} in {region} after {name} was deployed. Either may be "
        f"at fault. To undo only that change: `{request.command} --to {settings.id}`. To go back to "
        f"{image.image_of(state.history.container).name}, with the settings that it had: `{request.command} --to "
        f"{image.id}`."
    )
    if not image.has_images_of(settings):
        message += " To keep the new settings, deploy the earlier image."
    return OperationFailed("AMBIGUOUS", message, "to")


def _nowhere(state: ServiceState, region: str, request: RollbackRequest, problem: str) -> OperationFailed:
    others = [each for each in reversed(state.history.entries) if not each.version.same_as(state.current)]
    choices = ", ".join(described(state, each.version) for each in others[:CHOICES_LISTED])
    known = f" It has had: {choices}. To choose one: `{request.command} --to VERSION`." if choices else ""
    message = (
        f"{state.service} in {region} cannot go back: {problem}{known} For any other image, use `cloudops deploy`."
    )
    return OperationFailed("NOT_FOUND", message, "to" if request.to else "service")
