"""Lets the steps of one run read what cannot change once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from copy import deepcopy
from typing import Any

# A few for each of the thousand runs that a worker may have waiting.
MOST_ANSWERS = 8192


class ReadMemo:
    """Keeps the answers that were used last. They may hold secrets, and never leave the worker's memory."""

    def __init__(self, size: int = MOST_ANSWERS) -> None:
        self._size = size
        self._answers: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = threading.Lock()

    def read(self, key: Hashable, read: Callable[[], Any]) -> Any:
        """An empty answer is not kept, since AWS shows a new thing late. The caller may change what it gets."""
        with self._lock:
            answer = self._answers.get(key)
        if answer := answer or read():
            self.note(key, answer)
        return deepcopy(answer)

    def note(self, key: Hashable, answer: Any) -> None:
        with self._lock:
            self._answers[key] = answer
            self._answers.move_to_end(key)
            if len(self._answers) > self._size:
                self._answers.popitem(last=False)
