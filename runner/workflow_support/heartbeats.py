"""Keeps a long activity alive in Temporal's eyes, and shows what it is waiting for."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import activity


def seconds_between_beats(timeout: timedelta, usual_timeout: timedelta | None) -> float:
    """Four beats fit the usual timeout. A longer one keeps the same time in hand, and so costs few beats."""
    return (timeout - min(timeout, usual_timeout or timeout) * 0.75).total_seconds()


class Heartbeat:
    """Sends an activity's heartbeats. `cloudops status` shows the `detail` of the last one."""

    def __init__(self, state: Callable[[], dict[str, Any]]) -> None:
        self._state = state
        self._detail: dict[str, str] = {}

    def beat(self) -> None:
        if not activity.info().is_local:
            activity.heartbeat(self._state() | self._detail)

    def show(self, detail: str) -> None:
        """Sends the detail at once, if it is new."""
        if self._detail != {"detail": detail}:
            self._detail = {"detail": detail}
            self.beat()


@asynccontextmanager
async def heartbeating(
    state: Callable[[], dict[str, Any]] = dict, usual_timeout: timedelta | None = None
) -> AsyncIterator[Heartbeat]:
    """Beats for as long as the block lasts. `state` is what a later attempt finds in `heartbeat_details`."""
    heartbeat = Heartbeat(state)

    async def keep_beating() -> None:
        while timeout := activity.info().heartbeat_timeout:
            await asyncio.sleep(seconds_between_beats(timeout, usual_timeout))
            heartbeat.beat()

    beating = asyncio.create_task(keep_beating())
    try:
        yield heartbeat
    finally:
        beating.cancel()
