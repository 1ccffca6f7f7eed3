"""How an operation reads, writes and waits: the same under Temporal, in a plan and in tests."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from cloud_ops.runtime import Interrupted, Runtime
from cloud_ops.saga import Action, CleanupTask, Record, Saga, Undo, UndoDeclined
from providers.outcomes import Change, Notice, OperationFailed
from providers.settings import Timing
from providers.steps import ReadStep, WaitStep, WriteStep

T = TypeVar("T")


@dataclass(frozen=True)
class Mode:
    atomic: bool = False
    plan: bool = False
    force: bool = False


class PlannedWrite(Change):
    # None when the write cannot be undone.
    undo: str | None
    destructive: bool


class Context:
    def __init__(self, runtime: Runtime, run_id: str, mode: Mode, timing: Timing, wait_seconds: float) -> None:
        self.atomic = mode.atomic
        self.force = mode.force
        self.planning = mode.plan
        # What this run tags its resources with.
        self.owner = run_id
        self.timing = timing
        self.undoing = False
        self.saga = Saga()
        self.plan: list[PlannedWrite] = []
        self.warnings: list[Notice] = []
        # What to report if the operation fails after part of it has committed.
        self.output: BaseModel | None = None
        self._runtime = runtime
        self._wait_seconds = wait_seconds
        self._cover: Undo | None = None
        self._chore: CleanupTask | None = None
        self._reads_fresh_at: datetime | None = None

    async def read(self, step: ReadStep[T]) -> T:
        return cast(T, await self._runtime.perform(step))

    async def write(self, step: WriteStep[T], undo: WriteStep[Any] | None = None) -> T:
        """Makes a change. With no undo, and outside `undone_by`, nothing before it can be undone either."""
        self._runtime.raise_if_interrupted()
        if self.undoing:
            return await self._send(step)
        undoable = list(self.saga.undos), list(self.saga.stranded)
        holder = self._register(undo)
        if self.planning:
            text = (self._cover or self.saga.undos[-1]).text if self.saga.undos else None
            self.plan.append(PlannedWrite(**step.change().model_dump(), undo=text, destructive=step.is_destructive()))
            return step.planned()
        record = self.saga.record(step.change(), holder)
        try:
            result = await self._send(step)
        except OperationFailed as failure:
            if failure.untouched:
                self.saga.erase(record, holder)
                if holder is self.saga.stranded:
                    # The point of no return was not passed after all.
                    self.saga.undos, self.saga.stranded = undoable
            raise
        record.certain = True
        return result

    async def wait(self, step: WaitStep, at_most_seconds: float | None = None) -> None:
        """Polls for up to `stageTimeoutMs`. A plan skips it."""
        if not self.planning:
            seconds = self.timing.undo_wait_seconds if self.undoing else self._wait_seconds
            deadline = self.now() + timedelta(seconds=min(seconds, at_most_seconds or seconds))
            await self._runtime.perform(step.model_copy(update={"deadline": deadline}))

    async def sleep(self, seconds: float, why: str) -> None:
        if seconds > 0 and not self.planning:
            await self._runtime.sleep(seconds, why)

    async def let_reads_catch_up(self) -> None:
        """Call before a read whose answer decides whether to skip a write."""
        await self.sleep(self.seconds_until_reads_are_fresh(), "Let AWS catch up with the last write")

    def seconds_until_reads_are_fresh(self) -> float:
        return max(0.0, (self._reads_fresh_at - self.now()).total_seconds()) if self._reads_fresh_at else 0.0

    def now(self) -> datetime:
        return self._runtime.now()

    def token(self, step: str) -> str:
        """An idempotency token: the same for every attempt at this step of this run, and for nothing else."""
        return hashlib.sha256(f"{self.owner}/{step}".encode()).hexdigest()[:32]

    def progress(self, text: str) -> None:
        self._runtime.report(text)

    def warn(self, code: str, message: str, field: str | None = None) -> None:
        if (notice := Notice(code=code, message=message, field=field)) not in self.warnings:
            self.warnings.append(notice)

    @contextmanager
    def undone_by(self, text: str, action: Action) -> Iterator[None]:
        """One undo for all the writes in the block, in place of their own. It must cope with any of them missing.

        A later block with the same action adds to the same undo, which keeps its place in the order.
        """
        if self._cover or self._chore or self.undoing:
            yield
            return
        self._cover = next((undo for undo in self.saga.undos if undo.action == action), None)
        if self._cover is None:
            self._cover = Undo(text, action)
            self.saga.undos.append(self._cover)
        try:
            yield
        finally:
            self._cover = None

    @contextmanager
    def undone_only_after(self, check: Action) -> Iterator[None]:
        """Each undo that the block registers runs `check` first, which may raise UndoDeclined."""

        async def checked(action: Action) -> None:
            await check()
            await action()

        earlier = list(self.saga.undos)
        try:
            yield
        finally:
            for undo in self.saga.undos:
                if undo not in earlier:
                    undo.action = partial(checked, undo.action)

    def commit(self) -> None:
        """What has been done so far stays, whatever happens next."""
        self.saga.commit()

    def always(self, cleanup: CleanupTask) -> CleanupTask:
        """Owes work in every outcome but preemption. On success, hand the result to `finish`."""
        self.saga.finalizers.append(cleanup)
        return cleanup

    def postpone(self, cleanups: list[CleanupTask]) -> list[CleanupTask]:
        """Owes committed work that must wait. Hand the result to `finish`; until then, a failure lists it."""
        self.saga.cleanups += cleanups
        return cleanups

    async def finish(self, cleanups: Sequence[CleanupTask]) -> None:
        """Commits, then does the cleanups in order. A failure lists the unfinished ones in `leftBehind`."""
        if self.undoing:
            for cleanup in cleanups:
                await cleanup.action()
            return
        self.commit()
        outer = self._chore
        # These say more exactly what remains of the cleanup that they are part of.
        others = [cleanup for cleanup in self.saga.cleanups if cleanup is not outer and cleanup not in cleanups]
        self.saga.cleanups = [cleanup for cleanup in cleanups if cleanup not in self.saga.finalizers] + others
        try:
            for cleanup in cleanups:
                self._chore = cleanup
                await cleanup.action()
                for owed in (self.saga.cleanups, self.saga.finalizers):
                    if cleanup in owed:
                        owed.remove(cleanup)
        finally:
            self._chore = outer

    async def unwind(self, preempted: bool) -> list[Notice]:
        """Undoes in reverse, and returns what went wrong in doing so."""
        self.undoing = True
        self._runtime.begin_undo()
        errors: list[Notice] = []
        obstacle = "the operation was preempted" if preempted else None
        for undo in reversed(self.saga.undos):
            if undo.records:
                obstacle = obstacle or await self._try(undo.text, undo.action, errors)
                if obstacle:
                    self.saga.leave(undo.records, f"not undone: {obstacle}")
                else:
                    self.saga.undone(undo)
        for cleanup in [] if preempted or not self.saga.records else list(self.saga.finalizers):
            if not await self._try(f"finish with {cleanup.unfinished.name}", cleanup.action, errors):
                self.saga.finalizers.remove(cleanup)
        self.saga.close()
        return errors

    async def _try(self, text: str, action: Action, errors: list[Notice]) -> str | None:
        """None on success, else why not."""
        try:
            self.progress(f"Undo: {text}")
            await self.let_reads_catch_up()
            await action()
        except UndoDeclined as choice:
            return str(choice)
        except Interrupted:
            return "the operation was preempted"
        except Exception as error:
            errors.append(Notice(code="UNDO_FAILED", message=f"Could not {text}: {error}"))
            return f"could not {text}"
        return None

    def _register(self, undo: WriteStep[Any] | None) -> list[Record]:
        """Says, before a write is made, what becomes of it on failure."""
        if self._chore:
            return []
        if self._cover:
            return self._cover.records
        if undo is None:
            self.saga.pass_point_of_no_return()
            return self.saga.stranded
        self.saga.undos.append(Undo(f"revert ({undo.summary()})", lambda: self.write(undo)))
        return self.saga.undos[-1].records

    async def _send(self, step: WriteStep[T]) -> T:
        try:
            result: T = await self._runtime.perform(step)
        except Exception as error:
            self._note_write(answered=isinstance(error, OperationFailed))
            raise
        self._note_write(answered=True)
        return result

    def _note_write(self, answered: bool) -> None:
        lag = self.timing.stale_read_seconds + (0 if answered else self.timing.late_write_seconds)
        self._reads_fresh_at = self.now() + timedelta(seconds=lag)
