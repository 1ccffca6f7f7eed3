"""Registers every step as an activity of the same name."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor as ThreadPool
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from providers.attempts import Attempt, HeartbeatState, Transient
from providers.aws.steps import SharedRead, Wait
from providers.executor import Executor
from providers.outcomes import OperationFailed
from providers.poll_hint import PollHint
from providers.retries import poll_pauses, retry_delay
from providers.steps import ReadStep, Step, WaitStep, WriteStep, result_adapter
from runner.steps.packing import packed, unpacked
from runner.steps.poll_batcher import PollBatcher
from runner.steps.runtime import STILL_WAITING, UNANSWERED_SIGNAL
from runner.workflow_support.failures import as_activity_failure
from runner.workflow_support.heartbeats import Heartbeat, heartbeating
from runner.workflow_support.leases import leased

T = TypeVar("T")
log = logging.getLogger(__name__)

# A wait rides out this many failed polls in a row before it hands the retrying back to Temporal.
FAILED_POLLS_TOLERATED = 3
# Most waits only confirm a write, and must not queue behind the long ones.
UNBATCHED_POLLS = 2


@lru_cache(maxsize=10_000)
def _first_seen(run_id: str | None) -> float:
    return time.monotonic()


class StepActivities:
    """Turns one attempt of the executor into an activity's result, or into a failure that Temporal understands."""

    def __init__(self, executor: Executor, threads: ThreadPool) -> None:
        self._executor = executor
        self._timing = executor.timing
        self._threads = threads
        self._batcher = PollBatcher(self._read_for_many, gap_seconds=self._timing.poll_seconds / 6)

    def definition(self, step_type: type[Step]) -> Callable[..., Any]:
        @activity.defn(name=step_type.activity_name)
        async def perform(argument: dict[str, Any]) -> Any:
            return await self._perform(step_type.model_validate(unpacked(argument)))

        return perform

    async def _perform(self, step: Step) -> Any:
        info = activity.info()
        memory = HeartbeatState.model_validate(info.heartbeat_details[0] if info.heartbeat_details else {})
        attempt = Attempt(operation_id=info.workflow_id or "", number=info.attempt, memory=memory)
        attempt.run_id = info.workflow_run_id or ""
        attempt.operation_began = _first_seen(info.workflow_run_id)
        usual_timeout = timedelta(seconds=self._timing.heartbeat_seconds)
        async with heartbeating(partial(memory.model_dump, mode="json"), usual_timeout) as heartbeat:
            try:
                return await self._attempt(step, attempt, heartbeat)
            except OperationFailed as failure:
                raise as_activity_failure(failure) from None
            except Transient as error:
                heartbeat.beat()
                raise self._retry(str(error), attempt, in_doubt=error.in_doubt) from None
            except asyncio.CancelledError:
                reasons = activity.cancellation_details()
                if attempt.in_doubt and reasons and reasons.worker_shutdown:
                    raise self._retry("The worker stopped.", attempt, in_doubt=True) from None
                raise

    async def _attempt(self, step: Step, attempt: Attempt, heartbeat: Heartbeat) -> Any:
        if isinstance(step, WaitStep) and activity.info().is_local:
            over = await self._in_thread(attempt, partial(self._executor.poll, step, attempt))
            return None if over else STILL_WAITING
        if isinstance(step, WaitStep):
            return await self._wait(step, attempt, heartbeat)
        if isinstance(step, WriteStep):
            return await self._write(step, attempt, heartbeat)
        assert isinstance(step, ReadStep)
        return await self._in_thread(attempt, partial(self._run, step, attempt))

    def _run(self, step: ReadStep[Any] | WriteStep[Any], attempt: Attempt) -> Any:
        """Returns the result as it goes over the wire. Encoding a large one would hold up the event loop."""
        result = result_adapter(type(step)).dump_python(self._executor.run(step, attempt), mode="json")
        if isinstance(step, WriteStep):
            return result
        return packed(result, step.summary())

    async def _write(self, step: WriteStep[Any], attempt: Attempt, heartbeat: Heartbeat) -> Any:
        """Makes the write under a lease, and sees to it that the workflow hears of a call that got no answer."""
        memory = attempt.memory
        await self._report_unanswered(step, memory)
        # The lease's first heartbeat records this before any call, so it is known even if this worker is lost.
        memory.may_land = True
        try:
            async with leased(partial(memory.model_dump, mode="json")) as attempt.lease:
                result = await self._in_thread(attempt, partial(self._run, step, attempt))
        except BaseException:
            memory.may_land = attempt.in_doubt
            # If this fails, the heartbeat leaves it to the next attempt.
            with suppress(Transient):
                await self._report_unanswered(step, memory)
            heartbeat.beat()
            raise
        log.info("%s", step.summary())
        return result

    async def _report_unanswered(self, step: WriteStep[Any], memory: HeartbeatState) -> None:
        if not memory.may_land or memory.reported:
            return
        info = activity.info()
        run = activity.client().get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
        try:
            timeout = timedelta(seconds=self._timing.heartbeat_seconds)
            await run.signal(UNANSWERED_SIGNAL, step.summary(), rpc_timeout=timeout)
        except RPCError as error:
            raise Transient(f"Could not record that an earlier attempt got no answer: {error}") from None
        memory.reported = True

    async def _wait(self, step: WaitStep, attempt: Attempt, heartbeat: Heartbeat) -> None:
        """Polls until the wait is over. It holds a thread only while it looks."""
        failures, attempt.paused = 0, True
        for number, pause in enumerate(poll_pauses(self._timing)):
            # The runner has just had a look of its own.
            await asyncio.sleep(max(pause, attempt.polling.rest_seconds))
            asked = datetime.now(UTC)
            try:
                if number >= UNBATCHED_POLLS and isinstance(step, Wait):
                    attempt.already_read = await self._turn(step, attempt.polling.glancing(asked))
                if await self._in_thread(attempt, partial(self._executor.poll, step, attempt, asked)):
                    return
                failures = 0
                heartbeat.show(attempt.memory.detail)
            except Transient:
                failures += 1
                if failures > FAILED_POLLS_TOLERATED:
                    raise
            finally:
                attempt.already_read = {}

    async def _turn(self, step: Wait, glancing: PollHint | None) -> dict[str, Any]:
        read_type, name = step.shared_read()
        if glancing is None:
            return await self._batcher.turn(step.at, read_type, name)
        if glancing.uses_shared_read and read_type:
            return await self._batcher.turn(step.at, read_type, name, makes_calls=False)
        return await self._batcher.turn(step.at, None, name)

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

    def _retry(self, message: str, attempt: Attempt, *, in_doubt: bool) -> ApplicationError:
        delay = retry_delay(self._timing, attempt.number, in_doubt=in_doubt)
        return ApplicationError(message, type=Transient.__name__, next_retry_delay=delay)
