from dataclasses import dataclass
from typing import Any

from pydantic import Field

from cloud_ops.inputs import Fields, Name, Percent, Seconds, either
from cloud_ops.naming import cluster_of
from cloud_ops.operation import Credentials
from cloud_ops.server_groups.capacity import healthy_needed
from cloud_ops.server_groups.clusters import ClusterInput
from cloud_ops.server_groups.guard import EVERYTHING, Newcomer, guard_traffic, resize_with_care
from cloud_ops.server_groups.interface import ServerGroups
from cloud_ops.server_groups.operation import ServerGroupOperation, warn_of_unchecked_balancers
from cloud_ops.server_groups.operations.disable_server_group import take_out_of_service
from cloud_ops.server_groups.targets import Target
from providers.outcomes import OperationFailed
from providers.server_groups import Capacity, ServerGroup


class RollbackInput(ClusterInput):
    server_group: Name | None = Field(
        None, validation_alias=either("serverGroup", "serverGroupName", "asgName", "rollbackServerGroupName")
    )
    """The group to leave. The rollback refuses unless it is the cluster's newest enabled one."""
    restore_server_group_name: Name | None = None
    """The group to go back to. By default, the one made just before."""
    target_healthy_rollback_percentage: Percent | None = None
    """By default 100 under 10 instances, 90 under 20, and otherwise 95."""
    delay_before_disable_seconds: Seconds = 0
    wait_time_between_regions: Seconds = 0

    @property
    def cluster_name(self) -> str:
        return super().cluster_name or cluster_of(self.server_group or "")

    def healthy_of(self, desired: int) -> int:
        percentage = self.target_healthy_rollback_percentage
        if percentage is None and "target_healthy_deploy_percentage" in self.model_fields_set:
            percentage = self.target_healthy_deploy_percentage
        usual = 100 if desired < 10 else 90 if desired < 20 else 95
        return healthy_needed(desired, usual if percentage is None else percentage)


class RegionRollback(Fields):
    region: str
    from_server_group: str
    to_server_group: str


class RollbackOutput(Fields):
    rollbacks: list[RegionRollback]


@dataclass(frozen=True)
class Switch:
    groups: ServerGroups[Any]
    bad: ServerGroup
    good: ServerGroup

    @property
    def capacity(self) -> Capacity:
        """Enough for the good group to carry what either was sized for."""
        one, other = self.bad.capacity, self.good.capacity
        return Capacity(
            min=max(one.min, other.min), max=max(one.max, other.max), desired=max(one.desired, other.desired)
        )


def from_and_to(cluster: list[ServerGroup], input: RollbackInput, where: str) -> tuple[ServerGroup, ServerGroup]:
    bad = next((group for group in reversed(cluster) if not group.disabled), None)
    if bad is None:
        message = f"{where} has no enabled group to roll back. To bring one back, use enableServerGroup."
        raise OperationFailed("NOT_FOUND", message, "cluster")
    if input.server_group not in (None, bad.name):
        message = f"The newest enabled group of {where} is {bad.name}, not {input.server_group}, so nothing changed."
        raise OperationFailed("CONSTRAINT_NOT_MET", message, "serverGroup")
    if named := input.restore_server_group_name:
        if good := next((group for group in cluster if group.name == named and group is not bad), None):
            return bad, good
        message = f"{where} has no group {named} to go back to from {bad.name}."
        raise OperationFailed("NOT_FOUND", message, "restoreServerGroupName")
    # A newer, disabled group is a failed deploy or an earlier rollback's.
    if older := cluster[: cluster.index(bad)]:
        return bad, older[-1]
    message = f"{where} has no group older than {bad.name}. Deploy the earlier image, or give restoreServerGroupName."
    raise OperationFailed("NOT_FOUND", message, "cluster")


class RollbackCluster(ServerGroupOperation[RollbackInput, RollbackOutput]):
    """Bring a cluster's previous group back at full size, then disable its newest enabled one."""

    operation_type = "rollbackCluster"
    abilities = ("enable", "resize", "disable")

    async def clusters(self, input: RollbackInput, credentials: Credentials) -> list[tuple[str, str]]:
        return [(region, input.cluster_name) for region in input.all_regions]

    async def operate(self, input: RollbackInput, credentials: Credentials) -> RollbackOutput:
        self.refuse_unsupported(input)
        switches = [await self._plan(input, self.groups(credentials, region)) for region in input.all_regions]
        output = RollbackOutput(rollbacks=[])
        for switch in switches:
            if output.rollbacks:
                await self.context.sleep(input.wait_time_between_regions, "Pause between regions")
            done = RegionRollback(
                region=switch.groups.at.region, from_server_group=switch.bad.name, to_server_group=switch.good.name
            )
            output = RollbackOutput(rollbacks=[*output.rollbacks, done])
            await self._switch(input, switch, output)
        return output

    async def _plan(self, input: RollbackInput, groups: ServerGroups[Any]) -> Switch:
        cluster = await groups.find_cluster(input.cluster_name)
        switch = Switch(groups, *from_and_to(cluster, input, f"{input.cluster_name} in {groups.at}"))
        await guard_traffic(
            groups,
            # What the good group serves now is counted again as the newcomer.
            {switch.bad.name: EVERYTHING, switch.good.name: EVERYTHING},
            newcomer=Newcomer(input.healthy_of(switch.capacity.desired), switch.good.balanced),
            listed=cluster,
        )
        return switch

    async def _switch(self, input: RollbackInput, switch: Switch, output: RollbackOutput) -> None:
        groups, good, capacity = switch.groups, switch.good, switch.capacity
        self.context.progress(f"Rolling back from {switch.bad.name} to {good.name} in {groups.at}")
        goal = groups.goal(input.healthy_of(capacity.desired), input.interesting_health_provider_names)
        warn_of_unchecked_balancers(
            self.context, goal, classic=bool(good.load_balancers), target_groups=bool(good.target_groups)
        )
        await groups.enable(await groups.fresh(good.name))
        # Pinned, or its scaling policies would shrink it before it has the traffic.
        pinned = capacity.model_copy(update={"min": capacity.desired})
        unpinning = [groups.defer_restore_min(good.name, pinned.min, capacity.min)] if pinned != capacity else []
        await resize_with_care(groups, await groups.fresh(good.name), pinned, goal)
        await self.context.sleep(input.delay_before_disable_seconds, "Serve from both groups")
        await groups.await_healthy(good.name, goal)
        await take_out_of_service([Target(groups, await groups.fresh(switch.bad.name))])
        await groups.await_healthy(good.name, goal, self.context.timing.patience_seconds)
        self.context.output = output
        await self.context.finish(unpinning)
