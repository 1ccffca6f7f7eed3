"""Registers every step as an activity of the same name."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor as ThreadPool
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError

from providers.attempts import Attempt, HeartbeatState, Transient
from providers.aws.steps import SharedRead, Wait
from providers.executor import Executor
from providers.outcomes import OperationFailed
from providers.steps import ReadStep, Step, WaitStep, WriteStep, result_adapter
from runner.steps.poll_batcher import PollBatcher
from runner.steps.runtime import STILL_WAITING

T = TypeVar("T")
log = logging.getLogger(__name__)

# A wait rides out this many failed polls in a row before it hands the retrying back to Temporal.
FAILED_POLLS_TOLERATED = 3
# Most waits only confirm a write, and must not queue behind the long ones.
POLLS_OUT_OF_TURN = 2


@lru_cache(maxsize=10_000)
def _first_seen(run_id: str | None) -> float:
    return time.monotonic()


class StepActivities:
    def __init__(self, executor: Executor, threads: ThreadPool) -> None:
        self._executor = executor
        self._timing = executor.timing
        self._threads = threads
        self._batcher = PollBatcher(self._read_for_many, gap_seconds=self._timing.poll_seconds / 6)

    def definition(self, step_type: type[Step]) -> Callable[..., Any]:
        @activity.defn(name=step_type.activity_name)
        async def perform(argument: dict[str, Any]) -> Any:
            return await self._perform(step_type.model_validate(argument))

        return perform

    async def _perform(self, step: Step) -> Any:
        info = activity.info()
        memory = (
            HeartbeatState.model_validate(info.heartbeat_details[0]) if info.heartbeat_details else HeartbeatState()
        )
        attempt = Attempt(operation_id=info.workflow_id or "", number=info.attempt, memory=memory)
        attempt.operation_began = _first_seen(info.workflow_run_id)
        heartbeats = asyncio.create_task(self._keep_beating(attempt))
        try:
            if isinstance(step, WaitStep) and info.is_local:
                over = await self._in_thread(attempt, partial(self._executor.poll, step, attempt))
                return None if over else STILL_WAITING
            if isinstance(step, WaitStep):
                return await self._wait(step, attempt)
            assert isinstance(step, ReadStep | WriteStep)
            result = await self._in_thread(attempt, lambda: self._executor.run(step, attempt))
            if isinstance(step, WriteStep):
                log.info("%s", step.summary())
            return result_adapter(type(step)).dump_python(result, mode="json")
        except OperationFailed as failure:
            details = {"notices": [notice.model_dump() for notice in failure.notices], "untouched": failure.untouched}
            raise ApplicationError(str(failure), details, type=OperationFailed.__name__, non_retryable=True) from None
        except Transient as error:
            self._beat(attempt)
            delay = self._delay_after_doubt(attempt) if error.in_doubt else None
            raise ApplicationError(str(error), type=Transient.__name__, next_retry_delay=delay) from None
        except asyncio.CancelledError:
            reasons = activity.cancellation_details()
            if attempt.in_doubt and reasons and reasons.worker_shutdown:
                delay = self._delay_after_doubt(attempt)
                raise ApplicationError("The worker stopped.", type=Transient.__name__, next_retry_delay=delay) from None
            raise
        finally:
            heartbeats.cancel()

    async def _wait(self, step: WaitStep, attempt: Attempt) -> None:
        """Holds a thread only while it polls."""
        failures = 0
        for number, pause in enumerate(self._executor.pauses()):
            # The runner has just had a look of its own.
            await asyncio.sleep(pause)
            asked, detail = datetime.now(UTC), attempt.memory.detail
            try:
                if number >= POLLS_OUT_OF_TURN and isinstance(step, Wait):
                    attempt.already_read = await self._batcher.turn(step.at, *step.shared_read())
                if await self._in_thread(attempt, partial(self._executor.poll, step, attempt, asked)):
                    return
                failures = 0
                if attempt.memory.detail != detail:
                    self._beat(attempt)
            except Transient:
                failures += 1
                if failures > FAILED_POLLS_TOLERATED:
                    raise
            finally:
                attempt.already_read = {}

    async def _read_for_many(self, step: SharedRead) -> dict[str, Any]:
        attempt = Attempt()
        answers: dict[str, Any] = await self._in_thread(attempt, partial(self._executor.run, step, attempt))
        return answers

    async def _in_thread(self, attempt: Attempt, work: Callable[[], T]) -> T:
        timing = self._timing
        attempt.last_call_by = time.monotonic() + timing.write_timeout_seconds - 2 * timing.call_timeout_seconds
        running = asyncio.get_running_loop().run_in_executor(self._threads, contextvars.copy_context().run, work)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            # Cancellation is reported only once the call in flight has ended, so that an undo cannot overtake it.
            attempt.abandon()
            await asyncio.gather(running, return_exceptions=True)
            raise

    def _delay_after_doubt(self, attempt: Attempt) -> timedelta:
        """Long enough for the lost call to land first, so that it cannot overwrite a later step."""
        timing = self._timing
        backoff = min(timing.first_retry_seconds * 2 ** min(attempt.number - 1, 20), timing.max_retry_seconds)
        return timedelta(seconds=max(backoff, timing.late_write_seconds))

    async def _keep_beating(self, attempt: Attempt) -> None:
        timeout = activity.info().heartbeat_timeout
        while timeout:
            await asyncio.sleep(timeout.total_seconds() / 4)
            self._beat(attempt)

    def _beat(self, attempt: Attempt) -> None:
        if not activity.info().is_local:
            activity.heartbeat(attempt.memory.model_dump(mode="json"))
