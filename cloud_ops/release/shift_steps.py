"""Takes the traffic through the steps of a shift, for every strategy that moves weights."""

from collections.abc import Awaitable, Callable

from cloud_ops.core.context_variables import set_for_block
from cloud_ops.core.runtime import WAITS_END_WHEN
from cloud_ops.release.holding import await_continue, position_of, sit_out_pause
from cloud_ops.release.watch import Watcher
from cloud_ops.release.watch_and_shift import Shift
from providers.server_groups import HealthGoal

ReadyFor = Callable[[int], Awaitable[HealthGoal]]


def expect_steps(plan: Shift, watcher: Watcher) -> None:
    """Lets people pause the release from now on, while its new side is still starting."""
    if watcher.position is None:
        position_of(watcher).pause_limit = plan.manual_timeout


async def take_steps(plan: Shift, watcher: Watcher, ready_for: ReadyFor) -> None:
    """`ready_for` makes the new side large enough for a percentage, and says what must be healthy to carry it."""
    expect_steps(plan, watcher)
    position = position_of(watcher)
    position.idle_target_groups = [shift.destination for shift in watcher.shifts]
    for percentage in plan.steps:
        if not (goal := await _move(plan, watcher, ready_for, percentage)):
            continue
        if percentage == 100:
            await watcher.hold_step(goal, max(each.settling_seconds for each in watcher.shifts), plan.steps, percentage)
        else:
            # With no traffic there is nothing to learn before the person is asked.
            seconds = 0 if percentage == 0 and plan.waits_at(0) else plan.pause
            with set_for_block(WAITS_END_WHEN, lambda: position.skips_the_rest):
                await watcher.hold_step(goal, seconds, plan.steps, percentage)
            if position.skips_the_rest:
                await watcher.stand(goal, 0, position.title)
        if plan.waits_at(percentage):
            if percentage == 100:
                # A pause from now on would have no move left to hold back.
                position.pause_limit = None
            await await_continue(watcher, goal, plan.manual_timeout, position.title)


async def _move(plan: Shift, watcher: Watcher, ready_for: ReadyFor, percentage: int) -> HealthGoal | None:
    """Returns None if the step is skipped. Getting ready takes minutes, so a pause is looked for after that."""
    position, holds = position_of(watcher), watcher.context.holds
    while percentage == 100 or not position.skips_the_rest:
        goal = await ready_for(percentage)
        for shift in watcher.shifts:
            await shift.await_ready(watcher.name, goal)
        if holds.held_until(position):
            # Then it gets ready again, since the service may have grown meanwhile.
            await sit_out_pause(watcher, goal)
            continue
        position.title = f"at {percentage}% of the traffic"
        if percentage == 100 and not plan.waits_at(100):
            position.pause_limit = None
        for shift in watcher.shifts if percentage else []:
            position.idle_target_groups = []
            await shift.move(percentage)
        return goal
    return None
