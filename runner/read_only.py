"""Lets an activity read the cloud with the code that operations use."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from cloud_ops.core.context import Context
from cloud_ops.core.mode import Mode
from providers.attempts import Attempt, Transient
from providers.executor import Executor
from providers.steps import ReadStep, Step

READ_ATTEMPTS = 6
LISTING_THREADS = ThreadPoolExecutor(16, "listing")


def reading_context(executor: Executor, *, gives_way: bool) -> Context:
    """One that `gives_way` holds up no operation: it has threads of its own, and is last in a throttled line."""
    return Context(ReadOnlyRuntime(executor, gives_way), "", Mode(plan=True), executor.timing, 0)


class ReadOnlyRuntime:
    """As much of a runtime as reading takes. Someone is waiting at a prompt, so it gives up soon."""

    def __init__(self, executor: Executor, gives_way: bool) -> None:
        self._executor = executor
        self._threads = LISTING_THREADS if gives_way else None
        self._began = math.inf if gives_way else -math.inf

    async def perform(self, step: Step) -> Any:
        assert isinstance(step, ReadStep)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Transient),
            stop=stop_after_attempt(READ_ATTEMPTS),
            wait=wait_exponential(self._executor.timing.first_retry_seconds / 4),
            reraise=True,
        )

        async def read() -> Any:
            attempt = Attempt(operation_began=self._began)
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._executor.run, step, attempt)

        return await retrying(read)

    async def sleep(self, seconds: float, why: str) -> None:
        await asyncio.sleep(seconds)

    def now(self) -> datetime:
        return datetime.now(UTC)  # noqa: TID251 (it runs in an activity)

    def patched(self, change: str) -> bool:
        return True

    def raise_if_interrupted(self) -> None: ...

    def went_unanswered(self, step: Step) -> bool:
        return False

    def begin_undo(self) -> None: ...

    def branch(self) -> "ReadOnlyRuntime":
        return self

    def report(self, progress: str) -> None: ...
