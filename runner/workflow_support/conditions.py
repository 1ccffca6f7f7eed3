"""Lets work outlive its workflow's cancellation, so that it can undo itself."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from temporalio import workflow

T = TypeVar("T")


async def wait_until(condition: Callable[[], bool], seconds: float | None = None, why: str | None = None) -> None:
    """Returns when the condition holds or the time is up."""
    deadline = None if seconds is None else workflow.time() + seconds
    while seconds is None or seconds > 0:
        try:
            return await workflow.wait_condition(condition, timeout=seconds, timeout_summary=why)
        except TimeoutError:
            return None
        except asyncio.CancelledError:
            # The SDK may raise a workflow's cancellation in every waiting task, which would skip the undo.
            task = asyncio.current_task()
            if task is None or task.cancelling() or workflow.cancellation_reason() is None:
                raise
            seconds = None if deadline is None else deadline - workflow.time()
    return None


async def until_done(work: asyncio.Task[T], on_cancel: Callable[[], None]) -> T:
    """A workflow's cancellation asks the work to stop and undo itself, instead of tearing it down."""
    while not work.done():
        try:
            await asyncio.shield(work)
        except asyncio.CancelledError:
            on_cancel()
    return work.result()
