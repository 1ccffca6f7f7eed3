"""What moto does not know: the time, what is due to happen, and who is ill. Like moto's state, it is global.

Everything here and on moto's objects is pickled for snapshots, so it may hold no lambda, closure or lock.
"""

import heapq
import pickle
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from moto.core.base_backend import BackendDict

from providers.local.clock import Clock, Delays, WallClock
from providers.local.unknowns import Unknowns


@dataclass
class SimulationState:
    # As (when, order of scheduling, function, arguments).
    events: list[tuple[datetime, int, Callable[..., object], tuple[Any, ...]]] = field(default_factory=list)
    scheduled: int = 0
    # Ids of instances, and addresses of tasks, that fail their load balancers' checks.
    sick: set[str] = field(default_factory=set)
    unknowns: Unknowns = field(default_factory=Unknowns)
    # By zone, why launches fail there.
    failing_zones: dict[str, str] = field(default_factory=dict)
    # As (hook's name, instance id), in order.
    completed_hooks: list[tuple[str, str]] = field(default_factory=list)
    # By account and name, when each instance profile has spread through IAM.
    profiles_known_from: dict[tuple[str, str], datetime] = field(default_factory=dict)
    # The most items on a page, however many the caller asks for.
    page_size: int | None = None
    # The registries beside ECR from which a task can pull. They have every image, and no tag ever moves.
    registries: set[str] = field(default_factory=lambda: {"registry.example.com"})


class Simulation:
    def __init__(self) -> None:
        self.clock: Clock = WallClock()
        self.delays = Delays()
        self.state = SimulationState()
        self._frozen_at: datetime | None = None

    @property
    def unknowns(self) -> Unknowns:
        return self.state.unknowns

    def now(self) -> datetime:
        return self._frozen_at or self.clock.now()

    def later(self, seconds: float) -> datetime:
        return self.now() + timedelta(seconds=seconds)

    def after(self, seconds: float, function: Callable[..., object], *arguments: Any) -> None:
        """Has a module-level function called, with `now()` at exactly that time, before any later call is served."""
        self.state.scheduled += 1
        heapq.heappush(self.state.events, (self.later(seconds), self.state.scheduled, function, arguments))

    def catch_up(self, before_each: Callable[[], None] = lambda: None) -> None:
        until = self.now()
        while self.state.events and self.state.events[0][0] <= until:
            with self._at(self.state.events[0][0]):
                before_each()
                _, _, function, arguments = heapq.heappop(self.state.events)
                function(*arguments)

    def snapshot(self) -> bytes:
        return pickle.dumps((self.state, _backends()), pickle.HIGHEST_PROTOCOL)

    def restore(self, snapshot: bytes) -> None:
        self._install(*pickle.loads(snapshot))

    def clear(self) -> None:
        self._install(SimulationState(), {})

    @contextmanager
    def as_it_was(self, snapshot: bytes | None, when: datetime) -> Iterator[None]:
        """For a read. With no snapshot, nothing but the time has changed since."""
        live = self.state, _backends()
        if snapshot:
            self.restore(snapshot)
        try:
            with self._at(when):
                yield
        finally:
            if snapshot:
                self._install(*live)

    def instant(self) -> AbstractContextManager[None]:
        """All that happens within the block happens at one time, even on the wall clock."""
        return self._at(self.now())

    @contextmanager
    def _at(self, when: datetime) -> Iterator[None]:
        outer, self._frozen_at = self._frozen_at, when
        try:
            yield
        finally:
            self._frozen_at = outer

    def _install(self, state: SimulationState, backends: dict[tuple[str, str], dict[str, Any]]) -> None:
        self.state = state
        for key, regions in _accounts():
            regions.clear()
            regions.update(backends.get(key, {}))


def _accounts() -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    services: list[Any] = vars(BackendDict)["_instances"]
    for service in services:
        for account, regions in service.items():
            yield (service.service_name, account), regions


def _backends() -> dict[tuple[str, str], dict[str, Any]]:
    return {key: dict(regions.items()) for key, regions in _accounts() if regions}


simulation = Simulation()
