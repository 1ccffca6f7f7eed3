"""Says where an operation stood still, so that a slow takeover can be told from a hang."""

from itertools import pairwise

from temporalio.api.enums.v1 import EventType

LEAST_SECONDS = 20


async def long_stops(handle):
    events = (await handle.fetch_history()).events
    stops = []
    for before, event in pairwise(events):
        seconds = event.event_time.seconds - before.event_time.seconds
        if seconds >= LEAST_SECONDS:
            stops.append(f"{seconds} s until {_described(event, events)}")
    return stops


def _described(event, events):
    if event.event_type != EventType.EVENT_TYPE_ACTIVITY_TASK_STARTED:
        return EventType.Name(event.event_type).removeprefix("EVENT_TYPE_")
    started = event.activity_task_started_event_attributes
    name = events[started.scheduled_event_id - 1].activity_task_scheduled_event_attributes.activity_type.name
    cause = started.last_failure.message
    return f"attempt {started.attempt} of {name}" + (f" ({cause})" if cause else "")
