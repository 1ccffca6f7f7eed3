"""The provider-independent part of createServerGroup: it translates the request into a release for each region."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Generic, Literal, TypeVar

from cloud_ops.core import naming
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.operation import Credentials
from cloud_ops.core.saga import CleanupTask
from cloud_ops.operations.spinnaker.server_groups.deploy_input import DeployInput
from cloud_ops.operations.spinnaker.server_groups.deploy_output import Deployment, DeployOutput
from cloud_ops.operations.spinnaker.server_groups.operation import ServerGroupOperation, read_real_size
from cloud_ops.operations.strategy_fields import warn_of_unused_fields
from cloud_ops.release.changes import Launch, SourceGroup, Update
from cloud_ops.release.clean_up import CleanUp
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.history import Kind
from cloud_ops.release.model import Release, ReleaseResult, ServiceState, Strategy
from cloud_ops.release.new_group import NewGroup, launch_goal
from cloud_ops.release.planning import begin_deploy, intend, start_finishing
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.run import RegionRelease, run_waves
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.state import read_state
from cloud_ops.release.strategies import IN_PLACE, NEW_GROUP
from cloud_ops.release.strategies.in_place import InPlace
from cloud_ops.release.target import Ability
from cloud_ops.release.target_group_pair import join_side_of
from providers.outcomes import INVALID_INPUT, Notice, OperationFailed
from providers.server_groups import EMPTY, Capacity, ServerGroup

Deploy = TypeVar("Deploy", bound=DeployInput)


def default_source(cluster: list[ServerGroup], for_capacity: bool) -> ServerGroup | None:
    candidates = [group for group in cluster if not group.disabled] or cluster
    if for_capacity:
        return max(candidates, key=lambda group: len(group.instances), default=None)
    return candidates[-1] if candidates else None


class DeployOperation(ServerGroupOperation[Deploy, DeployOutput], Generic[Deploy]):
    """Creates a server group in each region by a strategy. A provider supplies `prepare`."""

    version = 2
    role: ClassVar[Literal["deploy", "rollback"] | None] = "deploy"
    abilities: ClassVar[tuple[Ability, ...]] = (
        "create",
        "enable",
        "disable",
        "resize",
        "destroy",
        "update",
        "watch",
        "record",
        "mend",
    )
    # What the provider means by rollingpush.
    push: ClassVar[Strategy]
    new_group_strategies: ClassVar[dict[Strategy, type[NewGroup]]] = NEW_GROUP
    in_place_strategies: ClassVar[dict[Strategy, type[InPlace]]] = IN_PLACE

    @abstractmethod
    async def prepare(self, input: Deploy, groups: Any, source: SourceGroup | None) -> Launch:
        """Checks everything that the group refers to, and writes nothing."""

    async def prepare_update(self, input: Deploy, groups: Any, release: Release, group: Any) -> Update:
        """Like `prepare`, for a strategy that changes a group in place."""
        message = f"The strategy {input.strategy!r} is not supported on {self.cloud_provider}."
        raise OperationFailed("UNSUPPORTED", message, "strategy")

    def scope_of(self, input: Deploy) -> str | None:
        """Where a cluster's first group goes, on a provider that has more than one place in a region."""
        return None

    async def clusters(self, input: Deploy, credentials: Credentials) -> list[tuple[str, str]]:
        changed = input.source.server_group_name if input.in_place(self.context.atomic) else None
        return [(region, naming.cluster_of(changed) if changed else input.cluster) for region in input.zones_by_region]

    async def deploy(self, input: Deploy, credentials: Credentials) -> DeployOutput:
        self.refuse_unsupported(input)
        unfinished = await self._take_over_earlier_run(input, credentials)
        self._warn_of_unused_fields(input)
        rollouts = await self._plan(input, credentials)
        regions = await self.finishing(input, credentials)
        for turn, rollout in enumerate(rollouts):
            if isinstance(rollout.target.journal, ServiceJournal):
                await begin_deploy(rollout.target.journal, rollout)
            copies_from = rollout.launch.copies_from if isinstance(rollout, NewGroup) else None
            regions.append(RegionRelease(rollout.target, partial(self._start, rollout, turn), copies_from))
        report = await run_waves(self.context, [[each] for each in regions], finally_=unfinished)
        done = [(each, result) for each in rollouts if (result := report.committed.get(each.target))]
        if done or report.tripped:
            self.context.output = output = self._output(input, done)
            output.watches.extend(report.tripped.values())
        report.raise_failure()
        return self._output(input, done)

    async def state_of(
        self, input: Deploy, groups: GroupTarget[Any], cluster: str, existing: list[Any] | None = None
    ) -> ServiceState:
        """An atomic caller finishes the release itself, so to the record it is another tool."""
        if self.context.atomic:
            return ServiceState(cluster, existing or [])
        existing = await groups.cluster(cluster) if existing is None else existing
        journal = await ServiceJournal.open(groups, cluster, existing, required=True, new_in=self.scope_of(input))
        state = await read_state(journal, cluster, existing)
        journal.close_on_failure(self.context, Kind.DEPLOY, state.current)
        intend(groups, state, None)
        return state

    async def finishing(self, input: Deploy, credentials: Credentials) -> list[RegionRelease]:
        """The regions that the run before this retry had committed, but may not have recorded."""
        regions = []
        for done in [] if self.context.atomic else self._committed(input):
            groups, cluster = self.groups(credentials, done.location), naming.cluster_of(done.server_group_name)
            existing = await groups.cluster(cluster)
            journal = await ServiceJournal.open(groups, cluster, existing, required=True)
            state = await read_state(journal, cluster, existing)
            if state.history.unfinished:
                regions.append(RegionRelease(groups, partial(start_finishing, journal, state, False)))
        return regions

    async def source_for(self, input: Deploy, groups: GroupTarget[Any], state: ServiceState) -> SourceGroup | None:
        named = input.source
        if named.server_group_name is None:
            group = (
                None
                if self.context.atomic
                else default_source(state.without_strays, input.wants_source_capacity(False))
            )
            return SourceGroup(at=groups.at, group=group) if group else None
        holder = groups.elsewhere(named.account, named.region)
        group = await holder.find(named.server_group_name)
        if group and not group.deleting:
            return await self.as_source(groups, holder, state, group)
        if state.groups and not began_before_v3():
            message = (
                f"There is no source {named.server_group_name} in {holder.at}. "
                f"Name one that exists, such as {state.groups[-1].name}, or leave source out."
            )
            raise OperationFailed("NOT_FOUND", message, "source")
        message = f"There is no source {named.server_group_name} in {holder.at}, so nothing is copied from it."
        self.context.warn("SOURCE_MISSING", message, "source")
        return None

    async def as_source(
        self, groups: GroupTarget[Any], holder: GroupTarget[Any], state: ServiceState, group: Any
    ) -> SourceGroup:
        """The group without what a stopped run left on it, which its successor must not inherit."""
        if holder.at == groups.at and naming.cluster_of(group.name) == state.service:
            return SourceGroup(holder.at, next((each for each in state.groups if each.name == group.name), group))
        return SourceGroup(holder.at, group.model_copy(update={"capacity": await read_real_size(holder, group)}))

    def capacity_for(self, input: Deploy, groups: GroupTarget[Any], source: ServerGroup | None) -> Capacity:
        rolling, given = input.is_rolling(self.context.atomic), input.capacity.over(EMPTY)
        asked = input.wants_source_capacity(self.context.atomic)
        if source and (asked or (rolling and source.capacity.desired)):
            capacity = groups.journal.resting(source)
            if not asked and input.capacity.over(capacity) != capacity:
                message = f"rollingredblack takes the capacity of {source.name}: {capacity}."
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

    async def _start(self, rollout: Rollout[Any], turn: int) -> Rollout[Any]:
        if turn and isinstance(rollout, NewGroup):
            await rollout.catch_up()
        return rollout

    async def _plan(self, input: Deploy, credentials: Credentials) -> list[NewGroup | InPlace]:
        """Checks every region before any is changed."""
        plan = self._plan_push if input.in_place(self.context.atomic) else self._plan_new_group
        rollouts: list[NewGroup | InPlace] = []
        problems: list[Notice] = []
        committed = [each.location for each in self._committed(input)]
        for region in [region for region in input.zones_by_region if region not in committed]:
            self.context.moment.end()
            try:
                with self.context.moment.reusing_reads():
                    rollouts.append(await plan(input, self.groups(credentials, region)))
            except OperationFailed as failure:
                problems += failure.notices
        if problems:
            raise OperationFailed.of(problems)
        return rollouts

    def _release(self, input: Deploy, groups: GroupTarget[Any], state: ServiceState, strategy: Strategy) -> Release:
        return Release(
            state,
            None,
            strategy,
            input.watch,
            options=input.options,
            health=input.health_rule,
            on_failure=input.on_failure,
            exempt=input.deployed.get(groups.at.region, []),
        )

    def _warn_of_unused_fields(self, input: Deploy) -> None:
        context, given = self.context, input.model_dump(by_alias=True, exclude_defaults=True)
        if not (input.in_place(context.atomic) or set(input.regions) <= set(input.zones_by_region)):
            context.warn("FIELD_IGNORED", "regions has no effect beside region or availabilityZones.", "regions")
        if not context.atomic:
            warn_of_unused_fields(context, input.strategy, given)
        elif input.strategy != "none":
            message = f"An atomic operation runs no strategy, so {input.strategy} is left to the caller."
            context.warn("FIELD_IGNORED", message, "strategy")
        for field in ("capacity", "sequence") if input.in_place(context.atomic) else ():
            if field in given:
                context.warn("FIELD_IGNORED", f"rollingpush makes no group, so {field} has no effect.", field)

    async def _plan_new_group(self, input: Deploy, groups: GroupTarget[Any]) -> NewGroup:
        listed = await groups.with_those_being_deleted(input.cluster)
        state = await self.state_of(input, groups, input.cluster, [group for group in listed if not group.deleting])
        source = await self.source_for(input, groups, state)
        launch = await self.prepare(input, groups, source)
        strategy = Strategy.NONE if self.context.atomic else Strategy(input.strategy)
        rollout = await self.new_group_strategies[strategy].prepare(
            groups,
            self._release(input, groups, state, strategy),
            launch,
            await self._name(input, groups, listed),
            source.group if source else None,
            partial(self.capacity_for, input, groups),
            follows_source=input.inherits_capacity(self.context.atomic),
        )
        if not (rollout.capacity.desired or input.capacity.desired == 0):
            self.context.warn("NO_CAPACITY", f"{rollout.name} gets no instances: its desired size is 0.", "capacity")
        return rollout

    async def _plan_push(self, input: Deploy, groups: GroupTarget[Any]) -> InPlace:
        named = input.source
        if groups.elsewhere(named.account, named.region).at != groups.at:
            message = f"rollingpush changes its source, which must therefore be in {groups.at}."
            raise OperationFailed(INVALID_INPUT, message, "source")
        cluster = None if named.server_group_name else await groups.find_cluster(input.cluster)
        group = await groups.find(named.server_group_name or "") if cluster is None else default_source(cluster, False)
        if group is None or group.deleting:
            message = (
                f"There is no {named.server_group_name or input.cluster} in {groups.at} for rollingpush to change."
            )
            raise OperationFailed("NOT_FOUND", message, "source")
        if group.disabled:
            message = f"{group.name} in {groups.at} is disabled. Enable it first, or deploy a new group."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "source")
        state = await self.state_of(input, groups, naming.cluster_of(group.name), cluster)
        group = next((each for each in state.groups if each.name == group.name), group)
        release = self._release(input, groups, state, self.push)
        update = await self.prepare_update(input, groups, release, group)
        return await self.in_place_strategies[self.push].prepare(groups, release, group, update)

    def _committed(self, input: Deploy) -> list[Deployment]:
        """The regions that the run before this retry had committed."""
        done = map(Deployment.model_validate, self.context.earlier.output.get("deployments", []))
        return [each for each in done if each.location in input.zones_by_region]

    async def _take_over_earlier_run(self, input: Deploy, credentials: Credentials) -> list[CleanupTask]:
        """Confirms that what the run before this retry committed still serves, and returns its unfinished clean-up."""
        if committed := self._committed(input):
            self.context.output = self._output(input, [])
        tasks: list[CleanupTask] = []
        checks = []
        for done in committed:
            groups = self.groups(credentials, done.location)
            self.context.progress(f"{done.server_group_name} in {groups.at} is deployed already")
            checks.append(partial(self._confirm_committed, input, groups, done))
            tasks += self.context.postpone(CleanUp(groups, checks[-1]).unfinished(input.cluster))
        for check in checks:
            await check()
        return tasks

    async def _confirm_committed(self, input: Deploy, groups: GroupTarget[Any], done: Deployment) -> None:
        group = await groups.fresh(done.server_group_name)
        if input.in_place(self.context.atomic):
            goal = input.health_goal(groups, done.capacity.desired).serving_as(group)
        else:
            launch = await self.prepare(input, groups, SourceGroup(at=groups.at, group=group))
            join_side_of(group, launch)
            goal = launch_goal(groups, input.health_rule, launch, done.capacity)
        if not self.context.atomic:
            await groups.await_healthy(group.name, goal.at_any_size(), self.context.timing.patience_seconds)

    async def _name(self, input: Deploy, groups: GroupTarget[Any], listed: list[Any]) -> str:
        if input.ignore_sequence:
            name, field = input.cluster, "ignoreSequence"
        elif input.sequence is not None:
            name, field = naming.group_name(input.cluster, input.sequence), "sequence"
        else:
            return await groups.free_name(input.cluster, listed)
        if any(group.name == name for group in listed):
            raise OperationFailed("NAME_TAKEN", f"{name} already exists in {groups.at}. Leave out {field}.", field)
        return name

    def _output(self, input: Deploy, done: Sequence[tuple[NewGroup | InPlace, ReleaseResult]]) -> DeployOutput:
        deployments = self._committed(input) + [
            Deployment(
                cloud_provider=self.cloud_provider,
                account=rollout.target.at.account,
                location=rollout.target.at.region,
                server_group_name=result.group,
                capacity=result.capacity,
            )
            for rollout, result in done
        ]
        earlier = self.context.earlier.output
        return DeployOutput(
            in_place=input.in_place(self.context.atomic),
            server_group_name_by_region={each.location: each.server_group_name for each in deployments},
            server_group_names=[f"{each.location}:{each.server_group_name}" for each in deployments],
            ancestor_server_group_name_by_region=earlier.get("ancestorServerGroupNameByRegion", {})
            | {rollout.target.at.region: rollout.source.name for rollout, _ in done if rollout.source},
            deployments=deployments,
            watches=[
                *(each for each in earlier.get("watches", []) if each.get("passed", True)),
                *(result.watch for _, result in done if result.watch),
            ],
        )
