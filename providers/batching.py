"""Splits lists for calls that take only so many items."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def batches(items: Sequence[T], size: int) -> Iterator[list[T]]:
    """Splits the items into lists of at most `size`. None is empty, which AWS would read as "everything"."""
    for start in range(0, len(items), size):
        yield list(items[start : start + size])
