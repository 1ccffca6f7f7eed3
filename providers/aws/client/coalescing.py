"""Lets threads that want the same costly read at the same time make it once."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any


class ReadCoalescer:
    """Lets concurrent callers share one read."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next_read: dict[Hashable, Future[Any]] = {}
        self._under_way: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def read(self, key: Hashable, read: Callable[[], Any]) -> Any:
        """Makes the read, or shares the next one with the same key.

        Nobody joins a read that has begun, so no answer is older than its question. Do not change the answer.
        """
        with self._lock:
            leads = key not in self._next_read
            answer = self._next_read.setdefault(key, Future())
            under_way = self._under_way[key]
        if leads:
            with under_way:
                with self._lock:
                    del self._next_read[key]
                try:
                    answer.set_result(read())
                except BaseException as error:
                    answer.set_exception(error)
        return answer.result()
