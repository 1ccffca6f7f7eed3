"""limitConcurrent: one small workflow for each pipeline that has runs under way."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from pydantic import BaseModel
from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from orchestrator.pipelines.definition import Header
from runner.lock.messages import WATCH_ACTIVITY, LockRequest
from runner.workflow_support.conditions import wait_until
from runner.workflow_support.naming import wait_queue
from runner.workflow_support.queues import await_turn
from runner.workflow_support.stale_tasks import refuse_if_stale

QUEUE_STATUS_SIGNAL = "turn"
REJOIN_PATCH = "rejoin-pipeline-queue"
RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30))


class QueueEntry(BaseModel):
    queue: str
    id: str
    run_id: str
    slots: int
    keeps_waiting: bool
    # Set on a rejoin, so that a queue which was terminated comes back knowing who is running.
    last_running: list["QueueEntry"] = []


class QueueStatus(BaseModel):
    granted: bool = False
    behind: str | None = None
    superseded_by: str | None = None
    running: list[QueueEntry] = []


class QueueState(BaseModel):
    running: list[QueueEntry] = []
    waiting: list[QueueEntry] = []


@workflow.defn(name="PipelineQueue")
class PipelineQueue:
    """Admits a pipeline's runs up to its limit, in order, and drops waiters that a newer run supersedes."""

    @workflow.init
    def __init__(self, state: QueueState) -> None:
        self._state = state
        self._changed = True
        self._watches: dict[str, asyncio.Future[None]] = {}
        self._told: dict[str, QueueStatus] = {}

    @workflow.run
    async def run(self, state: QueueState) -> None:
        while state.running or state.waiting:
            self._changed = False
            await self._admit()
            if not self._changed and workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(state)
            await workflow.wait_condition(lambda: self._changed)

    @workflow.signal
    def join(self, entry: QueueEntry) -> None:
        if all(each.run_id != entry.run_id for each in self._state.running + self._state.waiting):
            self._state.waiting.append(entry)
        self._changed = True

    @workflow.signal
    def leave(self, entry: QueueEntry) -> None:
        for place in (self._state.running, self._state.waiting):
            place[:] = [each for each in place if each.run_id != entry.run_id]
        self._changed = True

    async def _admit(self) -> None:
        running, waiting = self._state.running, self._state.waiting
        while waiting and len(running) < waiting[0].slots:
            running.append(waiting.pop(0))
            await self._tell(running[-1], QueueStatus(granted=True))
        while len(waiting) > 1 and not waiting[-1].keeps_waiting:
            await self._tell(waiting.pop(0), QueueStatus(superseded_by=waiting[-1].id))
        if waiting and running:
            # Every waiter must know who is running, since any of them may have to bring this queue back.
            for entry in list(waiting) if workflow.patched(REJOIN_PATCH) else waiting[-1:]:
                status = QueueStatus(behind=running[0].id, running=list(running))
                if self._told.get(entry.run_id) != status or not workflow.patched(REJOIN_PATCH):
                    self._told[entry.run_id] = status
                    await self._tell(entry, status)
        # A run that is terminated cannot say that it left.
        watched = {each.run_id: each for each in running if waiting}
        for run_id in [each for each in self._watches if each not in watched]:
            self._watches.pop(run_id).cancel()
        for run_id, holder in watched.items():
            if run_id not in self._watches:
                self._watches[run_id] = asyncio.create_task(self._watch(holder))

    async def _tell(self, entry: QueueEntry, turn: QueueStatus) -> None:
        try:
            await workflow.get_external_workflow_handle(entry.id, run_id=entry.run_id).signal(QUEUE_STATUS_SIGNAL, turn)
        except FailureError:
            self.leave(entry)

    async def _watch(self, holder: QueueEntry) -> None:
        with suppress(FailureError):
            await workflow.execute_activity(
                WATCH_ACTIVITY,
                LockRequest(lock=holder.queue, operation_id=holder.id, run_id=holder.run_id, fence_seconds=0),
                task_queue=wait_queue(workflow.info().task_queue),
                start_to_close_timeout=timedelta(days=400),
                heartbeat_timeout=timedelta(seconds=30),
                retry_policy=RETRIES,
            )
            self.leave(holder)


@activity.defn(name="JoinPipelineQueue")
async def join_pipeline_queue(entry: QueueEntry) -> None:
    await refuse_if_stale()
    await activity.client().start_workflow(
        PipelineQueue.run,
        # Used only if the queue's workflow is not running.
        QueueState(running=entry.last_running),
        id=entry.queue,
        task_queue=activity.info().task_queue,
        start_signal="join",
        start_signal_args=[entry.model_copy(update={"last_running": []})],
    )


class QueueMember:
    """A pipeline's side of the queue. The queue answers by a signal, which the workflow hands to `on_status`."""

    def __init__(self) -> None:
        self.status = QueueStatus()
        self._entry: QueueEntry | None = None

    def on_status(self, status: QueueStatus) -> None:
        if not self.status.granted and not self.status.superseded_by:
            self.status = status

    async def take_turn(self, header: Header, cancelled: Callable[[], bool]) -> None:
        """Returns when this run may start, has been superseded, or is cancelled."""

        def answered() -> bool:
            return bool(self.status.granted or self.status.superseded_by or cancelled())

        async def rejoin() -> None:
            # Coming back does not make it the newest run, so it supersedes nobody.
            await _join(entry.model_copy(update={"keeps_waiting": True, "last_running": self.status.running}))

        name = hashlib.sha256(repr((header.application, header.name)).encode()).hexdigest()[:24]
        self._entry = entry = QueueEntry(
            queue=f"pipeline-queue/{name}",
            id=workflow.info().workflow_id,
            run_id=workflow.info().run_id,
            slots=header.slots,
            keeps_waiting=header.keep_waiting_pipelines,
        )
        await _join(entry)
        if answered() or workflow.patched(REJOIN_PATCH):
            await await_turn(answered, partial(wait_until, answered), rejoin)
        else:
            await wait_until(answered)

    async def leave(self) -> None:
        if self._entry:
            with suppress(FailureError):
                await workflow.get_external_workflow_handle(self._entry.queue).signal("leave", self._entry)


async def _join(entry: QueueEntry) -> None:
    await workflow.execute_activity(
        join_pipeline_queue, entry, start_to_close_timeout=timedelta(seconds=30), retry_policy=RETRIES
    )
