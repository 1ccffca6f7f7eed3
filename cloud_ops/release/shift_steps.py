"""Takes the traffic through the steps of a shift, for every strategy that moves weights."""

from collections.abc import Awaitable, Callable

from cloud_ops.release.watch import Watcher
from cloud_ops.release.watch_and_shift import Shift
from providers.server_groups import HealthGoal


async def take_steps(plan: Shift, watcher: Watcher, ready_for: Callable[[int], Awaitable[HealthGoal]]) -> None:
    """`ready_for` makes the new side large enough for a percentage, and says what must be healthy to carry it."""
    for percentage in plan.steps:
        goal = await ready_for(percentage)
        for shift in watcher.shifts:
            await shift.await_ready(watcher.name, goal)
            await shift.move(percentage)
        seconds = plan.pause if percentage < 100 else max(shift.settling_seconds for shift in watcher.shifts)
        await watcher.hold_step(goal, seconds, plan.steps, percentage)
