"""Which services a rollback of a release takes back. Where each of them goes is `going_back`'s answer."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cloud_ops.release.going_back import (
    ALREADY_ROLLED_BACK,
    RollbackRequest,
    States,
    Way,
    described,
    stay_after_refusal,
    ways_back,
)
from cloud_ops.release.history import History, Kind, Outcome, Together, Verdict
from providers.outcomes import OperationFailed
from providers.versions import Version

# By service, and then by region.
Ways = dict[str, dict[str, Way]]


def ways_back_together(
    services: Mapping[str, States], requests: Mapping[str, RollbackRequest], whole: RollbackRequest, now: Together
) -> tuple[Together, Ways]:
    """Returns the release that is left, and the ways of the services that still have something of it.

    `requests` are as for each service alone, and `now` stands in for a deploy that was stopped before it noted itself.
    """
    if whole.stopped:
        return _after_stopping(services, requests, now)
    histories = [state.history for states in services.values() for state in states.values()]
    # One that has other services too is another release's, and only half of it could be taken back here.
    known = {each for history in histories for each in _releases(history) if set(each.services) <= set(now.services)}
    if not known:
        commands = ", ".join(f"`{each.command}`" for each in requests.values())
        message = f"No release of just these services is on record. Take back those that you mean: {commands}."
        raise OperationFailed("NOT_FOUND", message, "services")
    latest, *earlier = sorted(known, key=lambda each: (each.at, each.services), reverse=True)
    for release in [latest, *(earlier if whole.further and not whole.committed_earlier else [])]:
        _refuse_if_overlaid(services, requests, release)
        having = [
            name for name, states in services.items() if any(_has(each.history, release) for each in states.values())
        ]
        if whole.unknown_since and having and release.at >= whole.unknown_since:
            message = (
                "The run before this retry was terminated, and these services have been deployed since it began. "
                "To go back all the same, start a rollback under a new id."
            )
            raise OperationFailed("CONSTRAINT_NOT_MET", message)
        # A later deploy that failed, or was rolled back, does not shield this release's version.
        asking = {
            name: replace(requests[name], further=True, committed_earlier=False, unknown_since=None) for name in having
        }
        # A retry confirms what the run before it had taken back.
        asking = {name: each for name, each in requests.items() if _is_retried(services[name], each, release)} | asking
        if asking:
            stay_after_refusal([state for name in asking for state in services[name].values()], whole)
            return release, {name: ways_back(services[name], request) for name, request in asking.items()}
    serving = "; ".join(
        f"{name} has {described(state, state.version_of(state.newest))} in {region}"
        for name, states in services.items()
        for region, state in states.items()
    )
    message = f"Nothing was changed: the last release failed, or has been rolled back. {serving}."
    if any(_has(history, release) for history in histories for release in earlier):
        message += f" To take back the one before it too: `{whole.command} --further`."
    raise OperationFailed(ALREADY_ROLLED_BACK, message)


def _releases(history: History) -> Iterator[Together]:
    """A release that went through and found everything in place is no release."""
    yield from (each.together for each in history.entries if each.together)
    last = history.last
    if last and last.together and (last.kind is Kind.ROLLBACK or last.outcome is not Outcome.DONE):
        yield last.together


def _has(history: History, release: Together) -> bool:
    """Whether a version that this release brought is in service, or may be."""
    if (event := history.unfinished) and event.together == release and event.version:
        return event.kind is Kind.ROLLBACK or not event.version.same_as(event.before)
    return bool((entry := history.entry(history.in_service)) and entry.together == release)


def _is_retried(states: States, request: RollbackRequest, release: Together) -> bool:
    lasts = [each.history.last for each in states.values()]
    return bool(request.committed_earlier) and all(
        each and (each.kind is Kind.ROLLBACK or each.together != release) for each in lasts
    )


def _refuse_if_overlaid(
    services: Mapping[str, States], requests: Mapping[str, RollbackRequest], release: Together
) -> None:
    """Where someone has put another version on top of the release's, either may be what is to go."""
    for name, states in services.items():
        if overlaid := {region: top for region, state in states.items() if (top := _on_top(state.history, release))}:
            (region, version), request = next(iter(overlaid.items())), requests[name]
            command = request.command_in(list(overlaid)) if request.command_in else request.command
            message = (
                f"Nothing was changed: {name} in {region} has been given {described(states[region], version)} since "
                f"the last release of these services. Take that back first, with `{command}`. "
                "If the release is to go too, then run this again."
            )
            raise OperationFailed("AMBIGUOUS", message, "services")


def _on_top(history: History, release: Together) -> Version | None:
    brought, event = [each for each in history.entries if each.together == release], history.unfinished
    if not (brought and brought[-1].verdict in (Verdict.SERVED, Verdict.UNVERIFIED)):
        return None
    later = history.entries[history.entries.index(brought[-1]) + 1 :]
    on_top = [each.version for each in later if each.version.same_as(history.in_service)]
    if event and event.kind is Kind.DEPLOY and event.version and event.together != release:
        on_top += [] if event.version.same_as(event.before) else [event.version]
    return on_top[-1] if on_top else None


def _after_stopping(
    services: Mapping[str, States], requests: Mapping[str, RollbackRequest], now: Together
) -> tuple[Together, Ways]:
    """Only what the stopped deploy was changing goes back."""
    release, ways = now, {}
    for name, states in services.items():
        for history in (each.history for each in states.values()):
            if (last := history.last) and last.run in requests[name].stopped:
                release = last.together or release
                if last.version and not (last.version.same_as(last.before) and history.is_settled(last.before)):
                    ways[name] = ways_back(states, requests[name])
    # If it had changed nothing, that is noted, so that a second rollback does not leave the release before it.
    return release, ways or {
        name: {region: Way(None, state.version_of(state.newest)) for region, state in states.items()}
        for name, states in services.items()
    }
