"""Waits for a condition in a task that must outlive its workflow's cancellation."""

import asyncio
from collections.abc import Callable

from temporalio import workflow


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
