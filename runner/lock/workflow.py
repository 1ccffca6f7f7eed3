"""The lock itself: a queue that lives as long as anyone is in it."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from runner.lock.messages import LOCK_WORKFLOW, NEWS_SIGNAL, WATCH_ACTIVITY, Departure, LockState, News, Ticket
from runner.temporal_runtime import wait_queue

# Watching polls Temporal, which a thousand long waits cannot afford. So a holder that nobody waits for is watched only
# once it has outlasted the default retry window, and only so that the lock of a terminated one ends some day.
UNWATCHED_SECONDS = 3 * 3600


@workflow.defn(name=LOCK_WORKFLOW)
class ClusterLock:
    @workflow.init
    def __init__(self, state: LockState) -> None:
        self._state = state
        self._told = {ticket.run_id: self._news_for(ticket) for ticket in self._everyone()}
        self._changed = False
        self._watch: asyncio.Task[None] | None = None
        self._watched: Ticket | None = None

    @workflow.run
    async def run(self, state: LockState) -> None:
        while True:
            self._changed = False
            self._advance()
            self._watch_holder()
            await self._spread_news()
            # Time has passed while the news went out.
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
    def join(self, ticket: Ticket) -> News:
        state = self._state
        if ticket not in self._everyone():
            place = sum(waiter.preempt for waiter in state.queue) if ticket.preempt else len(state.queue)
            state.queue.insert(place, ticket)
            self._advance()
            self._changed = True
        news = self._told[ticket.run_id] = self._news_for(ticket)
        return news

    @workflow.signal
    def leave(self, departure: Departure) -> None:
        state = self._state
        state.queue = [waiter for waiter in state.queue if waiter.run_id != departure.run_id]
        if state.holder and state.holder.run_id == departure.run_id:
            state.holder = None
            state.quiet_until = workflow.time() + departure.quiet_seconds
        self._told.pop(departure.run_id, None)
        self._changed = True

    @workflow.query
    def holder(self) -> str | None:
        return self._state.holder.operation_id if self._state.holder else None

    def _everyone(self) -> list[Ticket]:
        return [ticket for ticket in [self._state.holder, *self._state.queue] if ticket]

    def _can_grant(self) -> bool:
        state = self._state
        return state.holder is None and bool(state.queue) and workflow.time() >= state.quiet_until

    def _advance(self) -> None:
        if self._can_grant():
            self._state.holder = self._state.queue.pop(0)

    def _news_for(self, ticket: Ticket) -> News:
        if ticket != self._state.holder:
            return News(lock=ticket.lock, holder=self.holder())
        preemptor = next((waiter.operation_id for waiter in self._state.queue if waiter.preempt), None)
        return News(lock=ticket.lock, granted=True, preempted_by=preemptor)

    async def _spread_news(self) -> None:
        uninformed = [ticket for ticket in self._everyone() if self._told.get(ticket.run_id) != self._news_for(ticket)]
        await asyncio.gather(*(self._tell(ticket, self._news_for(ticket)) for ticket in uninformed))

    async def _tell(self, ticket: Ticket, news: News) -> None:
        may_have_written = ticket.run_id in self._told and self._told[ticket.run_id].granted
        self._told[ticket.run_id] = news
        try:
            handle = workflow.get_external_workflow_handle(ticket.operation_id, run_id=ticket.run_id)
            await handle.signal(NEWS_SIGNAL, news)
        except FailureError:
            # It has ended. If it may have been writing, the watch frees the lock once that is over.
            if not may_have_written:
                self.leave(Departure(lock=ticket.lock, run_id=ticket.run_id))

    def _watch_holder(self) -> None:
        holder = self._state.holder
        if holder != self._watched:
            if self._watch:
                self._watch.cancel()
            self._watched = holder
            self._watch = asyncio.create_task(self._free_if_it_dies(holder)) if holder else None

    async def _free_if_it_dies(self, holder: Ticket) -> None:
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
            self.leave(Departure(lock=holder.lock, run_id=holder.run_id, quiet_seconds=quiet_seconds))
