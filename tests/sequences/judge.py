"""Holds a command's result, and what the cloud shows after it, to the outcomes that the model allows."""

from dataclasses import replace

from tests.sequences.ecs import SIDECAR_BUILD
from tests.sequences.model import SUCCEEDED


class Problem(Exception):
    def __init__(self, kind, detail):
        super().__init__(detail)
        # What a shorter sequence must show too, to count as the same failure.
        self.kind = kind

    def beside(self, sights, run):
        said = "".join(f" {each.code}: {each.message}" for each in run.result.errors[:1]) if run else ""
        return Problem(self.kind, f"{self}. Found: {'; '.join(map(str, sights))}.{said}")


def surviving(outcomes, run, before, after, fixed):
    """The states that fit. With no `after`, the next command follows at once, and only the result is judged."""
    ended_so = [each for each in outcomes if run is None or run.result_is_lost or set(each.endings) & set(run.endings)]
    if not ended_so:
        allowed = " or ".join(sorted({ending for each in outcomes for ending in each.endings}))
        raise Problem(f"{run.endings[0]} for {allowed}", f"it should end as {allowed}")
    if after is None:
        return [each.states for each in ended_so]
    states, objections = [], []
    for outcome in ended_so:
        if objection := next(_objections(outcome, run, before, after, fixed), None):
            objections.append(objection)
        else:
            states.append(tuple(map(_with_size_seen, outcome.states, after)))
    if not states:
        raise Problem(objections[0][0], ", or ".join(dict.fromkeys(detail for _, detail in objections)))
    return states


def _objections(outcome, run, before, after, fixed):
    for state, earlier, sight, settings in zip(outcome.states, before, after, fixed, strict=True):
        yield from _settled(state, sight, settings) if state.settled else _unsettled(state, sight)
        if outcome.untouched and sight.ids != earlier.ids:
            yield "replaced", "it should replace no instance or task"
        least = min(len(earlier.serving), state.size.desired)
        if run and SUCCEEDED not in run.endings and len(sight.serving) < least:
            yield "capacity", f"at least {least} should still serve"
    if outcome.warning and not run.result_is_lost and outcome.warning not in run.warnings:
        yield outcome.warning, f"it should warn with {outcome.warning}"


def _unsettled(state, sight):
    allowed = {state.current, *state.unfinished}
    if not set(sight.serving) <= allowed:
        yield "version", f"only {' and '.join(map(str, sorted(allowed)))} should serve"
    if not state.unfinished and not any(_launches(group, state.current) for group in sight.groups):
        yield "version", f"a group should launch {state.current}"


def _launches(group, version):
    return group.launches in (version, version._replace(image=None))


def _settled(state, sight, fixed):
    if set(sight.serving) - {state.current}:
        yield "version", f"{state.current} should serve"
    if len(sight.groups) != 1:
        yield "groups", "one group should be enabled"
        return
    [group] = sight.groups
    if not _launches(group, state.current):
        yield "version", f"{group.name} should launch {state.current}, not {group.launches}"
    if strays := [each for each in sight.members if (each.group, each.version) != (group.name, state.current)]:
        yield "strays", f"{strays[0].group} should not still run {strays[0].version}"
    if any(build != SIDECAR_BUILD for each in sight.members for build in each.sidecars):
        yield "sidecar", f"the sidecar should be build {SIDECAR_BUILD}"
    if state.size_is_floor and any(seen < floor for seen, floor in zip(group.size, state.size, strict=True)):
        yield "size", f"the size should be at least {state.size}"
    if not state.size_is_floor and group.size != state.size:
        yield "size", f"the size should be {state.size}"
    if len(sight.serving) != group.size.desired:
        yield "capacity", f"{group.size.desired} should serve"
    if group.suspended:
        yield "suspended", f"{', '.join(group.suspended)} should not be suspended"
    for key, value in fixed.items():
        if group.fixed[key] != value:
            yield "settings", f"{key} should be {value}, not {group.fixed[key]}"


def _with_size_seen(state, sight):
    return replace(state, size=sight.groups[0].size, size_is_floor=False) if state.settled else state
