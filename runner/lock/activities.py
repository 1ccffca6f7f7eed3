"""The calls to Temporal that workflow code cannot make itself."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from temporalio import activity
from temporalio.client import WithStartWorkflowOperation, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from runner.lock.messages import (
    JOIN_ACTIVITY,
    LEAVE_ACTIVITY,
    WATCH_ACTIVITY,
    LockRelease,
    LockRequest,
    LockState,
    LockStatus,
)
from runner.lock.workflow import ClusterLock
from runner.workflow_support.heartbeats import heartbeating
from runner.workflow_support.stale_tasks import refuse_if_stale

WATCH_POLL_SECONDS = 2


@contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise


@activity.defn(name=JOIN_ACTIVITY)
async def join_lock_queue(request: LockRequest) -> LockStatus:
    await refuse_if_stale(request.history_length)
    start = WithStartWorkflowOperation(
        ClusterLock.run,
        # Used only if the lock's workflow is not running.
        LockState(holder=request.last_holder),
        id=request.lock,
        task_queue=activity.info().task_queue,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )
    joining = request.model_copy(update={"last_holder": None, "history_length": None})
    try:
        return await activity.client().execute_update_with_start_workflow(
            ClusterLock.join, joining, start_workflow_operation=start
        )
    except WorkflowUpdateRPCTimeoutOrCancelledError:
        # The SDK raises this for a cancellation too, as when a quick join times out, and would log it as a failure.
        if activity.is_cancelled():
            raise asyncio.CancelledError from None
        raise


@activity.defn(name=LEAVE_ACTIVITY)
async def leave_lock_queue(release: LockRelease) -> None:
    await refuse_if_stale(release.history_length)
    with unless_gone():
        await activity.client().get_workflow_handle(release.lock).signal(ClusterLock.leave, release)


@activity.defn(name=WATCH_ACTIVITY)
async def await_lock_holder_end(holder: LockRequest) -> float:
    """Returns for how long its last write may still be in flight."""
    handle = activity.client().get_workflow_handle(holder.operation_id, run_id=holder.run_id)
    with unless_gone():
        async with heartbeating():
            while (closed := (await handle.describe()).close_time) is None:
                await asyncio.sleep(WATCH_POLL_SECONDS)
        return max(0.0, holder.fence_seconds - (datetime.now(UTC) - closed).total_seconds())
    return 0.0


LOCK_ACTIVITIES = (join_lock_queue, leave_lock_queue)
