"""Says, for a plan, how a release would go out and what would guard it."""

from typing import Any

from cloud_ops.core.plan import PlannedApproach
from cloud_ops.release.model import Release, Strategy
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.strategies.unchanged import Unchanged
from providers.durations import format_duration

WAYS = {
    Strategy.RED_BLACK: "A new group takes all the traffic once it is healthy, and the old one is kept to go back to.",
    Strategy.HIGHLANDER: "A new group takes all the traffic once it is healthy, and the old ones are destroyed.",
    Strategy.ROLLING_RED_BLACK: "A new group grows in steps while the old one shrinks.",
    Strategy.WEIGHTED: "A new group takes the traffic in steps.",
    Strategy.TWIN: "A temporary twin takes the traffic in steps. Once it has passed, the service gets the version.",
    Strategy.TERMINATE_FIRST: "In place: each batch of instances stops before its replacements start.",
    Strategy.LAUNCH_FIRST: "In place: new instances are healthy before old ones stop.",
    Strategy.NATIVE: "In place: the platform replaces its tasks, as the service's own settings say.",
    Strategy.SWITCH: "A group that was kept takes the traffic once it is healthy.",
}


def approach_of(rollout: Rollout[Any]) -> list[PlannedApproach]:
    """Empty where nothing is rolled out, as in a resize."""
    release = rollout.release
    if isinstance(rollout, Unchanged) or release.strategy not in WAYS:
        return []
    shifts = release.strategy in (Strategy.WEIGHTED, Strategy.TWIN)
    ships = WAYS[release.strategy] + (f" {_steps(release)}" if shifts else "")
    if rollout.target.lacks_capacity:
        ships = "In place: the schedule gets the version, and no task runs it until the schedule fires."
    watched = None if rollout.target.rolling_back else _watched(release, shifts)
    return [PlannedApproach(region=rollout.target.at.region, name=release.state.service, ships=ships, watched=watched)]


def _steps(release: Release) -> str:
    shift = release.options.shift
    steps = [f"{each}%{' (waits for a person)' if shift.waits_at(each) else ''}" for each in shift.steps]
    held = f", each held for {format_duration(shift.pause)}" if shift.steps[:-1] and shift.pause else ""
    return f"The steps are {', '.join(steps)}{held}."


def _watched(release: Release, shifts: bool) -> str:
    watch = release.watch
    guards = [
        "its health",
        *(["its errors against the old version's"] * (shifts and release.options.shift.compare_errors)),
    ]
    if watch is None:
        return f"At each step: {', and '.join(guards)}." if shifts else "Nothing, once it is healthy."
    guards += [*(f"the alarm {each}" for each in watch.alarms), *(f"the check {each.name}" for each in watch.checks)]
    requests = f" and at least {watch.min_requests} requests" if watch.min_requests else ""
    during = f"{'At each step, and for' if shifts else 'For'} {format_duration(watch.duration)}{requests}"
    return f"{during} with all the traffic: {', '.join(guards)}."
