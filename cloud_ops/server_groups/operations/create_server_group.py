"""The provider-independent part of createServerGroup."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from cloud_ops import naming
from cloud_ops.inputs import Fields
from cloud_ops.operation import Credentials
from cloud_ops.saga import CleanupTask
from cloud_ops.server_groups.deploy_input import DeployInput
from cloud_ops.server_groups.guard import EVERYTHING, Newcomer, guard_traffic, warn_of_deserted_balancers
from cloud_ops.server_groups.interface import Ability, Launch, ServerGroups, Update
from cloud_ops.server_groups.operation import ServerGroupOperation
from cloud_ops.server_groups.rollout import Rollout
from cloud_ops.server_groups.strategies import STRATEGIES, Strategy
from cloud_ops.server_groups.strategies.rolling_push import RollingPush
from providers.outcomes import INVALID_INPUT, Notice, OperationFailed
from providers.server_groups import EMPTY, Capacity, ServerGroup
from providers.steps import Location


class StrategyInput(DeployInput):
    """What a provider's input extends. Strategies themselves know only DeployInput."""

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if not (atomic or self.in_place(atomic) or self.strategy in STRATEGIES):
            message = f"The strategy {self.strategy!r} is not supported. Use {', '.join(STRATEGIES)} or rollingpush."
            spinnakers = self.strategy in ("custom", "monitored")
            yield Notice(code="UNSUPPORTED" if spinnakers else INVALID_INPUT, message=message, field="strategy")


Deploy = TypeVar("Deploy", bound=StrategyInput)
Plan = TypeVar("Plan")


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
    in_place: bool = False
    """True after rollingpush: these groups were there before."""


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
    """Creates a server group in each region by a strategy. A provider supplies `prepare`."""

    abilities: ClassVar[tuple[Ability, ...]] = ("create", "enable", "disable", "resize", "destroy", "update")

    @abstractmethod
    async def prepare(self, input: Deploy, groups: ServerGroups[Any], source: SourceGroup | None) -> Launch:
        """Checks everything that the group refers to, and writes nothing."""

    async def prepare_update(self, input: Deploy, groups: ServerGroups[Any], group: Any) -> Update:
        """Like `prepare`, for a strategy that changes a group in place."""
        message = f"The strategy {input.strategy!r} is not supported on {self.cloud_provider}."
        raise OperationFailed("UNSUPPORTED", message, "strategy")

    async def clusters(self, input: Deploy, credentials: Credentials) -> list[tuple[str, str]]:
        changed = input.source.server_group_name if input.in_place(self.context.atomic) else None
        return [(region, naming.cluster_of(changed) if changed else input.cluster) for region in input.zones_by_region]

    async def deploy(self, input: Deploy, credentials: Credentials) -> DeployOutput:
        self.refuse_unsupported(input)
        if input.in_place(self.context.atomic):
            return await self._push(input, credentials)
        strategy = self._strategy(input)
        rollouts = await self._plan(input, credentials, lambda groups: self._plan_rollout(input, groups, strategy))
        postponed: list[CleanupTask] = []
        for done, rollout in enumerate(rollouts, start=1):
            if done > 1 and input.inherits_capacity(self.context.atomic):
                await self._follow_source(input, rollout)
            clean_up = await strategy.roll_out(rollout)
            self.context.output = self._output(rollouts[:done])
            if any(later.launch.copies_from == rollout.groups.at for later in rollouts[done:]):
                postponed, clean_up = self.context.postpone(clean_up), []
            await self.context.finish([*rollout.unpinning, *clean_up])
        await self.context.finish(postponed)
        return self._output(rollouts)

    async def source_for(self, input: Deploy, groups: ServerGroups[Any], existing: list[Any]) -> SourceGroup | None:
        named = input.source
        if named.server_group_name is None:
            group = None if self.context.atomic else default_source(existing, input.wants_source_capacity(False))
            return SourceGroup(at=groups.at, group=group) if group else None
        holder = groups.elsewhere(named.account, named.region)
        group = await holder.find(named.server_group_name)
        if group and not group.deleting:
            return SourceGroup(at=holder.at, group=group)
        message = f"There is no source {named.server_group_name} in {holder.at}, so nothing is copied from it."
        self.context.warn("SOURCE_MISSING", message, "source")
        return None

    def capacity_for(self, input: Deploy, groups: ServerGroups[Any], source: SourceGroup | None) -> Capacity:
        rolling, given = input.is_rolling(self.context.atomic), input.capacity.over(EMPTY)
        asked = input.wants_source_capacity(self.context.atomic)
        if source and (asked or (rolling and source.group.capacity.desired)):
            capacity: Capacity = source.group.capacity
            if not asked and input.capacity.over(capacity) != capacity:
                message = f"rollingredblack takes the capacity of {source.group.name}: {capacity}."
                self.context.warn("FIELD_IGNORED", message, "capacity")
            return capacity
        if input.capacity.is_empty() or (asked and not input.prefer_source_capacity):
            remedy = "give capacity and set preferSourceCapacity" if asked else "give capacity"
            raise OperationFailed(
                "NOT_FOUND",
                f"{input.cluster} in {groups.at} has no group to take the capacity from. For a first deploy, {remedy}.",
                "useSourceCapacity" if asked else "capacity",
            )
        return given

    async def _push(self, input: Deploy, credentials: Credentials) -> DeployOutput:
        self._warn_of_unused_fields(input, RollingPush.fields)
        for field in input.model_dump(by_alias=True, exclude_defaults=True, include={"capacity", "sequence"}):
            self.context.warn("FIELD_IGNORED", f"rollingpush makes no group, so {field} has no effect.", field)
        pushes = await self._plan(input, credentials, lambda groups: self._plan_push(input, groups))
        for done, push in enumerate(pushes, start=1):
            await push.roll_out()
            self.context.output = self._output(pushes[:done])
            self.context.commit()
        return self._output(pushes)

    async def _plan(
        self, input: Deploy, credentials: Credentials, plan: Callable[[ServerGroups[Any]], Awaitable[Plan]]
    ) -> list[Plan]:
        """Checks every region before any is changed."""
        plans: list[Plan] = []
        problems: list[Notice] = []
        for region in input.zones_by_region:
            try:
                plans.append(await plan(self.groups(credentials, region)))
            except OperationFailed as failure:
                problems += failure.notices
        if problems:
            raise OperationFailed.of(problems)
        return plans

    def _strategy(self, input: Deploy) -> Strategy:
        if not self.context.atomic:
            self._warn_of_unused_fields(input, STRATEGIES[input.strategy].fields)
        elif input.strategy != "none":
            message = f"An atomic operation runs no strategy, so {input.strategy} is left to the caller."
            self.context.warn("FIELD_IGNORED", message, "strategy")
        return STRATEGIES["none" if self.context.atomic else input.strategy]

    def _warn_of_unused_fields(self, input: Deploy, used: tuple[str, ...]) -> None:
        optional = {field for each in STRATEGIES.values() for field in each.fields}
        for field in input.model_dump(by_alias=True, exclude_defaults=True):
            if field in optional | {*RollingPush.fields, "pipelineBeforeCleanup"} and field not in used:
                self.context.warn("FIELD_IGNORED", f"{field} has no effect with the strategy {input.strategy}.", field)

    async def _plan_rollout(self, input: Deploy, groups: ServerGroups[Any], strategy: Strategy) -> Rollout:
        listed = await groups.matching(naming.cluster_pattern(input.cluster))
        existing = [group for group in listed if not group.deleting]
        source = await self.source_for(input, groups, existing)
        launch = await self.prepare(input, groups, source)
        rollout = Rollout(
            groups=groups,
            input=input,
            launch=launch,
            name=self._name(input, groups, listed),
            capacity=self.capacity_for(input, groups, source),
            source=source.group if source else None,
            existing=existing,
        )
        if not (rollout.capacity.desired or input.capacity.desired == 0):
            self.context.warn("NO_CAPACITY", f"{rollout.name} gets no instances: its desired size is 0.", "capacity")
        strategy.check(rollout)
        if strategy.replaces_old_groups:
            newcomer = Newcomer(rollout.goal.units if launch.starts_enabled else 0, bool(launch.balancers))
            removed = {group.name: EVERYTHING for group in existing}
            await guard_traffic(groups, removed, input.deployed.get(groups.at.region, []), newcomer, existing)
            warn_of_deserted_balancers(self.context, existing, launch.balancers)
        return rollout

    async def _follow_source(self, input: Deploy, rollout: Rollout) -> None:
        """Raises the new group's size if its source has grown.

        Earlier regions may have taken hours, and this one's source may have scaled out since it was read.
        """
        groups, source = rollout.groups, rollout.source
        current = await groups.look_up(source.name) if source else None
        # A source in another region or account may have a namesake here.
        same = source and current and current.created == source.created
        if source and current and same and current.capacity.desired > source.capacity.desired:
            rollout.capacity = self.capacity_for(input, groups, SourceGroup(at=groups.at, group=current))
            rollout.existing = [current if group.name == current.name else group for group in rollout.existing]

    async def _plan_push(self, input: Deploy, groups: ServerGroups[Any]) -> RollingPush:
        named = input.source
        if groups.elsewhere(named.account, named.region).at != groups.at:
            message = f"rollingpush changes its source, which must therefore be in {groups.at}."
            raise OperationFailed(INVALID_INPUT, message, "source")
        if named.server_group_name:
            group = await groups.find(named.server_group_name)
        else:
            group = default_source(await groups.find_cluster(input.cluster), for_capacity=False)
        if group is None or group.deleting:
            message = (
                f"There is no {named.server_group_name or input.cluster} in {groups.at} for rollingpush to change."
            )
            raise OperationFailed("NOT_FOUND", message, "source")
        if group.disabled:
            message = f"{group.name} in {groups.at} is disabled. Enable it first, or deploy a new group."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "source")
        push = RollingPush(groups, input, await self.prepare_update(input, groups, group), group)
        await push.check()
        return push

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

    def _output(self, rollouts: Sequence[Rollout | RollingPush]) -> DeployOutput:
        by_region = {rollout.groups.at.region: rollout for rollout in rollouts}
        return DeployOutput(
            in_place=isinstance(rollouts[0], RollingPush),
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
