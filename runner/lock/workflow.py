"""The lock itself: a queue that lives as long as anyone is in it."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from runner.lock.messages import (
    LOCK_WORKFLOW,
    STATUS_SIGNAL,
    WATCH_ACTIVITY,
    LockRelease,
    LockRequest,
    LockState,
    LockStatus,
    Overtaking,
)
from runner.workflow_support.naming import wait_queue

# Watching polls Temporal, which a thousand long waits cannot afford. So a holder that nobody waits for is watched only
# once it has outlasted the default retry window, and only so that the lock of a terminated one ends some day.
UNWATCHED_SECONDS = 3 * 3600


@workflow.defn(name=LOCK_WORKFLOW)
class ClusterLock:
    """A first-come queue for one cluster, whose head holds the lock. A preemptor goes to the front.

    So does a rollback. It cancels a deploy that holds the lock, and ends those that were waiting as preempted.
    """

    @workflow.init
    def __init__(self, state: LockState) -> None:
        self._state = state
        self._told = {request.run_id: self._status_for(request) for request in self._everyone()}
        self._changed = False
        self._watch: asyncio.Task[None] | None = None
        self._watched: LockRequest | None = None

    @workflow.run
    async def run(self, state: LockState) -> None:
        while True:
            self._changed = False
            self._advance()
            self._watch_holder()
            await self._send_statuses()
            # Time has passed while the statuses went out.
            if self._changed or self._can_grant():
                continue
            quiet = state.quiet_until - workflow.time()
            if not (state.holder or state.queue or quiet > 0):
                return
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(state)
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: self._changed, timeout=quiet if quiet > 0 else None)

    @workflow.update
    def join(self, request: LockRequest) -> LockStatus:
        state = self._state
        if request not in self._everyone():
            if request.scope and any(each.scope not in ("", request.scope) for each in self._everyone()):
                # Two services have this name, so each goes by its own lock alone.
                return LockStatus(lock=request.lock, granted=True)
            # Patched, since a worker of an earlier release that ran this lock would have taken no notice of the role.
            rolls_back = request.role == "rollback" and workflow.patched("rollback-stops-deploys")
            if rolls_back:
                self._stop_deploys_for(request)
            urgent = [
                index for index, waiter in enumerate(state.queue, 1) if waiter.preempt or waiter.role == "rollback"
            ]
            place = max(urgent, default=0) if request.preempt or rolls_back else len(state.queue)
            state.overtakings += [
                Overtaking(preemptor=request.operation_id, waiter=waiter.operation_id, waiter_run_id=waiter.run_id)
                for waiter in state.queue[place:]
                if waiter.run_id not in state.dropped
            ]
            state.queue.insert(place, request)
            self._advance()
            self._changed = True
        status = self._told[request.run_id] = self._status_for(request)
        return status

    @workflow.signal
    def leave(self, release: LockRelease) -> None:
        state = self._state
        state.queue = [waiter for waiter in state.queue if waiter.run_id != release.run_id]
        state.overtakings = [each for each in state.overtakings if each.waiter_run_id != release.run_id]
        state.dropped.pop(release.run_id, None)
        state.cancelled = {run: by for run, by in state.cancelled.items() if by.run_id != release.run_id}
        if state.holder and state.holder.run_id == release.run_id:
            for overtaking in self._overtakings_by(state.holder):
                overtaking.changed_groups += release.changed_groups
            state.holder = None
            state.quiet_until = workflow.time() + release.quiet_seconds
        self._told.pop(release.run_id, None)
        self._changed = True

    @workflow.query
    def holder(self) -> str | None:
        return self._state.holder.operation_id if self._state.holder else None

    def _stop_deploys_for(self, rollback: LockRequest) -> None:
        state = self._state
        if state.holder and state.holder.role in ("deploy", "restart"):
            state.cancelled.setdefault(state.holder.run_id, rollback)
            state.restarts = [run for run in state.restarts if run in state.cancelled]
            state.restarts += [state.holder.run_id] * (state.holder.role == "restart")
        state.dropped = {
            each.run_id: rollback.operation_id for each in state.queue if each.role == "deploy"
        } | state.dropped

    def _everyone(self) -> list[LockRequest]:
        return [request for request in [self._state.holder, *self._state.queue] if request]

    def _can_grant(self) -> bool:
        state = self._state
        return state.holder is None and bool(state.queue) and workflow.time() >= state.quiet_until

    def _advance(self) -> None:
        if self._can_grant():
            holder = self._state.holder = self._state.queue.pop(0)
            self._state.holder_overtook = [each.waiter for each in self._overtakings_by(holder)]

    def _overtakings_by(self, preemptor: LockRequest) -> list[Overtaking]:
        return [each for each in self._state.overtakings if each.preemptor == preemptor.operation_id]

    def _status_for(self, request: LockRequest) -> LockStatus:
        state = self._state
        dropped_by = state.dropped.get(request.run_id)
        if request != state.holder:
            return LockStatus(
                lock=request.lock, holder=self.holder(), holder_request=state.holder, preempted_by=dropped_by
            )
        preemptors = (each.operation_id for each in state.queue if each.preempt and each.run_id not in state.dropped)
        preemptor, rollback = dropped_by or next(preemptors, None), state.cancelled.get(request.run_id)
        return LockStatus(
            lock=request.lock,
            granted=True,
            preempted_by=preemptor,
            cancelled_by=rollback.operation_id if rollback else None,
            stopped=[
                run for run, by in state.cancelled.items() if by.run_id == request.run_id and run not in state.restarts
            ],
            overtook=self._state.holder_overtook,
            overtaken=[each for each in self._state.overtakings if each.waiter_run_id == request.run_id],
        )

    async def _send_statuses(self) -> None:
        uninformed = [
            request for request in self._everyone() if self._told.get(request.run_id) != self._status_for(request)
        ]
        await asyncio.gather(*(self._tell(request, self._status_for(request)) for request in uninformed))

    async def _tell(self, request: LockRequest, status: LockStatus) -> None:
        may_have_written = request.run_id in self._told and self._told[request.run_id].granted
        self._told[request.run_id] = status
        try:
            handle = workflow.get_external_workflow_handle(request.operation_id, run_id=request.run_id)
            await handle.signal(STATUS_SIGNAL, status)
        except FailureError:
            # It has ended. If it may have been writing, the watch frees the lock once that is over.
            if not may_have_written:
                self.leave(LockRelease(lock=request.lock, run_id=request.run_id))

    def _watch_holder(self) -> None:
        holder = self._state.holder
        if holder != self._watched:
            if self._watch:
                self._watch.cancel()
            self._watched = holder
            self._watch = asyncio.create_task(self._free_if_it_dies(holder)) if holder else None

    async def _free_if_it_dies(self, holder: LockRequest) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: bool(self._state.queue), timeout=UNWATCHED_SECONDS)
        with suppress(FailureError):
            quiet_seconds = await workflow.execute_activity(
                WATCH_ACTIVITY,
                holder,
                result_type=float,
                task_queue=wait_queue(workflow.info().task_queue),
                start_to_close_timeout=timedelta(days=1),
                heartbeat_timeout=timedelta(seconds=30),
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=10)),
                summary=f"Free the lock if {holder.operation_id[:100]} is terminated",
            )
            self.leave(LockRelease(lock=holder.lock, run_id=holder.run_id, quiet_seconds=quiet_seconds))
