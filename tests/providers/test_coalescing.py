import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from providers.aws.client.coalescing import ReadCoalescer
from tests.support.cli import eventually


def test_those_who_ask_during_a_read_share_the_next_one():
    coalescer, reads, may_end = ReadCoalescer(), [], threading.Event()

    def read():
        reads.append(number := len(reads) + 1)
        may_end.wait()
        return number

    with ThreadPoolExecutor(4) as threads:
        first = threads.submit(coalescer.read, "groups", read)
        eventually(lambda: reads)
        later = [threads.submit(coalescer.read, "groups", read) for _ in range(3)]
        # One of the three waits to lead, and two wait for its answer.
        eventually(
            lambda: "groups" in coalescer._next_read and len(coalescer._next_read["groups"]._condition._waiters) == 2
        )
        assert coalescer.read("another region", lambda: "its own") == "its own"
        may_end.set()

    assert (first.result(), [each.result() for each in later]) == (1, [2, 2, 2])


def test_a_failure_is_not_remembered():
    coalescer = ReadCoalescer()
    with pytest.raises(ZeroDivisionError):
        coalescer.read("groups", lambda: 1 / 0)
    assert coalescer.read("groups", lambda: "fresh") == "fresh"
