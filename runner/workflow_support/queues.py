"""Waits in a queue that is itself a workflow, and so may be terminated."""

from collections.abc import Awaitable, Callable

FIRST_REJOIN_SECONDS = 600
# Each rejoin adds to the history, and a wait can last for weeks.
MAX_REJOIN_SECONDS = 3600


async def await_turn(
    answered: Callable[[], bool], wait: Callable[[float], Awaitable[None]], rejoin: Callable[[], Awaitable[None]]
) -> None:
    """Joins again now and then, which changes nothing in a living queue and brings a terminated one back.

    `wait` returns after that many seconds, or sooner if the answer has come.
    """
    seconds: float = FIRST_REJOIN_SECONDS
    while not answered():
        await wait(seconds)
        if not answered():
            await rejoin()
        seconds = min(2 * seconds, MAX_REJOIN_SECONDS)
