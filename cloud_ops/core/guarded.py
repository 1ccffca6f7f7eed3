"""Runs work with a guard beside it, whose failure is the work's too."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar

from cloud_ops.core.context_variables import set_for_block
from cloud_ops.core.runtime import WAITS_END_WHEN
from cloud_ops.core.saga import Action

# Called after each wait. It raises the failure for which the wait was given up, if there is one.
AFTER_WAIT: ContextVar[Callable[[], None]] = ContextVar("after_wait", default=lambda: None)


async def guarded(work: Action, guard: Action) -> None:
    """Repeats `guard`, which must wait and not write, until `work` has ended.

    If it fails, the wait that the work is in, or else its next, fails with the same error. No write is cut short.
    """
    begun = ended = False

    async def keep_guard() -> None:
        nonlocal begun
        begun = True
        while not ended:
            await guard()

    with set_for_block(WAITS_END_WHEN, lambda: ended):
        guarding = asyncio.create_task(keep_guard())
    try:
        with (
            set_for_block(WAITS_END_WHEN, guarding.done),
            set_for_block(AFTER_WAIT, lambda: guarding.result() if guarding.done() else None),
        ):
            await work()
    except Exception:
        ended = True
        # The work's error is the one to report, and its undo must not begin while the guard still runs.
        if begun:
            await asyncio.gather(guarding, return_exceptions=True)
        raise
    ended = True
    # Work that never had to wait has given the guard no turn.
    if begun:
        await guarding
