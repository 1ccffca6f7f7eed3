"""What the engine may ask of every provider. It never asks which provider it is."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import ClassVar, Generic, Literal, Self, TypeVar

from cloud_ops.core import naming
from cloud_ops.core.context import Context
from cloud_ops.core.operation import Credentials
from cloud_ops.core.reading import read_confirming_absence
from cloud_ops.core.shown import Intent
from cloud_ops.release.capabilities import Monitoring, RecordStore, Weights
from cloud_ops.release.changes import Update
from cloud_ops.release.followers import Followers
from cloud_ops.release.history import History
from cloud_ops.release.journal import Journal
from cloud_ops.release.model import Draft, Release, Strategy, VersionChange
from cloud_ops.release.temporary import BorrowedLimits, Held, Protected
from providers.logs import LogExcerpt
from providers.outcomes import Change, OperationFailed
from providers.server_groups import Health, HealthGoal, Image, ServerGroup
from providers.service_names import NameSearch, NamesFound
from providers.versions import GroupVersions, Sighting, Version, VersionImage

G = TypeVar("G", bound=ServerGroup)

Ability = Literal[
    "read", "versions", "record", "create", "enable", "disable", "resize", "destroy", "update", "watch", "mend"
]


class Target(ABC, Generic[G]):
    """One provider in one account and region: what its services run, and how to change that in place.

    Weights are optional, and capacity is in `GroupTarget`.
    """

    cloud_provider: ClassVar[str]
    # As people call it.
    title: ClassVar[str]
    # How it changes a group in place without losing capacity.
    in_place: ClassVar[Strategy]
    iam_actions: ClassVar[dict[Ability, tuple[str, ...]]]
    # Why the provider cannot honour a field, by its dotted wire name. Any value but the default is refused up front.
    unsupported: ClassVar[Mapping[str, str]] = {}
    has_weights: ClassVar[bool] = False
    # Says what its services are instead, if it is no `GroupTarget`. It follows a service's name in a refusal.
    lacks_capacity: ClassVar[str] = ""

    def __init__(self, context: Context, credentials: Credentials, region: str, scope: str | None = None) -> None:
        """`scope` chooses among services that have one name, as an ECS cluster does."""
        self.context = context
        self.credentials = credentials
        self.at = credentials.at(region)
        self.scope = scope
        # Reading a service's state replaces it with one that is kept in the cloud.
        self.journal = Journal()
        # A rollback has nothing better to fall back on, so it waits out launch failures that would end a deploy.
        self.rolling_back = False

    def intend_to_remove(self, name: str, units: int) -> None:
        """Holds the run to the loss of capacity that a person was shown, if one was."""
        if units > 0:
            self.context.intend(Intent(region=self.at.region, name=name, removes=units))

    @abstractmethod
    async def find_names(self, search: NameSearch) -> NamesFound: ...

    @abstractmethod
    async def matching(self, pattern: str) -> list[G]:
        """Oldest first, those being deleted included."""

    @abstractmethod
    async def look_up(self, name: str) -> G | None:
        """One read, which may be stale."""

    @abstractmethod
    async def health(self, groups: Sequence[G]) -> dict[str, Health]: ...

    @abstractmethod
    async def await_healthy(self, name: str, goal: HealthGoal, at_most_seconds: float | None = None) -> None: ...

    @abstractmethod
    async def images(self, groups: Sequence[G]) -> dict[str, str | None]:
        """Each group's own image, as its settings name it."""

    @abstractmethod
    async def versions(self, groups: Sequence[G]) -> dict[str, GroupVersions]: ...

    async def versions_of(self, name: str) -> GroupVersions | None:
        """One read by name, which may be stale, where that is cheaper than to read the group and then its versions."""
        return None

    async def past_versions(
        self, group: G, current: Version, known: Version | None, since: datetime | None
    ) -> list[Sighting]:
        """What the platform knows of the group's versions, oldest first: all, or those after `known` and `since`."""
        return []

    @abstractmethod
    async def find_versions(self, group: G, references: Sequence[str]) -> list[Version | None]:
        """None for each that is gone."""

    @abstractmethod
    async def draft(self, service: str, group: G, base: Version, change: VersionChange) -> Draft:
        """Says what a change makes of the group's version, `base`, and refuses one that cannot be deployed here."""

    async def images_to_amend(self, service: str, base: Version, change: VersionChange) -> list[VersionImage]:
        """What a change's images would be put in the place of."""
        return list(base.images)

    async def unshipped(self, base: Version, history: History) -> str | None:
        """The reference of settings that another tool has prepared for the service, and that never ran."""
        return None

    @abstractmethod
    async def compare(self, before: Version, after: Version) -> list[str]:
        """What differs beside the images, without any value that may be a secret."""

    @abstractmethod
    async def update(self, group: G, release: Release) -> Update:
        """Checks that the group can be given the release's version in place, and writes nothing."""

    async def failure_log(self, name: str, container: str | None, since: datetime) -> LogExcerpt | None:
        """The log of something new in the named group that did not become healthy."""
        return None

    def without_hold(self, group: G) -> G:
        """The group as `put_back` will leave it, once it has lifted a hold."""
        return group

    async def put_back(self, group: G, change: Held | Protected | BorrowedLimits) -> None:
        """Takes back a change that a stopped run made, unless someone has since."""

    @abstractmethod
    def record_name(self, service: str, groups: Sequence[G], new_in: str | None = None) -> str:
        """Where `store` keeps the service's record. `new_in` is the scope of one that has no group yet."""

    @property
    @abstractmethod
    def store(self) -> RecordStore: ...

    @abstractmethod
    def monitoring(self, name: str) -> Monitoring:
        """For watching the named group."""

    @property
    def weights(self) -> Weights:
        raise OperationFailed("UNSUPPORTED", "This provider cannot move traffic by weights.", "strategy")

    async def keep_settings(self, heir: str, doomed: Sequence[G], versions: Sequence[Version]) -> dict[str, str]:
        """Makes these versions' settings outlast the doomed groups. Returns the new reference for each that moved."""
        return {}

    async def growth_by_policies(self, name: str, since: datetime) -> int:
        """The units that scaling policies have added to whatever size they found."""
        return 0

    def refuse_if_foreign(self, group: G) -> None:
        """Fails if something other than the platform deploys the group."""

    def followers(self) -> Followers | None:
        """What else would run a version as soon as it is made, if this provider has such things."""
        return None

    def follows(self, group: G) -> str | None:
        """What the group runs the newest version of, if it is a follower."""
        return None

    async def leaders(self, group: G, history: History, running: Version) -> list[History]:
        """The records of the services whose releases change what the group runs."""
        return []

    def why_unverified(self, group: G) -> str:
        """Why nothing has run the version of a group that has no capacity."""
        return f"{group.name} in {self.at} has a size of 0, so nothing shows that this version works."

    async def image(self, name_or_id: str) -> Image | None:
        """By default, an image is known by its address alone."""
        return Image(id=name_or_id, name=name_or_id)

    def elsewhere(self, account: str | None, region: str | None) -> Self:
        """For reading a source."""
        credentials = self.credentials.model_copy(update={"name": account or self.at.account})
        return type(self)(self.context, credentials, region or self.at.region)

    async def cluster(self, cluster: str) -> list[G]:
        """Oldest first, without those being deleted."""
        return [group for group in await self.with_those_being_deleted(cluster) if not group.deleting]

    async def others(self, cluster: str, name: str) -> list[G]:
        return [group for group in await self.cluster(cluster) if group.name != name]

    async def with_those_being_deleted(self, cluster: str) -> list[G]:
        return await self.matching(naming.cluster_pattern(cluster))

    async def find(self, name: str) -> G | None:
        """The named group. It is missing only if two reads agree."""
        return await read_confirming_absence(self.context, partial(self.look_up, name), what=name)

    async def find_cluster(self, cluster: str) -> list[G]:
        """The cluster's groups. It is empty only if two reads agree."""
        return await read_confirming_absence(self.context, partial(self.cluster, cluster), what=cluster)

    async def fresh(self, name: str) -> G:
        """A group that was seen earlier, as it is after this operation's writes."""
        await self.context.let_reads_catch_up()
        return await self.untouched(name)

    async def untouched(self, name: str) -> G:
        """Like `fresh`, without its delay, for a group of which this operation has changed nothing but the marks."""
        group = await self.find(name)
        if group is None or group.deleting:
            raise OperationFailed("NOT_FOUND", f"Someone else has deleted {name} in {self.at}.")
        return group

    def goal(self, units: int, providers: Collection[str] | None = None) -> HealthGoal:
        """`providers` is Spinnaker's interestingHealthProviderNames."""
        return HealthGoal(
            units=units,
            classic=providers is None or "LoadBalancer" in providers,
            target_groups=providers is None or "TargetGroup" in providers,
            platform=providers is None or bool(providers),
            since=self.context.now(),
            follows_size=self.context.undoing,
            outlasts_failures=self.context.undoing or self.rolling_back,
        )

    def change(self, name: str, detail: str) -> Change:
        return self.at.change("serverGroup", name, detail)
