"""The runner's side of the lock."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any, Literal

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from cloud_ops.core.runtime import Interrupted, RetriesExhausted
from providers.outcomes import Change, Notice
from runner.lock.messages import (
    JOIN_ACTIVITY,
    LEAVE_ACTIVITY,
    ClusterKey,
    LockRelease,
    LockRequest,
    LockStatus,
    lock_id,
)
from runner.metrics import time_lock_wait
from runner.steps.runtime import TemporalRuntime
from runner.workflow_support.queues import await_turn
from runner.workflow_support.stale_tasks import was_stale

CALL_TIMEOUT = timedelta(seconds=20)
QUICK_JOIN_TIMEOUT = timedelta(seconds=3)
JOIN_SUMMARY = "Take the cluster lock"


class LockHolder:
    """Takes a run's cluster locks, and gives them back."""

    def __init__(self, runtime: TemporalRuntime) -> None:
        self.waiting_for: str | None = None
        # By server group, the preemptor that changed it while this run was waiting.
        self.changed_by_preemptors: dict[str, str] = {}
        # The run ids of the deploys that this rollback stopped.
        self.stopped_deploys: list[str] = []
        self.role: Literal["deploy", "restart", "rollback"] | None = None
        self._overtook: set[str] = set()
        self._runtime = runtime
        self._joined: list[str] = []
        self._granted: set[str] = set()
        self._names: dict[str, str] = {}
        self._scopes: dict[str, str] = {}
        self._last_holders: dict[str, LockRequest | None] = {}

    def on_status(self, status: LockStatus) -> None:
        self._last_holders[status.lock] = status.holder_request
        if status.preempted_by:
            self._runtime.interrupt(Interrupted(status.preempted_by))
        elif status.cancelled_by:
            self._runtime.interrupt(Interrupted(by_rollback=status.cancelled_by))
        if status.granted:
            self.stopped_deploys += [run for run in status.stopped if run not in self.stopped_deploys]
            self._granted.add(status.lock)
            self.waiting_for = None
            self._overtook.update(status.overtook)
            for each in status.overtaken:
                self.changed_by_preemptors |= dict.fromkeys(each.changed_groups, each.preemptor)
        elif status.lock not in self._granted and status.holder not in (None, self.waiting_for):
            self.waiting_for = status.holder
            self._runtime.report(
                f"Waiting for {self._names.get(status.lock, status.lock)}, which {status.holder} holds"
            )

    async def acquire(
        self, clusters: list[ClusterKey], preempt: bool, before_waiting: Callable[[], Awaitable[None]] | None
    ) -> None:
        """Takes the locks in sorted order, so that two runners cannot each hold what the other wants."""
        of_names = {lock_id(*cluster._replace(scope="")): cluster for cluster in clusters}
        own = {lock_id(*cluster): cluster for cluster in clusters if cluster.scope}
        self._names = {lock: cluster.name for lock, cluster in (of_names | own).items()}
        self._scopes = {lock: cluster.scope for lock, cluster in of_names.items()}
        asked = workflow.now()
        for lock in [*sorted(of_names), *sorted(own)]:
            self._joined.append(lock)
            await self._join(lock, preempt)
            if self.waiting_for and before_waiting:
                await before_waiting()
            await self._await_grant(lock, preempt)
        if clusters:
            time_lock_wait(workflow.now() - asked)

    def warnings(self) -> list[Notice]:
        """Names what was queued before this run went ahead of it, since it comes next and may undo the change."""
        if not self._overtook:
            return []
        message = (
            f"Queued before this operation, and next to run: {', '.join(sorted(self._overtook))}. "
            "A resize that would undo this one's change stops by itself. Cancel any other that is now unwanted."
        )
        return [Notice(code="STILL_QUEUED", message=message)]

    async def release(self, quiet_seconds: float, changes: list[Change]) -> None:
        groups = sorted({each.name for each in changes if each.type == "serverGroup"}) if self._overtook else []
        run_id = workflow.info().run_id
        for lock in self._joined:
            # If this fails, the lock frees itself when it sees that this run has ended.
            with suppress(FailureError):
                await _leave(LockRelease(lock=lock, run_id=run_id, quiet_seconds=quiet_seconds, changed_groups=groups))

    async def _await_grant(self, lock: str, preempt: bool) -> None:
        def granted() -> bool:
            return lock in self._granted

        async def wait(seconds: float) -> None:
            self._runtime.current = "Wait for the cluster lock"
            await self._runtime.until(granted, seconds, self._runtime.current)

        await await_turn(granted, wait, partial(self._join, lock, preempt))

    async def _join(self, lock: str, preempt: bool) -> None:
        info, timing = workflow.info(), self._runtime.timing
        fence = timing.write_timeout_seconds
        request = LockRequest(
            lock=lock,
            operation_id=info.workflow_id,
            run_id=info.run_id,
            preempt=preempt,
            role=self.role,
            scope=self._scopes.get(lock, ""),
            fence_seconds=fence,
            last_holder=self._last_holders.get(lock),
        )
        try:
            status: LockStatus = await workflow.execute_local_activity(
                JOIN_ACTIVITY,
                request.model_copy(update={"history_length": info.get_current_history_length()}),
                result_type=LockStatus,
                start_to_close_timeout=QUICK_JOIN_TIMEOUT,
                retry_policy=RetryPolicy(maximum_attempts=1),
                summary=JOIN_SUMMARY,
            )
        except FailureError:
            status = await self._join_patiently(request)
        self.on_status(status)

    async def _join_patiently(self, request: LockRequest) -> LockStatus:
        """A local activity holds a workflow task slot, and in a rush the lock's own workflow would find none free."""
        window = timedelta(seconds=self._runtime.timing.retry_window_seconds)
        try:
            status: LockStatus = await workflow.execute_activity(
                JOIN_ACTIVITY,
                request,
                result_type=LockStatus,
                start_to_close_timeout=CALL_TIMEOUT,
                schedule_to_close_timeout=max(CALL_TIMEOUT, window),
                retry_policy=RetryPolicy(maximum_interval=CALL_TIMEOUT),
                summary=JOIN_SUMMARY,
            )
        except FailureError as error:
            raise RetriesExhausted(f"Could not take the lock within the retry window: {error.cause or error}") from None
        return status


async def _leave(release: LockRelease) -> None:
    options: dict[str, Any] = {
        "start_to_close_timeout": CALL_TIMEOUT,
        "retry_policy": RetryPolicy(maximum_attempts=3),
        "summary": "Release the cluster lock",
    }
    fenced = release.model_copy(update={"history_length": workflow.info().get_current_history_length()})
    try:
        await workflow.execute_local_activity(LEAVE_ACTIVITY, fenced, **options)
    except FailureError as error:
        if not was_stale(error):
            raise
        await workflow.execute_activity(LEAVE_ACTIVITY, release, **options)
