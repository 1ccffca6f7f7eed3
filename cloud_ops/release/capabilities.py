"""What a target offers beside its groups: weights, alarms and metrics, and a place for its services' records."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from providers.routes import ForwardingRule, Routing, WeightChange
from providers.server_groups import HealthGoal, ServerGroup
from providers.steps import ReadStep, WriteStep
from providers.watching import ComparedErrors, Comparison, Phase, Reading, Sources, Threshold


class Weights(ABC):
    """The weights of the load balancers' rules in one account and region."""

    @abstractmethod
    async def shares(self, target_groups: Sequence[str]) -> dict[str, float]:
        """The greatest percentage that any rule gives each of these ARNs. One that no rule names is left out."""

    @abstractmethod
    async def read(self, target_groups: Sequence[str], *, count_targets: bool = False) -> Routing:
        """Finds every rule that names these target groups, given by name or ARN."""

    @abstractmethod
    async def healthy_targets(self, target_groups: Sequence[str]) -> dict[str, int]:
        """How many targets of each could take traffic, whatever its weight."""

    @abstractmethod
    async def write(self, changes: Sequence[WeightChange], *, skip_changed: bool = False) -> None:
        """Changes the weights in one step. The caller registers the undo.

        A rule whose weights are not as expected fails the step, or with `skip_changed` is left as it is.
        """

    @abstractmethod
    async def confirm(self, routes: Sequence[ForwardingRule], vacated: str | None = None) -> None:
        """Reads the weights back, and fails if they differ or if another rule sends to `vacated`."""

    @abstractmethod
    async def copy(self, target_group: str, name: str) -> str:
        """Makes an empty copy of a target group, and returns its ARN. The caller registers the undo."""

    @abstractmethod
    async def delete_copy(self, name: str) -> None: ...


@dataclass(frozen=True)
class AlarmCover:
    """The alarms that see a twin on one alarm's behalf. One that names neither side stands for itself."""

    # While the twin has part of the traffic, and once it has had all of it for `looks_back` seconds.
    early: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    # Whether the alarm itself leaves the twin out.
    blind: bool = False
    # 0 unless it fires on too little, as on too few hosts or requests.
    looks_back: int = 0


@dataclass(frozen=True)
class TwinCover:
    alarms: dict[str, AlarmCover] = field(default_factory=dict)
    # They make the alarms that do not exist yet.
    copies: list[WriteStep[None]] = field(default_factory=list)
    thresholds: list[Threshold] = field(default_factory=list)


class Monitoring(ABC):
    """The alarms, the metrics and the health by which one group is watched."""

    @abstractmethod
    async def check(self, sources: Sources) -> list[str]:
        """Refuses a source that cannot be read, and returns the alarms that are firing."""

    @abstractmethod
    async def watch(
        self, goal: HealthGoal, sources: Sources, phase: Phase, comparison: Comparison | None = None
    ) -> None:
        """Returns once the phase has passed, and raises WATCH_FAILED as soon as the group fails it."""

    @abstractmethod
    async def values(self, sources: Sources, start: datetime) -> list[Reading]:
        """Reads the checks' points since `start`."""

    @abstractmethod
    async def cover(self, sources: Sources, original: ServerGroup, sides: Mapping[str, str]) -> TwinCover:
        """Works out how the sources can see this group, which is `original`'s twin, and refuses one that cannot.

        `sides` has the twin's target group for each of the original's.
        """

    @abstractmethod
    async def errors(self, comparison: Comparison, *, strict: bool = False) -> list[ComparedErrors]:
        """Reads both sides' counts. If that fails the list is empty, or with `strict` it raises."""


class RecordStore(ABC):
    """Keeps one text for each service. A step that is made `briefly` gives up within seconds."""

    @abstractmethod
    def reading(self, names: Sequence[str], *, briefly: bool) -> ReadStep[dict[str, str]]:
        """The step leaves out a record that does not exist."""

    @abstractmethod
    def writing(self, name: str, record: str, *, briefly: bool) -> WriteStep[None]: ...
