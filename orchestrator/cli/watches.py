"""A release that is being watched, for people."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from providers.watching import Reading, WatchProgress

# Of the alarms that are not firing, only so many are named.
ALARMS_NAMED = 5


def watch_lines(watches: Iterable[WatchProgress]) -> Iterator[str]:
    for watch in watches:
        step = f"step {watch.step} of {watch.steps}, " if watch.steps > 1 else ""
        end = watch.until.astimezone()
        until = f"until {'' if end.date() == datetime.now(end.tzinfo).date() else f'{end:%F} '}{end:%H:%M:%S %Z}"
        until += f" (read at {watch.read_at.astimezone():%H:%M:%S})" if watch.read_at else ""
        yield f"Watching {watch.server_group_name} in {watch.region}: {step}{watch.title}, {until}"
        if watch.weights:
            yield "  weights: " + ", ".join(f"{name} {share:g}%" for name, share in watch.weights.items())
        yield from (f"  errors: {each}" for each in watch.errors)
        yield from _reading_lines(watch.readings)


def _reading_lines(readings: list[Reading]) -> Iterator[str]:
    unnamed = [each for each in readings if each.kind == "alarm" and not each.state.startswith("ALARM")][ALARMS_NAMED:]
    for each in readings:
        if each not in unnamed:
            yield f"  {each.kind if each.kind == each.name else f'{each.kind} {each.name}'}: {each.state}"
    if unnamed:
        yield f"  {len(unnamed)} more alarms, none of them firing"
