"""createServerGroup and cloneServerGroup as formats 1 and 2 had them: the same engine, with marks for a record."""

from typing import Any, ClassVar

from cloud_ops.compat.marks_journal import MarksJournal
from cloud_ops.compat.version_marks import deploying_in_place, noting_outgoing
from cloud_ops.core.operation import Credentials
from cloud_ops.core.saga import CleanupTask
from cloud_ops.operations.spinnaker.ec2.clone_server_group import CloneServerGroup
from cloud_ops.operations.spinnaker.ec2.create_server_group import CreateServerGroup
from cloud_ops.operations.spinnaker.ecs.clone_server_group import CloneEcsServerGroup
from cloud_ops.operations.spinnaker.ecs.create_server_group import CreateEcsServerGroup
from cloud_ops.operations.spinnaker.server_groups.create_server_group import DeployOperation
from cloud_ops.release.group_target import GroupTarget, with_capacity
from cloud_ops.release.model import ReleaseResult, ServiceState, Strategy
from cloud_ops.release.new_group import NewGroup
from cloud_ops.release.run import RegionRelease
from cloud_ops.release.strategies import IN_PLACE, NEW_GROUP
from cloud_ops.release.strategies.in_place import InPlace


class DeployJournal(MarksJournal):
    """Also holds what the request said that the marks depend on."""

    # Whether to note what the old group ran even though that group is kept.
    of_service = False
    container: str | None = None
    is_last_region = True


class _NotingOutgoing(NewGroup):
    async def take_over(self) -> list[CleanupTask]:
        journal = self.target.journal
        assert isinstance(journal, DeployJournal)
        journal.making = self
        destroyed = self.release.strategy is Strategy.HIGHLANDER
        async with noting_outgoing(
            self, destroyed=destroyed, of_service=journal.of_service, container=journal.container
        ):
            return await super().take_over()  # type: ignore[safe-super]


class _NotingVersions(InPlace):
    async def roll_out(self) -> ReleaseResult:
        async with deploying_in_place(with_capacity(self.target), self.source):
            return await super().roll_out()

    async def confirm(self, *, waited: bool) -> None:
        assert isinstance(self.target.journal, DeployJournal)
        if not (self.target.journal.is_last_region or self.context.began_under_v1):
            await super().confirm(waited=waited)


class WithMarks(DeployOperation[Any]):
    version = 1
    role = None
    new_group_strategies: ClassVar = {
        name: type(each.__name__, (_NotingOutgoing, each), {}) for name, each in NEW_GROUP.items()
    }
    in_place_strategies: ClassVar = {
        name: type(each.__name__, (_NotingVersions, each), {}) for name, each in IN_PLACE.items()
    }

    # The clone of a service sets these two.
    of_service = False
    container: str | None = None

    def groups(self, credentials: Credentials, region: str) -> GroupTarget[Any]:
        groups = super().groups(credentials, region)
        journal = groups.journal = DeployJournal(groups)
        journal.of_service, journal.container = self.of_service, self.container
        return groups

    async def state_of(
        self, input: Any, groups: GroupTarget[Any], cluster: str, existing: list[Any] | None = None
    ) -> ServiceState:
        assert isinstance(groups.journal, DeployJournal)
        committed = [each.location for each in self._committed(input)]
        groups.journal.is_last_region = [each for each in input.zones_by_region if each not in committed][
            -1
        ] == groups.at.region
        return ServiceState(cluster, existing or [])

    async def finishing(self, input: Any, credentials: Credentials) -> list[RegionRelease]:
        return []


class CreateServerGroupV1(WithMarks, CreateServerGroup):
    pass


class CloneServerGroupV1(WithMarks, CloneServerGroup):
    pass


class CreateEcsServerGroupV1(WithMarks, CreateEcsServerGroup):
    pass


class CloneEcsServerGroupV1(WithMarks, CloneEcsServerGroup):
    pass
