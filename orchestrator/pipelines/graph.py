"""The order of stages."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter


class Cycle(Exception):
    def __init__(self, members: list[str]) -> None:
        super().__init__(" → ".join(members))


class Graph:
    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        self.parents = parents
        try:
            self.order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise Cycle(error.args[1]) from None
        self.children: dict[str, list[str]] = {ref: [] for ref in self.order}
        # Sets of ancestors are bit masks, which keeps a long chain cheap.
        self._bit = {ref: 1 << place for place, ref in enumerate(self.order)}
        self._above: dict[str, int] = {}
        for ref in self.order:
            self._above[ref] = 0
            for parent in dict.fromkeys(parents[ref]):
                self.children[parent].append(ref)
                self._above[ref] |= self._above[parent] | self._bit[parent]

    def precedes(self, earlier: str, later: str) -> bool:
        return bool(self._above[later] & self._bit[earlier])

    def ancestors(self, ref: str) -> list[str]:
        """Each comes before its own ancestors."""
        return [each for each in reversed(self.order) if self.precedes(each, ref)]

    def descendants(self, ref: str) -> list[str]:
        return [each for each in self.order if self.precedes(ref, each)]

    def latest(self, refs: Sequence[str]) -> list[str]:
        """Those of `refs` that no other of them follows."""
        followed = 0
        for ref in refs:
            followed |= self._above[ref]
        return [ref for ref in refs if not followed & self._bit[ref]]
