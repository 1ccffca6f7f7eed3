"""Lets one call serve every check of a look at the cloud, and the next step too if the workflow says that it may."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass
class Answers:
    """What a read, or one look of a wait, has been told. Do not change what it returns."""

    # When the oldest was asked for.
    since: datetime
    # By kind, and then by name.
    _known: dict[Hashable, dict[str, Any]] = field(default_factory=dict)

    def of_kind(self, kind: Hashable) -> dict[str, Any]:
        return self._known.setdefault(kind, {})


def each_of(known: dict[str, T], names: Iterable[str], read: Callable[[list[str]], Mapping[str, T]]) -> list[T]:
    """Reads those that are not known yet. One that `read` leaves out is missing, and is asked for again next time."""
    wanted = list(dict.fromkeys(names))
    if unknown := [name for name in wanted if name not in known]:
        known.update(read(unknown))
    return [known[name] for name in wanted if name in known]


def one_of(known: dict[str, T], name: str, read: Callable[[], T]) -> T:
    return each_of(known, [name], lambda _: {name: read()})[0]


class Relay:
    """Holds each finished step's answers for the next. If another worker has that step, it reads for itself."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._left: dict[Hashable, Answers] = {}
        self._lock = threading.Lock()

    def leave(self, key: Hashable, answers: Answers, now: datetime) -> None:
        with self._lock:
            self._left = {name: each for name, each in self._left.items() if self._is_fresh(each, now)}
            self._left[key] = answers

    def take(self, key: Hashable, now: datetime) -> Answers | None:
        with self._lock:
            answers = self._left.pop(key, None)
        return answers if answers and self._is_fresh(answers, now) else None

    def _is_fresh(self, answers: Answers, now: datetime) -> bool:
        return (now - answers.since).total_seconds() < self._seconds
