"""The two ways in which a target puts a version to use: a new group, or new settings for one that exists."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from providers.server_groups import Capacity, HealthGoal, Instance, ServerGroup
from providers.steps import Location


@dataclass(frozen=True)
class SourceGroup:
    """The group that a new one takes after."""

    at: Location
    group: Any


@dataclass(frozen=True)
class Placement:
    """What every provider is told about a new group, beside its own fields."""

    cluster: str
    application: str | None = None
    zones: Sequence[str] = ()
    copies_scaling: bool = True


class Launch(ABC):
    """A new group that has been checked and is ready to be made. The caller registers `discard` as its undo."""

    # The classic load balancers and target group ARNs that it is behind, and whether it joins them from the start.
    balancers: list[str]
    starts_enabled: bool = True
    # Where `create` reads from its source, which must last until then.
    copies_from: Location | None = None
    # The marks that `create` gives the group.
    marks: Mapping[str, str] = {}
    # What the group launches from, as `ServerGroup.launches_from` spells it. It is known once `create` has returned.
    launches_from: str | None = None
    # Of two target groups that swap roles, the ARN of the one that it joins, and then of the other.
    pair: tuple[str, str] | None = None
    # For each target group that it joins in place of another, that other.
    swaps: Mapping[str, str] = {}
    # For a twin: the alarms by which the platform judges a deployment of the original. The watch takes them over.
    own_alarms: Sequence[str] = ()

    def join(self, side: str, *, instead_of: str) -> None:
        """Puts the group into one of two target groups that swap roles, whichever of them the request named."""
        self.pair = side, instead_of
        self.swaps = {new: old for new, old in self.swaps.items() if new != instead_of} | {side: instead_of}
        self.balancers = [side if each == instead_of else each for each in self.balancers]

    @abstractmethod
    def become_twin(self, name: str) -> None:
        """Makes it a copy that `delete_twin` can find by its name. It refuses one whose traffic no weight moves."""

    def check(self) -> None:  # noqa: B027
        """May refuse, once its load balancers are settled and before anything is written."""

    @abstractmethod
    async def create(self, name: str, capacity: Capacity) -> None: ...

    @abstractmethod
    async def grow(self, name: str, before: Capacity, after: Capacity) -> None:
        """Resizes the group that `create` made, and does not wait for health. `discard` is the undo."""

    @abstractmethod
    async def carry_over_scaling(self, name: str) -> None:
        """Copies the source's scaling policies, with all that belongs to them."""

    @abstractmethod
    async def discard(self, name: str) -> None:
        """Deletes whatever this run got as far as making, and nothing else."""


class Update(ABC):
    """New launch settings for an existing group, checked and ready. The caller registers `revert` as its undo.

    A platform may replace the instances itself. Then `apply` and `revert` return once it has, and nothing is left
    to `replace`.
    """

    # Whether `apply` ended on a read that showed the whole group healthy, with the new settings, and serving as it did.
    confirmed = False

    @property
    def launches_from(self) -> str | None:
        """The new settings, as `ServerGroup.launches_from` spells them. It is known once `apply` has returned."""
        return None

    @abstractmethod
    async def apply(self) -> None:
        """Instances launched from now on get the new settings."""

    @abstractmethod
    async def revert(self) -> None:
        """Puts the former settings back, however far `apply` got. Raises UndoDeclined if others have changed them."""

    @abstractmethod
    async def discard(self) -> None:
        """After `revert`, once no instance has the new settings: deletes what `apply` made."""

    @abstractmethod
    def made(self, instance: Instance) -> bool:
        """Whether the instance has the new settings."""

    def suits(self, instance: Instance) -> bool:
        """Whether the instance may stay. On the way back, one that still has the earlier version may."""
        return self.made(instance)

    async def oldest_first(self, instances: Sequence[Instance]) -> list[Instance]:
        return list(instances)

    def obstacle(self, group: ServerGroup) -> str:
        """Says what would keep the group, as it now is, from putting replacements into service. Empty if nothing."""
        return ""

    async def replace(self, instance_ids: list[str]) -> list[str]:
        """Drains and stops them, and returns once they show as leaving. The group launches their replacements.

        It spares those that are protected from scale-in, and returns their ids.
        """
        raise NotImplementedError

    async def await_unprotected(self, instance_ids: list[str]) -> None:
        """Returns once any of them has lost its protection, or has gone."""
        raise NotImplementedError

    async def retire(self, instance_ids: list[str]) -> None:
        """Like `replace`, for those whose replacements are there already: the desired size falls with each.

        It waits for those that are protected.
        """
        raise NotImplementedError

    async def await_replacements(self, goal: HealthGoal, replaced: list[str], staying: list[str]) -> None:
        """Counts only instances in neither list, and asks for no more than the group has room for beside `staying`."""
        raise NotImplementedError
