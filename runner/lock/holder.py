"""The runner's side of the lock."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from cloud_ops.runtime import Interrupted, RetriesExhausted
from runner.lock.messages import JOIN_ACTIVITY, LEAVE_ACTIVITY, Cluster, Departure, News, Ticket, lock_id
from runner.metrics import time_lock_wait
from runner.temporal_runtime import TemporalRuntime

# Joining again is harmless, and mends a lock whose workflow someone has terminated.
REJOIN_SECONDS = 600
CALL_TIMEOUT = timedelta(seconds=20)
QUICK_JOIN_TIMEOUT = timedelta(seconds=3)
JOIN_SUMMARY = "Take the cluster lock"


class LockHolder:
    def __init__(self, runtime: TemporalRuntime) -> None:
        self.waiting_for: str | None = None
        self._runtime = runtime
        self._joined: list[str] = []
        self._granted: set[str] = set()
        self._names: dict[str, str] = {}

    def hear(self, news: News) -> None:
        if news.preempted_by:
            self._runtime.interrupt(Interrupted(news.preempted_by))
        if news.granted:
            self._granted.add(news.lock)
            self.waiting_for = None
        elif news.lock not in self._granted and news.holder not in (None, self.waiting_for):
            self.waiting_for = news.holder
            self._runtime.report(f"Waiting for {self._names.get(news.lock, news.lock)}, which {news.holder} holds")

    async def acquire(
        self, clusters: list[Cluster], preempt: bool, before_waiting: Callable[[], Awaitable[None]] | None
    ) -> None:
        """In sorted order, so that two runners cannot each hold what the other wants."""
        self._names = {lock_id(*cluster): cluster.name for cluster in clusters}
        asked = workflow.now()
        for lock in sorted(self._names):
            self._joined.append(lock)
            await self._join(lock, preempt)
            if self.waiting_for and before_waiting:
                await before_waiting()
            await self._await_grant(lock, preempt)
        if clusters:
            time_lock_wait(workflow.now() - asked)

    async def release(self, quiet_seconds: float) -> None:
        for lock in self._joined:
            # If this fails, the lock frees itself when it sees that this run has ended.
            with suppress(FailureError):
                await workflow.execute_local_activity(
                    LEAVE_ACTIVITY,
                    Departure(lock=lock, run_id=workflow.info().run_id, quiet_seconds=quiet_seconds),
                    start_to_close_timeout=CALL_TIMEOUT,
                    retry_policy=RetryPolicy(maximum_attempts=3),
                    summary="Release the cluster lock",
                )

    async def _await_grant(self, lock: str, preempt: bool) -> None:
        while lock not in self._granted:
            self._runtime.current = "Wait for the cluster lock"
            await self._runtime.until(lambda: lock in self._granted, REJOIN_SECONDS, self._runtime.current)
            if lock not in self._granted:
                await self._join(lock, preempt)

    async def _join(self, lock: str, preempt: bool) -> None:
        info, timing = workflow.info(), self._runtime.timing
        fence = timing.write_timeout_seconds
        ticket = Ticket(
            lock=lock, operation_id=info.workflow_id, run_id=info.run_id, preempt=preempt, fence_seconds=fence
        )
        try:
            news: News = await workflow.execute_local_activity(
                JOIN_ACTIVITY,
                ticket,
                result_type=News,
                start_to_close_timeout=QUICK_JOIN_TIMEOUT,
                retry_policy=RetryPolicy(maximum_attempts=1),
                summary=JOIN_SUMMARY,
            )
        except FailureError:
            news = await self._join_patiently(ticket)
        self.hear(news)

    async def _join_patiently(self, ticket: Ticket) -> News:
        """A local activity holds a workflow task slot, and in a rush the lock's own workflow would find none free."""
        window = timedelta(seconds=self._runtime.timing.retry_window_seconds)
        try:
            news: News = await workflow.execute_activity(
                JOIN_ACTIVITY,
                ticket,
                result_type=News,
                start_to_close_timeout=CALL_TIMEOUT,
                schedule_to_close_timeout=max(CALL_TIMEOUT, window),
                retry_policy=RetryPolicy(maximum_interval=CALL_TIMEOUT),
                summary=JOIN_SUMMARY,
            )
        except FailureError as error:
            raise RetriesExhausted(f"Could not take the lock within the retry window: {error.cause or error}") from None
        return news
