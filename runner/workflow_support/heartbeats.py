"""Keeps a long activity alive in Temporal's eyes, and shows what it is waiting for."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from temporalio import activity

BEATS_PER_TIMEOUT = 4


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
async def heartbeating(state: Callable[[], dict[str, Any]] = dict) -> AsyncIterator[Heartbeat]:
    """Beats for as long as the block lasts. `state` is what a later attempt finds in `heartbeat_details`."""
    heartbeat = Heartbeat(state)

    async def keep_beating() -> None:
        while timeout := activity.info().heartbeat_timeout:
            await asyncio.sleep(timeout.total_seconds() / BEATS_PER_TIMEOUT)
            heartbeat.beat()

    beating = asyncio.create_task(keep_beating())
    try:
        yield heartbeat
    finally:
        beating.cancel()
