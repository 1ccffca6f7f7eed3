"""How an operation reads, writes and waits: the same under Temporal, in a plan and in tests."""

import asyncio
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from cloud_ops.core.context_variables import set_for_block
from cloud_ops.core.earlier_run import EarlierRun
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.gate import Gate
from cloud_ops.core.guarded import AFTER_WAIT
from cloud_ops.core.holds import Holds
from cloud_ops.core.justified_writes import removes_capacity, send_while_justified
from cloud_ops.core.mode import Mode
from cloud_ops.core.moment import Moment
from cloud_ops.core.plan import PlannedApproach, PlannedWait, PlannedWrite
from cloud_ops.core.read_lag import ReadLag
from cloud_ops.core.runtime import Interrupted, RetriesExhausted, Runtime
from cloud_ops.core.saga import Action, CleanupTask, Saga, Undo, UndoDeclined
from cloud_ops.core.shown import Intent
from cloud_ops.core.unanswered import UnansweredWrites
from providers.activity_names import is_built_in
from providers.durations import format_duration
from providers.outcomes import Change, Notice, OperationFailed
from providers.retries import without_pause
from providers.settings import Timing
from providers.steps import ReadStep, Step, WaitStep, WriteStep

T = TypeVar("T")

# The change that made operations read again before they do harm, and mark their groups.
READS_AGAIN = "reads-again"


class Context:
    """An operation's only way to the outside: steps, time, progress, and the undo of what it writes.

    A write says what becomes of it on failure, in one of four ways:

    - `write(step, undo=other)`: one step takes it back.
    - inside `with undone_by(text, action)`: the action takes back all of the block's writes.
    - inside a `CleanupTask` handed to `finish`: it follows a commit, and is listed if it never happens.
    - `write(step, irreversible=True)`: neither it nor anything before it is undone.
    """

    def __init__(self, runtime: Runtime, run_id: str, mode: Mode, timing: Timing, wait_seconds: float) -> None:
        self.atomic = mode.atomic
        self.force = mode.force
        self.planning = mode.plan
        # What this run tags its resources with.
        self.owner = run_id
        # Who asked, as they are known to policy. The runner sets it.
        self.actor = ""
        # When they asked, which may be days before the run has its approval and its lock. The runner sets it.
        self.asked_at = runtime.now()
        self.timing = timing
        self.undoing = False
        # What the run before this retry had committed or left behind. It is empty on a first run.
        self.earlier = mode.earlier or EarlierRun()
        self.saga = Saga(continues=bool(self.earlier))
        self.plan: list[PlannedWrite] = []
        self.waits: list[PlannedWait] = []
        self.approach: list[PlannedApproach] = []
        # For a plan: how the outcome would differ from what is there.
        self.differences: list[Change] = []
        # For a plan: what a run that is confirmed on the strength of it is held to.
        self.intents: list[Intent] = []
        self.shipped: list[str] = []
        self.warnings: list[Notice] = []
        # Failures of branches, beyond the one that is raised.
        self.errors: list[Notice] = []
        # What to report if the operation fails after part of it has committed.
        self.output: BaseModel | None = None
        self.gate, self.holds = Gate(), Holds()
        # By server group, the operation that preempted and changed it while this run was waiting for the lock.
        self.changed_by_preemptors: dict[str, str] = {}
        # The run ids of the deploys that held the lock when this rollback was asked for, and that it stopped.
        self.stopped_deploys: list[str] = []
        # When a deploy of this service by whoever asks for this rollback was refused, if that was just now.
        self.deploy_refused_at: datetime | None = None
        self.moment = Moment(timing.stale_read_seconds, runtime.now)
        self._unanswered = UnansweredWrites(timing, runtime.now)
        self._after_undo: list[Action] = []
        self._runtime = runtime
        # The limit for each wait.
        self.wait_seconds = wait_seconds
        self._lag = ReadLag(timing, runtime.now)
        self._writes_in_flight: list[asyncio.Event] = []
        # True in the task that unwinds. Any other that is still running by then is refused its next step.
        self._unwinds: ContextVar[bool] = ContextVar("unwinds", default=False)
        self._justifications: ContextVar[tuple[Action, ...]] = ContextVar("justifications", default=())
        self._recovering: ContextVar[bool] = ContextVar("recovering", default=False)

    def branch(self, *, trial: bool = False, earlier: EarlierRun | None = None) -> "Context":
        """Makes a context for a part of the operation that commits, or is undone, by itself. See `side_by_side`.

        A trial only plans, and nothing of it reaches the result. `earlier` is the part's share of the earlier run.
        """
        mode = Mode(atomic=self.atomic, plan=self.planning or trial, force=self.force, earlier=earlier)
        branch = Context(self._runtime.branch(), self.owner, mode, self.timing, self.wait_seconds)
        if not trial:
            for name in ("plan", "waits", "approach", "differences", "intents", "shipped", "warnings", "errors"):
                setattr(branch, name, getattr(self, name))
            branch.gate, branch.holds = self.gate, self.holds
            self.saga.branches.append(branch.saga)
        branch._lag, branch._unanswered = replace(self._lag), self._unanswered
        branch.actor, branch.changed_by_preemptors = self.actor, self.changed_by_preemptors
        branch.asked_at, branch.moment = self.asked_at, self.moment
        return branch

    def join(self, branch: "Context") -> None:
        """Makes later reads allow for the writes of a branch that has ended."""
        self._lag.include(branch._lag)

    async def read(self, step: ReadStep[T]) -> T:
        return cast(T, await self.moment.read(step, self._perform))

    async def write(self, step: WriteStep[T], undo: WriteStep[Any] | None = None, *, irreversible: bool = False) -> T:
        """Makes a change, or lists it in a plan. Inside `undone_by`, the block's action stands in for `undo`.

        A plugin's write with no undo counts as irreversible. One of ours has to say so.
        """
        await self.let_unanswered_writes_land(step)
        await self._confirm_justified(step)
        self._runtime.raise_if_interrupted()
        if self.undoing:
            return await self._send_while_justified(step)
        if not (undo or irreversible or self.saga.covers_writes) and is_built_in(type(step)):
            raise TypeError(f"{type(step).__name__} needs an undo, an undone_by block or irreversible=True")
        self.gate.check_write(step, self._recovering.get())
        own = Undo(f"revert ({undo.summary()})", partial(self._send, undo)) if undo else None
        if self.planning:
            text = self.saga.plan(own)
            self.plan.append(PlannedWrite(**step.change().model_dump(), undo=text, destructive=step.is_destructive()))
            self.shipped += step.shipped_images()
            return step.planned()
        with self.saga.writing(step.change(), own):
            return await self._send_while_justified(step)

    def intend(self, intent: Intent) -> None:
        """Says where a change is going, before it is made. It fails with PLAN_CHANGED if a person was shown another."""
        if not self.undoing and intent not in self.intents:
            self.gate.check_intent(intent)
            self.intents.append(intent)

    async def note(self, step: WriteStep[None]) -> None:
        """Writes something down for later runs. Policy, plans, the result and the undo all pass it over."""
        if not self.planning:
            await self.let_unanswered_writes_land(step)
            with self._lag.noting():
                await self._send(step)

    async def wait(self, step: WaitStep, at_most_seconds: float | None = None, *, lasting_seconds: float = 0) -> None:
        """Polls for up to `stageTimeoutMs`, beyond the time that the step is meant to last. A plan only lists it."""
        if not self.planning:
            seconds = self.timing.undo_wait_seconds if self.undoing else self.wait_seconds
            deadline = self.now() + timedelta(seconds=lasting_seconds + min(seconds, at_most_seconds or seconds))
            await self.moment.wait(step.model_copy(update={"deadline": deadline}), self._perform)
            AFTER_WAIT.get()()
        elif at_most_seconds is None and step.timeout_code != "NOT_CONFIRMED":
            self.plan_wait(step.summary())

    async def sleep(self, seconds: float, why: str) -> None:
        if seconds > 0 and not self.planning:
            with self.moment.pausing():
                await self._runtime.sleep(seconds, why)
        elif seconds > self.timing.stale_read_seconds:
            self.plan_wait(f"{why} ({format_duration(seconds)})")

    def plan_wait(self, text: str) -> None:
        """Lists, in a plan, a wait that a person would notice."""
        if (wait := PlannedWait(after=len(self.plan), text=text)) not in self.waits:
            self.waits.append(wait)

    def patched(self, change: str) -> bool:
        """Whether to take the steps of the named change: false in a run that passed this point before it was made.

        The first answer for a name holds for the rest of the run.
        """
        return self._runtime.patched(change)

    @property
    def began_under_v1(self) -> bool:
        """True only in a run of format 1. It must keep to its steps, which read less before they did harm."""
        return not self.patched(READS_AGAIN)

    async def let_reads_catch_up(self) -> None:
        """Sleeps until a read is sure to show the last write. Call it before a read that may skip a write."""
        if self._lag.seconds_left(beyond=self.timing.stale_read_seconds):
            self.moment.end()
        await self.sleep(self.seconds_until_reads_are_fresh(), "Let AWS catch up with the last write")

    def seconds_until_reads_are_fresh(self) -> float:
        return self._lag.seconds_left()

    def seconds_until_quiet(self) -> float:
        """How long the lock's next holder must wait: until reads are fresh, and no unanswered write is watched."""
        return max(self._lag.seconds_left_for_later_runs(), self._unanswered.left_for_all())

    def yield_to_preemptor(self, group: str) -> None:
        """Ends the run as preempted, if a later request went ahead of it in the queue and changed the group."""
        if (preemptor := self.changed_by_preemptors.get(group)) and self.patched("yield-to-preemptor"):
            raise Interrupted(preemptor)

    def now(self) -> datetime:
        return self._runtime.now()

    def token(self, step: str) -> str:
        """An idempotency token: the same for every attempt at this step of this run, and for nothing else."""
        return hashlib.sha256(f"{self.owner}/{step}".encode()).hexdigest()[:32]

    def progress(self, text: str) -> None:
        # A plan changes nothing, so it must not be heard to create or to disable.
        if not self.planning:
            self._runtime.report(text)

    def warn(self, code: str, message: str, field: str | None = None) -> None:
        if (notice := Notice(code=code, message=message, field=field)) not in self.warnings:
            self.warnings.append(notice)

    def undone_by(self, text: str, action: Action) -> AbstractContextManager[None]:
        """Registers one undo for all the writes in the block. It must cope with any of them missing.

        A later block with the same action adds to the same undo, which keeps its place in the order.
        """
        return nullcontext() if self.undoing else self.saga.undo_block(text, action)

    def reserve_undo(self, text: str, action: Action) -> None:
        """Puts a later `undone_by` block's action here in the order, so that it runs after the undos that follow."""
        self.saga.reserve(text, action)

    def undone_only_after(self, check: Action) -> AbstractContextManager[None]:
        """Makes each undo that the block registers run `check` first, which may raise UndoDeclined."""
        return self.saga.checked_first(check)

    @contextmanager
    def recovering(self, condition: bool) -> Iterator[None]:
        """If the condition holds, the block's writes pass a freeze and need no approval.

        It is for adding capacity and for going back to the last good version. Decide it from what was read in the
        cloud, never from what the request says of itself.
        """
        with set_for_block(self._recovering, condition or self._recovering.get()):
            yield

    async def checkpoint(self) -> None:
        """Marks a safe place to stop, such as between waves. It fails with FROZEN if a freeze has begun."""
        await self.gate.checkpoint()

    @contextmanager
    def justified_by(self, check: Action) -> Iterator[None]:
        """Runs `check` just before each write in the block that removes capacity, after any wait. A plan skips it.

        The check reads again whatever made the write safe, and raises if that no longer holds.
        """
        with set_for_block(self._justifications, (*self._justifications.get(), check)):
            yield

    async def rely_on(self, check: Action) -> None:
        """In an undo: runs `check` now, and again just before each of that undo's writes that removes capacity."""
        await check()
        if self.undoing and not began_before_v3():
            self._justifications.set((*self._justifications.get(), check))

    def commit(self) -> None:
        """Keeps what has been done so far, whatever happens next."""
        self.saga.commit()

    def always(self, cleanup: CleanupTask) -> CleanupTask:
        """Registers clean-up that runs on failure too, unless the run is preempted. On success, hand it to `finish`."""
        self.saga.always(cleanup)
        return cleanup

    def postpone(self, cleanups: list[CleanupTask]) -> list[CleanupTask]:
        """Registers clean-up that cannot run yet, so that a failure lists it. Later, hand it to `finish`."""
        self.saga.postpone(cleanups)
        return cleanups

    def after_undo(self, action: Action) -> None:
        """Runs the action once a failed run has been undone as far as it can be. A preempted run does not get to it."""
        self._after_undo.append(action)

    async def finish(self, cleanups: Sequence[CleanupTask]) -> None:
        """Commits, then runs the clean-up in order. A failure lists what is unfinished in `leftBehind`."""
        if not self.undoing:
            await self.saga.finish(cleanups)
            return
        for cleanup in cleanups:
            await cleanup.action()

    async def unwind(self, preempted: bool) -> list[Notice]:
        """Undoes a failed run, and returns what went wrong in doing so. Only the engine calls it."""
        self.undoing = True
        self._unwinds.set(True)
        # An undo must not overtake a write that another of the operation's tasks has sent.
        for answered in list(self._writes_in_flight):
            await answered.wait()
        self._runtime.begin_undo()
        errors: list[Notice] = []
        await self.saga.unwind(partial(self._attempt_undo, errors), preempted)
        for action in [] if preempted else self._after_undo:
            with suppress(OperationFailed, RetriesExhausted, Interrupted):
                await action()
        return errors

    async def _attempt_undo(self, errors: list[Notice], text: str, action: Action) -> str | None:
        try:
            self.progress(f"Undo: {text}")
            await self.let_reads_catch_up()
            await self._undo_until_it_holds(action)
        except UndoDeclined as choice:
            return str(choice)
        except Interrupted:
            return "the operation was preempted"
        except Exception as error:
            errors.append(Notice(code="UNDO_FAILED", message=f"Could not {text}: {error}"))
            return f"could not {text}"
        return None

    async def _undo_until_it_holds(self, action: Action) -> None:
        """Undoes at once. If one of the writes may still land, it undoes again and again while that is watched."""

        async def once() -> None:
            # What it comes to rely on holds for this attempt alone.
            with set_for_block(self._justifications, self._justifications.get()):
                await action()

        changes = self.saga.changes_undone_by(action)
        while self._unanswered.left_for(changes):
            await once()
            pause = min(self._unanswered.left_for(changes), 2 * self.timing.late_write_seconds)
            await self.sleep(pause, "Watch for a write that got no answer")
            await self.let_reads_catch_up()
        await once()

    async def let_unanswered_writes_land(self, step: WriteStep[Any]) -> None:
        """Holds a write back while an earlier one could still overwrite it. Restoring service is never held back."""
        restores_service = (self.undoing or self._recovering.get()) and not step.is_destructive()
        if not restores_service:
            seconds = self._unanswered.left_for_resource(step.change(), undoing=self.undoing)
            await self.sleep(seconds, "Watch for a write that got no answer")

    async def _confirm_justified(self, step: WriteStep[Any]) -> None:
        for check in self._checks_before(step):
            self.moment.end()
            await check()

    def _checks_before(self, step: WriteStep[Any]) -> tuple[Action, ...]:
        checks = () if self.planning else self._justifications.get()
        harmful = checks and removes_capacity(step)
        return checks if harmful and not self.began_under_v1 else ()

    async def _send_while_justified(self, step: WriteStep[T]) -> T:
        if step.only_marks and not began_before_v3():
            with self._lag.noting():
                return await self._send(step)
        self.moment.end()
        try:
            if not self._checks_before(step):
                return await self._send(step)
            read_again = partial(self._confirm_justified, step)
            return await send_while_justified(step, self._send, read_again, self.timing, self.now)
        finally:
            self.moment.end()

    async def _perform(self, step: Step) -> Any:
        if self.undoing and not self._unwinds.get():
            raise Interrupted
        with self.moment.pausing(if_it_takes=without_pause(self.timing, step)):
            return await self._runtime.perform(step)

    async def _send(self, step: WriteStep[T]) -> T:
        self._writes_in_flight.append(answered := asyncio.Event())
        collected = False
        try:
            result: T = await self._perform(step)
        except GeneratorExit:
            # The garbage collector is closing a stopped worker's run. A patch marker would go to another workflow.
            collected = True
            raise
        except Exception as error:
            self._lag.wrote(answered=isinstance(error, OperationFailed))
            raise
        finally:
            self._writes_in_flight.remove(answered)
            answered.set()
            if not collected and self._runtime.went_unanswered(step) and self.patched("watch-unanswered-writes"):
                notice = self._unanswered.add(step.change(), undoing=self.undoing)
                self.warn(notice.code, notice.message)
        self._lag.wrote(answered=True)
        return result
