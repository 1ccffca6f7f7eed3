import shlex
from functools import partial
from typing import Annotated

from pydantic import Field

from cloud_ops.core.formats import Since
from cloud_ops.core.inputs import Fields, Name, Percent, Seconds, either
from cloud_ops.core.naming import cluster_of
from cloud_ops.core.operation import Credentials
from cloud_ops.operations.spinnaker.server_groups.clusters import ClusterInput
from cloud_ops.operations.spinnaker.server_groups.operation import ServerGroupOperation
from cloud_ops.release.going_back import RollbackRequest, Way, ways_back
from cloud_ops.release.history import Kind
from cloud_ops.release.model import HealthRule, Release, ServiceState, Strategy, StrategyOptions
from cloud_ops.release.planning_back import check_going_back, start_going_back, warn_of_doubts
from cloud_ops.release.run import RegionRelease, run_waves
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.state import read_state
from providers.outcomes import OperationFailed


class RollbackInput(ClusterInput):
    server_group: Name | None = Field(
        None, validation_alias=either("serverGroup", "serverGroupName", "asgName", "rollbackServerGroupName")
    )
    """The group to leave. The rollback refuses unless it is the cluster's newest enabled one."""
    restore_server_group_name: Name | None = None
    """The group to go back to. By default, the version that last served comes back, in place if no group has it."""
    target_healthy_rollback_percentage: Percent | None = None
    """By default 100 under 10 instances, 90 under 20, and otherwise 95."""
    delay_before_disable_seconds: Seconds = 0
    wait_time_between_regions: Seconds = 0
    further: Annotated[bool, Since(3)] = False
    """Go one more, where the last thing that happened was a rollback or a failed deploy."""

    @property
    def names_a_version(self) -> bool:
        return bool(self.server_group or self.restore_server_group_name)

    @property
    def health_rule(self) -> HealthRule:
        percentage = self.target_healthy_rollback_percentage
        if percentage is None and "target_healthy_deploy_percentage" in self.model_fields_set:
            percentage = self.target_healthy_deploy_percentage
        return HealthRule(percentage, self.interesting_health_provider_names)

    @property
    def cluster_name(self) -> str:
        return super().cluster_name or cluster_of(self.server_group or "")


class RegionRollback(Fields):
    region: str
    from_server_group: str
    to_server_group: str


class RollbackOutput(Fields):
    rollbacks: list[RegionRollback]


class RollbackCluster(ServerGroupOperation[RollbackInput, RollbackOutput]):
    """Take a cluster back to the last version that served: its kept group at full size, or else in place."""

    operation_type = "rollbackCluster"
    version = 2
    role = "rollback"
    abilities = ("enable", "resize", "disable", "update", "record", "mend")

    async def clusters(self, input: RollbackInput, credentials: Credentials) -> list[tuple[str, str]]:
        return [(region, input.cluster_name) for region in input.all_regions]

    async def operate(self, input: RollbackInput, credentials: Credentials) -> RollbackOutput:
        self.refuse_unsupported(input)
        context, cluster = self.context, input.cluster_name
        earlier = [RegionRollback.model_validate(each) for each in context.earlier.output.get("rollbacks", [])]
        done = {each.region: each for each in earlier if each.region in input.all_regions}
        journals, states = {}, {}
        for region in input.all_regions:
            journals[region], states[region] = await self._read(input, credentials, region, region in done)
        request = RollbackRequest(
            shlex.join(["cloudops", "rollback", cluster, "--account", credentials.name]),
            to=input.restore_server_group_name,
            further=input.further,
            stopped=context.stopped_deploys,
            refused_at=context.deploy_refused_at,
            committed_earlier=bool(done),
            unknown_since=context.earlier.unknown_since,
            by_group=True,
        )
        ways = ways_back(states, request)
        regions = []
        for region, state in states.items():
            warn_of_doubts(journals[region], state, ways.get(region), request)
            if way := ways.get(region):
                rollout = await check_going_back(journals[region], self._release(input, state, way), way)
                start = partial(start_going_back, journals[region], rollout, way)
                regions.append(RegionRelease(journals[region].target, start, restores=way.restores))
        pause = partial(context.sleep, input.wait_time_between_regions, "Pause between regions")
        report = await run_waves(context, [[each] for each in regions], between=pause)
        for target, result in report.committed.items():
            region = target.at.region
            left = states[region].newest.name
            done.setdefault(region, RegionRollback(region=region, from_server_group=left, to_server_group=result.group))
        output = RollbackOutput(rollbacks=list(done.values()))
        context.output = output if done else None
        report.raise_failure()
        return output

    async def _read(
        self, input: RollbackInput, credentials: Credentials, region: str, done: bool
    ) -> tuple[ServiceJournal, ServiceState]:
        groups, name, named = self.groups(credentials, region), input.cluster_name, input.restore_server_group_name
        cluster, where = await groups.find_cluster(name), f"{name} in {groups.at}"
        if all(group.disabled for group in cluster):
            message = f"{where} has no enabled group to roll back. To bring one back, use enableServerGroup."
            raise OperationFailed("NOT_FOUND", message, "cluster")
        if named and named not in (group.name for group in cluster):
            message = f"{where} has no group {named} to go back to. It has {', '.join(each.name for each in cluster)}."
            raise OperationFailed("NOT_FOUND", message, "restoreServerGroupName")
        journal = await ServiceJournal.open(groups, name, cluster, required=False)
        state = await read_state(journal, name, cluster, kept=[named] if named else [])
        # A run that stopped part way may have taken the group out of service already.
        under_way = done or state.history.unfinished or self.context.stopped_deploys
        if input.server_group not in (None, state.newest.name) and not under_way:
            message = f"{state.newest.name} is what serves in {where}, not {input.server_group}, so nothing changed."
            raise OperationFailed("CONSTRAINT_NOT_MET", message, "serverGroup")
        journal.close_on_failure(self.context, Kind.ROLLBACK, state.current)
        return journal, state

    def _release(self, input: RollbackInput, state: ServiceState, way: Way) -> Release:
        options = StrategyOptions(delay_before_disable=input.delay_before_disable_seconds)
        return Release(state, way.destination, Strategy.SWITCH, options=options, health=input.health_rule)
