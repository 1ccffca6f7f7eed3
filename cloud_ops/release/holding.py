"""Holds one region's release for a person. Its watch goes on all the while."""

from collections.abc import Callable
from datetime import datetime, timedelta

from cloud_ops.core.context_variables import set_for_block
from cloud_ops.core.holds import NOT_CONTINUED, Position
from cloud_ops.core.runtime import WAITS_END_WHEN
from cloud_ops.release.watch import Watcher
from providers.durations import format_duration
from providers.outcomes import OperationFailed
from providers.server_groups import HealthGoal


def position_of(watcher: Watcher) -> Position:
    """Makes the release known to `pause` and `continue`, the first time."""
    if watcher.position is None:
        context = watcher.context
        watcher.position = Position(watcher.target.at.region, watcher.name, lambda: context.undoing)
        context.holds.positions.append(watcher.position)
    return watcher.position


async def await_continue(watcher: Watcher, goal: HealthGoal, seconds: float, title: str) -> None:
    """Watches until a person continues, or fails with NOT_CONTINUED. After `continue --all` it returns at once.

    `title` says where the release stands, such as `at 5% of the traffic`.
    """
    context, position = watcher.context, position_of(watcher)
    if context.planning:
        context.plan_wait(f"Wait {title} for `cloudops continue`, and undo after {format_duration(seconds)} without it")
    elif not position.skips_the_rest:
        position.title, position.waits_until = title, context.now() + timedelta(seconds=seconds)
        context.progress(f"{watcher.name} in {position.region} waits for a person {title}")
        await context.holds.announce(position)
        await _watch_while(watcher, goal, lambda: position.waits_until)


async def sit_out_pause(watcher: Watcher, goal: HealthGoal) -> None:
    """Watches for as long as someone has the release paused, or fails with NOT_CONTINUED."""
    await _watch_while(watcher, goal, lambda: watcher.context.holds.held_until(position_of(watcher)))


async def _watch_while(watcher: Watcher, goal: HealthGoal, held_until: Callable[[], datetime | None]) -> None:
    position = position_of(watcher)
    while until := held_until():
        if (seconds := (until - watcher.context.now()).total_seconds()) <= 0:
            position.waits_until = position.pause_limit = None
            message = f"Nobody continued {watcher.name} in {watcher.target.at} {position.title} by {until:%F %X} UTC."
            raise OperationFailed(NOT_CONTINUED, message)
        with set_for_block(WAITS_END_WHEN, lambda: not held_until()):
            await watcher.stand(goal, seconds, position.title)
    # The watch was cut short, perhaps in the middle of some trouble that it was bearing with.
    await watcher.stand(goal, 0, position.title)
