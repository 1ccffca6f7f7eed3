"""Splits lists for calls that take only so many items."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import TypeVar

from providers.attempts import current_attempt

T = TypeVar("T")


def batches(items: Sequence[T], size: int) -> Iterator[list[T]]:
    """Splits the items into lists of at most `size`. None is empty, which AWS would read as "everything"."""
    for start in range(0, len(items), size):
        yield list(items[start : start + size])


def unsent_batches(purpose: str, items: Sequence[T], size: int) -> Iterator[list[T]]:
    """Like `batches`, but leaves out those that an earlier attempt at the step got through.

    A write of many calls is sure to be throttled, and would never end if each attempt began again. A batch counts as
    sent once the next is asked for. `purpose` tells one loop of a step from another.
    """
    attempt = current_attempt.get(None)
    done = attempt.memory.batches_done if attempt and len(items) > size else []
    for batch in batches(items, size):
        digest = hashlib.sha256(f"{purpose}{batch}".encode()).hexdigest()[:16]
        if digest not in done:
            yield batch
            done.append(digest)
