"""Runs an operation's steps as activities, from workflow code."""

import asyncio
import copy
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError
from temporalio.exceptions import TimeoutError as ActivityTimeout

from cloud_ops.core.runtime import WAITS_END_WHEN, Interrupted, RetriesExhausted
from providers.durations import format_duration
from providers.outcomes import OperationFailed
from providers.retries import give_up_time, heartbeat_timeout
from providers.settings import Timing
from providers.steps import ReadStep, Step, WaitStep, WriteStep, result_adapter
from runner.steps.packing import TOO_LARGE, packed, packed_size, unpacked
from runner.workflow_support.conditions import wait_until
from runner.workflow_support.failures import business_failure
from runner.workflow_support.naming import clipped, wait_queue
from runner.workflow_support.progress_log import DETAIL_INDENT, ProgressLog

TRIED_LOCALLY: tuple[type[Step], ...] = (ReadStep, WaitStep)
# What a wait answers as a local activity, when one look was not enough.
STILL_WAITING = "still waiting"
# An activity sends it, with its step's summary, when an attempt at a write got no answer.
UNANSWERED_SIGNAL = "write_unanswered"
# Local activities' results go to Temporal together, in one message of at most 4 MiB.
MAX_LOCAL_RESULT_BYTES = 1024 * 1024
# Temporal terminates a run at 50 MiB or 51,200 events, with nothing undone. The rest is for the undo.
MAX_HISTORY_BYTES = 38 * 1024 * 1024
MAX_HISTORY_EVENTS = 40_000


class TemporalRuntime:
    """The runtime of real runs: each step is an activity, each sleep a timer, and Temporal does the retrying."""

    def __init__(self) -> None:
        self.timing = Timing()
        self.current: str | None = None
        # When set, steps give up at this time instead of a whole retry window after their start.
        self.give_up_at: datetime | None = None
        self._interruption: Interrupted | None = None
        self._undoing = False
        self.log = ProgressLog()
        # The summaries of writes under way that have had an attempt with no answer.
        self.unanswered: set[str] = set()
        # Itself, unless it is a branch. That one holds the interruption and the current step.
        self._trunk = self
        # Of packed results, since the last regular activity.
        self._local_result_bytes = 0

    def branch(self) -> "TemporalRuntime":
        return copy.copy(self)

    def interrupt(self, interruption: Interrupted) -> None:
        if self._interruption is None or self._interruption.preempted_by is None:
            self._interruption = interruption

    def now(self) -> datetime:
        return workflow.now()

    def report(self, progress: str) -> None:
        self.log.add(progress)

    def patched(self, change: str) -> bool:
        return workflow.patched(change)

    def went_unanswered(self, step: WriteStep[Any]) -> bool:
        unanswered = step.summary() in self.unanswered
        self.unanswered.discard(step.summary())
        return unanswered

    def begin_undo(self) -> None:
        self._undoing = True
        self.give_up_at = self.give_up_at or self.now() + timedelta(seconds=self.timing.retry_window_seconds)

    def raise_if_interrupted(self) -> None:
        if self._trunk._interruption and self._interrupted():
            raise self._trunk._interruption

    async def sleep(self, seconds: float, why: str) -> None:
        self._trunk.current = f"{why} ({format_duration(round(seconds))})" if seconds >= 1 else why
        await self.until(lambda: False, seconds, why)

    async def until(self, condition: Callable[[], bool], seconds: float, why: str) -> None:
        """Returns when the condition holds or the time is up."""
        await wait_until(lambda: condition() or self._interrupted(), seconds, clipped(why))
        self.raise_if_interrupted()

    async def perform(self, step: Step) -> Any:
        self.raise_if_interrupted()
        self._trunk.current = step.summary()
        workflow.set_current_details(step.summary())
        self._require_room_in_history()
        began = self.now()
        try:
            result = await self._result(step)
        except (ActivityError, ApplicationError) as error:
            if not business_failure(error):
                self._note_unfinished(step, began)
            raise _translated(error, step) from None
        except Interrupted:
            self._note_unfinished(step, began)
            raise
        if isinstance(step, WriteStep):
            self.report(DETAIL_INDENT + step.summary())
        return result_adapter(type(step)).validate_python(unpacked(result))

    async def _result(self, step: Step) -> Any:
        name, argument, summary = step.activity_name, step.to_wire(), clipped(step.summary())
        attempt_timeout = timedelta(seconds=self.timing.write_timeout_seconds)
        if isinstance(step, TRIED_LOCALLY) and self._trunk._local_result_bytes < MAX_LOCAL_RESULT_BYTES:
            # One cheap try. A regular activity then does the retrying or the waiting, where it can be seen.
            try:
                answer = await workflow.execute_local_activity(
                    name,
                    argument,
                    start_to_close_timeout=min(attempt_timeout, self._window(step)),
                    retry_policy=RetryPolicy(maximum_attempts=1),
                    summary=summary,
                )
            except FailureError as error:
                if business_failure(error):
                    raise
            else:
                self._trunk._local_result_bytes += packed_size(answer)
                if isinstance(step, ReadStep) or answer != STILL_WAITING:
                    return answer
        waits = isinstance(step, WaitStep)
        self._trunk._local_result_bytes = 0
        handle = workflow.start_activity(
            name,
            packed(argument, step.summary()),
            task_queue=wait_queue(workflow.info().task_queue) if waits else None,
            schedule_to_close_timeout=self._window(step),
            start_to_close_timeout=None if waits else attempt_timeout,
            heartbeat_timeout=heartbeat_timeout(self.timing, step, undoing=self._undoing),
            retry_policy=RetryPolicy(
                initial_interval=timedelta(seconds=self.timing.first_retry_seconds),
                maximum_interval=timedelta(seconds=max(self.timing.max_retry_seconds, self.timing.first_retry_seconds)),
            ),
            cancellation_type=(
                workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED
                if isinstance(step, WriteStep)
                else workflow.ActivityCancellationType.TRY_CANCEL
            ),
            summary=summary,
        )
        needless = WAITS_END_WHEN.get()
        await wait_until(lambda: handle.done() or self._interrupted() or (waits and needless()))
        if handle.done():
            return handle.result()
        handle.cancel()
        try:
            # A write that got through first counts as done; the next step meets the interruption.
            return await handle
        except (FailureError, asyncio.CancelledError):
            self.raise_if_interrupted()
            if waits:
                return None
            raise

    def _require_room_in_history(self) -> None:
        info = workflow.info()
        full = (
            info.get_current_history_size() > MAX_HISTORY_BYTES
            or info.get_current_history_length() > MAX_HISTORY_EVENTS
        )
        if full and not self._undoing and workflow.patched("stop-before-history-is-full"):
            message = "This run has taken more steps than Temporal can record. Use larger batches, or red/black."
            failure = OperationFailed(TOO_LARGE, message)
            failure.untouched = True
            raise failure

    def _note_unfinished(self, step: Step, began: datetime) -> None:
        """A lost worker's write is reported by the next attempt. With none to come, it must be assumed."""
        a_worker_may_be_lost = (self.now() - began).total_seconds() >= self.timing.heartbeat_seconds
        if isinstance(step, WriteStep) and a_worker_may_be_lost:
            self.unanswered.add(step.summary())

    def _window(self, step: Step) -> timedelta:
        if self.give_up_at:
            if self.give_up_at <= self.now():
                raise RetriesExhausted(f"{step.summary()}: the retry window had closed.")
            limited = give_up_time(self.timing, step, self.now()) if step.retry_limit_seconds else self.give_up_at
            return min(self.give_up_at, limited) - self.now()
        return give_up_time(self.timing, step, self.now()) - self.now()

    def _interrupted(self) -> bool:
        interruption = self._trunk._interruption
        return interruption is not None and (not self._undoing or interruption.preempted_by is not None)


def _translated(error: FailureError, step: Step) -> Exception:
    if failure := business_failure(error):
        return failure
    last = error.cause.cause or error.cause if isinstance(error.cause, ActivityTimeout) else error.cause or error
    message = last.message if isinstance(last, FailureError) else str(last)
    return RetriesExhausted(f"{step.summary()}: still failing when the retry window closed. Last error: {message}")
