"""The account of what an operation has done, and what it would take to undo it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from providers.outcomes import Change

Action = Callable[[], Awaitable[None]]


class UndoDeclined(Exception):
    """Raised by an undo that chooses not to go on. The undos registered before it are skipped too."""


@dataclass(eq=False)
class Record:
    change: Change
    # False while the write may or may not have happened.
    certain: bool = False


@dataclass(eq=False)
class Undo:
    text: str
    action: Action
    records: list[Record] = field(default_factory=list)


@dataclass(eq=False)
class CleanupTask:
    """Work that is owed. `unfinished` says how things stand until it is done."""

    unfinished: Change
    action: Action


class Saga:
    def __init__(self) -> None:
        # Every write that has not been undone, in order.
        self.records: list[Record] = []
        self.undos: list[Undo] = []
        # Writes that can no longer be undone, of work that has not reached its commit.
        self.stranded: list[Record] = []
        self.cleanups: list[CleanupTask] = []
        # Owed whatever the outcome, a commit notwithstanding.
        self.finalizers: list[CleanupTask] = []
        self.rolled_back: list[Change] = []
        self.left_behind: list[Change] = []

    def record(self, change: Change, holder: list[Record]) -> Record:
        record = Record(change)
        self.records.append(record)
        holder.append(record)
        return record

    def erase(self, record: Record, holder: list[Record]) -> None:
        self.records.remove(record)
        holder.remove(record)

    def pass_point_of_no_return(self) -> None:
        self.stranded += [record for undo in self.undos for record in undo.records]
        self.undos.clear()

    def commit(self) -> None:
        self.undos.clear()
        self.stranded.clear()

    def undone(self, undo: Undo) -> None:
        self.rolled_back += [record.change for record in reversed(undo.records)]
        self.records = [record for record in self.records if record not in undo.records]

    def leave(self, records: list[Record], why: str) -> None:
        self.left_behind += [
            record.change.noting(why if record.certain else f"may have happened; {why}") for record in records
        ]

    def close(self) -> None:
        """Lists what a failed operation never got to."""
        self.leave(self.stranded, "cannot be undone, and the operation did not finish")
        if self.records:
            self.left_behind += [cleanup.unfinished for cleanup in self.cleanups + self.finalizers]

    def changes(self) -> list[Change]:
        return [record.change for record in self.records if record.certain]
