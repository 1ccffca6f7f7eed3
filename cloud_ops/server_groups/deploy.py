"""createServerGroup, but for what a provider's groups are made of."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cloud_ops import naming
from cloud_ops.inputs import Fields
from cloud_ops.operation import Credentials
from cloud_ops.server_groups.base import ServerGroupOperation
from cloud_ops.server_groups.deploy_input import DeployInput
from cloud_ops.server_groups.guard import EVERYTHING, Newcomer, guard_traffic
from cloud_ops.server_groups.interface import Launch, ServerGroups, Update
from cloud_ops.server_groups.rollout import Rollout
from cloud_ops.strategies import STRATEGIES, Strategy
from providers.outcomes import Notice, OperationFailed, invalid
from providers.server_groups import EMPTY, Capacity, ServerGroup
from providers.steps import Location


class StrategyInput(DeployInput):
    """What a provider's input extends. Strategies themselves know only DeployInput."""

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if not atomic and self.strategy not in STRATEGIES:
            yield invalid("strategy", f"The strategy {self.strategy!r} is not supported. Use {', '.join(STRATEGIES)}.")


Deploy = TypeVar("Deploy", bound=StrategyInput)


class Deployment(Fields):
    cloud_provider: str
    account: str
    location: str
    server_group_name: str
    capacity: Capacity


class DeployOutput(Fields):
    server_group_name_by_region: dict[str, str] = {}
    server_group_names: list[str] = []
    """Each as region:name."""
    ancestor_server_group_name_by_region: dict[str, str] = {}
    """The source of each new group."""
    deployments: list[Deployment] = []


@dataclass(frozen=True)
class SourceGroup:
    at: Location
    group: Any


def default_source(cluster: list[ServerGroup], for_capacity: bool) -> ServerGroup | None:
    candidates = [group for group in cluster if not group.disabled] or cluster
    if for_capacity:
        return max(candidates, key=lambda group: len(group.instances), default=None)
    return candidates[-1] if candidates else None


class DeployOperation(ServerGroupOperation[Deploy, DeployOutput], Generic[Deploy]):
    abilities = ("create", "enable", "disable", "resize", "destroy", "update")

    @abstractmethod
    async def prepare(self, input: Deploy, groups: ServerGroups[Any], source: SourceGroup | None) -> Launch:
        """Checks everything that the group refers to, and writes nothing."""

    async def prepare_update(self, input: Deploy, groups: ServerGroups[Any], group: Any) -> Update:
        """Like `prepare`, for a strategy that changes a group in place."""
        message = f"The strategy {input.strategy!r} is not supported on {self.cloud_provider}."
        raise OperationFailed("UNSUPPORTED", message, "strategy")

    async def clusters(self, input: Deploy, credentials: Credentials) -> list[tuple[str, str]]:
        return [(region, input.cluster) for region in input.zones_by_region]

    async def deploy(self, input: Deploy, credentials: Credentials) -> DeployOutput:
        self.refuse_unsupported(input)
        strategy = self._strategy(input)
        rollouts: list[Rollout] = []
        problems: list[Notice] = []
        for region in input.zones_by_region:
            try:
                rollouts.append(await self._plan_region(input, self.groups(credentials, region), strategy))
            except OperationFailed as failure:
                problems += failure.notices
        if problems:
            raise OperationFailed.of(problems)

        for done, rollout in enumerate(rollouts, start=1):
            clean_up = await strategy.roll_out(rollout)
            self.context.output = self._output(rollouts[:done])
            await self.context.finish([*rollout.unpinning, *clean_up])
        return self._output(rollouts)

    def _strategy(self, input: Deploy) -> Strategy:
        if self.context.atomic and input.strategy != "none":
            message = f"An atomic operation runs no strategy, so {input.strategy} is left to the caller."
            self.context.warn("FIELD_IGNORED", message, "strategy")
        return STRATEGIES["none" if self.context.atomic else input.strategy]

    async def _plan_region(self, input: Deploy, groups: ServerGroups[Any], strategy: Strategy) -> Rollout:
        listed = await groups.matching(naming.cluster_pattern(input.cluster))
        existing = [group for group in listed if not group.deleting]
        source = await self._source(input, groups, existing)
        launch = await self.prepare(input, groups, source)
        rollout = Rollout(
            groups=groups,
            input=input,
            launch=launch,
            name=self._name(input, groups, listed),
            capacity=self._capacity(input, groups, source),
            source=source.group if source else None,
            existing=existing,
        )
        if strategy.replaces_old_groups:
            newcomer = Newcomer(rollout.goal.units if launch.starts_enabled else 0, launch.balanced)
            removed = {group.name: EVERYTHING for group in existing}
            await guard_traffic(groups, removed, newcomer=newcomer, listed=existing)
        return rollout

    async def _source(self, input: Deploy, groups: ServerGroups[Any], existing: list[Any]) -> SourceGroup | None:
        named = input.source
        if named.server_group_name is None:
            group = None if self.context.atomic else default_source(existing, input.wants_source_capacity(False))
            return SourceGroup(at=groups.at, group=group) if group else None
        elsewhere = groups.credentials.model_copy(update={"name": named.account or groups.at.account})
        holder = self.groups(elsewhere, named.region or groups.at.region)
        group = await holder.find(named.server_group_name)
        if group and not group.deleting:
            return SourceGroup(at=holder.at, group=group)
        message = f"There is no source {named.server_group_name} in {holder.at}, so nothing is copied from it."
        self.context.warn("SOURCE_MISSING", message, "source")
        return None

    def _capacity(self, input: Deploy, groups: ServerGroups[Any], source: SourceGroup | None) -> Capacity:
        if input.wants_source_capacity(self.context.atomic):
            if source:
                capacity: Capacity = source.group.capacity
                return capacity
            if not input.prefer_source_capacity or input.capacity.is_empty():
                raise OperationFailed(
                    "NOT_FOUND",
                    f"{input.cluster} in {groups.at} has no group to take the capacity from. "
                    "For a first deploy, give capacity and set preferSourceCapacity.",
                    "useSourceCapacity",
                )
        return input.capacity.over(EMPTY)

    def _name(self, input: Deploy, groups: ServerGroups[Any], listed: list[Any]) -> str:
        if input.ignore_sequence:
            name, field = input.cluster, "ignoreSequence"
        elif input.sequence is not None:
            name, field = naming.group_name(input.cluster, input.sequence), "sequence"
        else:
            return groups.next_name(input.cluster, listed)
        if any(group.name == name for group in listed):
            raise OperationFailed("NAME_TAKEN", f"{name} already exists in {groups.at}. Leave out {field}.", field)
        return name

    def _output(self, rollouts: list[Rollout]) -> DeployOutput:
        by_region = {rollout.groups.at.region: rollout for rollout in rollouts}
        return DeployOutput(
            server_group_name_by_region={region: each.name for region, each in by_region.items()},
            server_group_names=[f"{region}:{each.name}" for region, each in by_region.items()],
            ancestor_server_group_name_by_region={
                region: each.source.name for region, each in by_region.items() if each.source
            },
            deployments=[
                Deployment(
                    cloud_provider=self.cloud_provider,
                    account=each.groups.at.account,
                    location=region,
                    server_group_name=each.name,
                    capacity=each.capacity,
                )
                for region, each in by_region.items()
            ],
        )
