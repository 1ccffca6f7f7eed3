"""Ctrl-C and SIGTERM, as things to await."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stop_signals(*more: signal.Signals) -> Iterator[asyncio.Queue[int]]:
    received: asyncio.Queue[int] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    for number in (*STOP_SIGNALS, *more):
        loop.add_signal_handler(number, received.put_nowait, number)
    try:
        yield received
    finally:
        for number in (*STOP_SIGNALS, *more):
            loop.remove_signal_handler(number)


async def signal_before(work: asyncio.Future[Any], signals: asyncio.Queue[int]) -> int | None:
    """The next signal, or None if the work ends first."""
    listener = asyncio.ensure_future(signals.get())
    await asyncio.wait([work, listener], return_when=asyncio.FIRST_COMPLETED)
    listener.cancel()
    return None if work.done() else listener.result()
