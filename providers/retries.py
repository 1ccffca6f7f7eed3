"""When a step is tried again, polled again or given up. Every runtime takes these rules from here."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from providers.settings import Timing
from providers.steps import Step, WaitStep


def retry_delay(timing: Timing, attempt_number: int, *, in_doubt: bool = False) -> timedelta:
    """Exponential backoff. After a write with no answer it waits for that to land, lest it overwrite a later step."""
    backoff = min(timing.first_retry_seconds * 2 ** min(attempt_number - 1, 20), timing.max_retry_seconds)
    return timedelta(seconds=max(backoff, timing.late_write_seconds if in_doubt else 0))


def give_up_time(timing: Timing, step: Step, now: datetime) -> datetime:
    """The end of the step's retry window. A wait's window starts at its deadline."""
    start = step.deadline if isinstance(step, WaitStep) and step.deadline else now
    window = timing.retry_window_seconds
    return start + timedelta(seconds=min(window, step.retry_limit_seconds or window))


def heartbeat_timeout(timing: Timing, step: Step, *, undoing: bool) -> timedelta:
    """How long a worker may be silent before another takes the step over."""
    if isinstance(step, WaitStep) and not (undoing or step.is_urgent()):
        return timedelta(seconds=max(timing.heartbeat_seconds, timing.wait_heartbeat_seconds))
    return timedelta(seconds=timing.heartbeat_seconds)


def without_pause(timing: Timing, step: Step) -> float:
    """A step that took less than these seconds was neither retried nor polled again."""
    retry = retry_delay(timing, 1).total_seconds()
    return min(retry, next(poll_pauses(timing))) if isinstance(step, WaitStep) else retry


def poll_pauses(timing: Timing) -> Iterator[float]:
    """Seconds between polls: short at first, since many waits only confirm a write."""
    pause = timing.poll_seconds / 4
    while True:
        yield pause
        pause = min(pause * 2, timing.poll_seconds)
