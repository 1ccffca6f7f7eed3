"""What the engine is given, and what it gives back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import Any, Literal, Self

from cloud_ops.core.naming import cluster_of
from cloud_ops.core.saga import CleanupTask
from cloud_ops.release.history import History
from cloud_ops.release.marks import served_well, serving_since
from cloud_ops.release.temporary import Unproven, resting_capacity
from cloud_ops.release.watch_and_shift import Shift, Watch, WatchReport
from providers.server_groups import Capacity, Health
from providers.versions import GroupVersions, SettingsChange, Version, VersionImage


@dataclass(frozen=True)
class ServiceState:
    """A service in one region, as it was read."""

    service: str
    # Oldest first, each without the holds that a stopped run left on it.
    groups: list[Any]
    history: History = field(default_factory=History)
    # By group. Of the disabled ones, only those that were needed.
    versions: dict[str, GroupVersions] = field(default_factory=dict)
    # By group, of those that may be in service.
    health: dict[str, Health] = field(default_factory=dict)

    @property
    def enabled(self) -> list[Any]:
        return [group for group in self.groups if not group.disabled]

    @property
    def newest(self) -> Any:
        """The enabled group that was last put into service, or is being. None if none is enabled."""
        return max(reversed(self.enabled), key=serving_since, default=None)

    @property
    def strays(self) -> list[Any]:
        """Where a stopped run left groups serving side by side: those that should not, unless only they can."""
        unproven = [group for group in self.enabled if self.is_unproven(group)]
        proven = [group for group in self.enabled if not self.is_unproven(group)]
        if any(self.healthy_units(each) or not each.capacity.desired for each in proven):
            return unproven
        best = max(reversed(unproven), key=self.healthy_units, default=None)
        return [group for group in self.enabled if group is not best] if best and self.healthy_units(best) else []

    @property
    def without_strays(self) -> list[Any]:
        strays = {group.name for group in self.strays}
        return [group for group in self.groups if group.name not in strays]

    @property
    def group(self) -> Any:
        """The group that stands for the service. None if none is enabled."""
        proven = [group for group in self.without_strays if not group.disabled]
        return max(reversed(proven), key=serving_since, default=None)

    @property
    def others(self) -> list[Any]:
        """The groups that someone meant to serve beside `group`."""
        return [each for each in self.without_strays if not each.disabled and each.name != self.group.name]

    @property
    def numbered(self) -> bool:
        return bool(cluster_of(self.group.name) != self.group.name)

    @property
    def current(self) -> Version | None:
        """The version that serves, or is being rolled out."""
        known = self.versions.get(self.newest.name) if self.newest else None
        return self.history.as_deployed(known.current) if known else None

    def with_disabled(self, groups: Sequence[Any]) -> Self:
        """For a plan, which has only planned to disable them."""
        return replace(
            self,
            groups=[each.model_copy(update={"disabled": True}) if each in groups else each for each in self.groups],
        )

    def version_of(self, group: Any) -> Version:
        return self.history.as_deployed(self.versions[group.name].current)

    def runs_only(self, version: Version | None) -> bool:
        """Whether every instance of every enabled group has this version, and so will the next."""
        read = [self.versions.get(group.name) for group in self.enabled]
        return all(each and each.uniform and each.current.same_as(version) for each in read)

    def is_unproven(self, group: Any) -> bool:
        return Unproven(group=group.name) in self.history.temporary or not served_well(group)

    def healthy_units(self, group: Any) -> int:
        return int(group.units(self.health[group.name].healthy)) if group.name in self.health else 0

    def size_of(self, group: Any) -> Capacity:
        return resting_capacity(group, self.history.temporary)


@dataclass(frozen=True)
class VersionChange:
    """How a new version differs from the one that a service has."""

    images: Sequence[str]
    # Where the images go, if their repositories do not say.
    containers: Sequence[str] = ()
    settings: SettingsChange | None = None
    # The service's own container, if its record says.
    own: str | None = None


@dataclass(frozen=True)
class Draft:
    """A change that a target has checked, with each name in it resolved."""

    # With the new settings, but not yet the new images. It has no reference if nothing holds those settings yet.
    start: Version
    images: Sequence[VersionImage]
    settings: SettingsChange | None = None
    # Beside the images, and without any value that may be a secret.
    differences: Sequence[str] = ()


class Strategy(StrEnum):
    # These five make a new group.
    NONE = "none"
    HIGHLANDER = "highlander"
    RED_BLACK = "redblack"
    ROLLING_RED_BLACK = "rollingredblack"
    WEIGHTED = "weighted"
    # These three change a group in place.
    TERMINATE_FIRST = "terminate-first"
    LAUNCH_FIRST = "launch-first"
    NATIVE = "native"
    # This one shifts the traffic to a temporary twin, and changes the group in place meanwhile.
    TWIN = "twin"
    # This one brings back a group that was kept.
    SWITCH = "switch"


class OnFailure(Enum):
    UNDO = auto()
    # Keep the new group, out of service.
    DISABLE = auto()
    # Leave everything as it is, for inspection.
    LEAVE = auto()


@dataclass(frozen=True)
class HealthRule:
    """When a group counts as healthy."""

    # Of the desired size. None is a rollback's: all of a small group, and nearly all of a large one.
    percentage: int | None = 100
    # Whose word counts: Amazon, ecs, LoadBalancer, TargetGroup. None means everyone's.
    providers: Collection[str] | None = None


@dataclass(frozen=True)
class Batches:
    """Which instances terminate-first replaces, and how many at once."""

    size: int = 1
    order: Literal["oldest", "newest", "given"] = "oldest"
    instances: Sequence[str] = ()
    # None means all.
    limit: int | None = None
    pause_seconds: float = 0


@dataclass(frozen=True)
class StrategyOptions:
    """Each strategy reads those that apply to it."""

    delay_before_disable: float = 0
    scale_down: bool = False
    delay_before_scale_down: float = 0
    # Whether old groups are emptied, but for one that is idle and is the one to go back to.
    empties_older: bool = False
    # 0 keeps all.
    max_remaining: int = 0
    percentages: Sequence[int] = ()
    # -1 allows any number.
    max_initial: int = 1
    shift: Shift = field(default_factory=Shift)
    batches: Batches = Batches()


@dataclass(frozen=True)
class Release:
    state: ServiceState
    # None where a request describes a whole new group, whose version is known once it has been made.
    version: Version | None
    strategy: Strategy
    watch: Watch | None = None
    # The images that a deploy puts in. With none, `version` is an earlier one that is to run exactly as it did.
    new_images: Sequence[VersionImage] = ()
    options: StrategyOptions = field(default_factory=StrategyOptions)
    health: HealthRule = HealthRule()
    on_failure: OnFailure = OnFailure.UNDO
    # The groups that the traffic guard need not protect.
    exempt: Collection[str] = ()
    # What a deploy changes beside `new_images`, which is then never empty.
    new_settings: SettingsChange | None = None
    # Whether what runs is replaced though it has `version` already.
    restarts: bool = False


@dataclass(frozen=True)
class ReleaseResult:
    """What a region has committed to."""

    group: str
    capacity: Capacity
    watch: WatchReport | None = None
    # What follows the commit, in order: lowering a pinned minimum, then getting rid of old groups.
    unpinning: Sequence[CleanupTask] = ()
    clean_up: Sequence[CleanupTask] = ()
    # The groups that `clean_up` destroys.
    doomed: Sequence[Any] = ()
    # As a fresh read showed it.
    version: Version | None = None
    # False where everything was as asked already.
    changed: bool = True
