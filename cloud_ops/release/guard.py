"""The traffic guard, and its counterpart for undo."""

from bisect import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import cluster_of
from cloud_ops.core.reading import read_confirming_absence
from cloud_ops.core.refusals import guard_is_on, traffic_guard
from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.capacity import in_service
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.traffic import TrafficShift
from providers.outcomes import OperationFailed
from providers.server_groups import CHANGED_MEANWHILE, Health, ServerGroup, target_group_name

# As a number of units to remove from a group.
EVERYTHING = 2**31


@dataclass(frozen=True)
class Newcomer:
    """Capacity that the operation will have confirmed healthy before it removes any."""

    units: int
    balanced: bool
    # None where it may stand in for any load balancer, as a deploy that moves the cluster to another does.
    balancers: Collection[str] | None = None


@dataclass(frozen=True)
class Removal:
    """What an operation takes from one group, in terms that hold however far it has got. By default, all of it."""

    keep: int = 0
    instance_ids: Collection[str] | None = None

    def units(self, group: ServerGroup, health: Health) -> int:
        if self.instance_ids is not None:
            return group.units(set(self.instance_ids) & set(health.serving))
        return max(0, sum(each.weight for each in in_service(group, health)) - self.keep) if self.keep else EVERYTHING


def serving_before_and_after(
    cluster: Sequence[ServerGroup],
    health: Mapping[str, Health],
    removed: Mapping[str, int],
    newcomer: Newcomer | None = None,
    exempt: Collection[str] = (),
) -> tuple[int, int]:
    """Assumes the worst: that what is removed from a group is its healthiest part.

    What an exempt group loses is in neither number: it needs no guarding, and cannot stand in for another.
    """
    guarded = [group for group in cluster if group.name not in exempt]
    losing = [group for group in guarded if removed.get(group.name) and health[group.name].serving]
    # Instances outside every load balancer cannot stand in for those inside.
    behind_balancers = any(group.balanced for group in losing)
    before = after = 0
    for group in cluster:
        if group.balanced or not behind_balancers:
            serving = group.units(health[group.name].serving)
            left = max(0, serving - removed.get(group.name, 0))
            before += left if group.name in exempt else serving
            after += left
    if losing and newcomer and (newcomer.balanced or not behind_balancers):
        after += newcomer.units
    return before, after


def left_in(balancer: str, health: Mapping[str, Health], removed: Mapping[str, int]) -> int:
    """The units of a cluster that would still serve in one load balancer, at worst."""
    return sum(max(0, each.serving_in.get(balancer, 0) - removed.get(name, 0)) for name, each in health.items())


@dataclass
class TrafficGuard:
    """Guards one operation's removals in one region: `check` before the first write, and `check_again` after it."""

    target: GroupTarget[Any]
    removals: Mapping[str, Removal] = field(default_factory=dict)
    exempt: Collection[str] = ()
    newcomer: Newcomer | None = None
    # What must move the weight off a target group before that is emptied. The guard's verdict counts on it.
    shifts: Sequence[TrafficShift] = ()
    # For each cluster that loses serving capacity, the load balancers in which the rest of it must go on serving.
    _relied_on: dict[str, set[str]] = field(default_factory=dict, init=False)

    async def check(self, removed: Mapping[str, int], listed: Sequence[ServerGroup] | None = None) -> None:
        """Takes all the units that the operation will remove from each group."""
        removed = {name: units for name, units in removed.items() if units > 0}
        for name in self._clusters(removed):
            cluster = await self.target.find_cluster(name) if listed is None else listed
            with self.target.context.moment.reusing_reads():
                health = await self.target.health(cluster)
            self._judge(name, cluster, health, removed)

    async def check_again(self) -> None:
        """Reads the clusters anew. It also fails if what was to carry on has stopped serving since `check`."""
        if self.target.context.planning or self.target.context.began_under_v1:
            return
        for name in self._clusters(self.removals):
            cluster = await self.target.cluster(name)
            health = await self.target.health(cluster)
            removed = {
                group.name: self.removals[group.name].units(group, health[group.name])
                for group in cluster
                if group.name in self.removals
            }
            self._judge(name, cluster, health, removed)
            if name in self._relied_on and not (
                serving_before_and_after(cluster, health, removed)[1]
                and all(left_in(balancer, health, removed) for balancer in self._relied_on[name])
            ):
                raise traffic_guard(f"The rest of {name} in {self.target.at} has stopped serving since this began.")

    async def check_idle(self, name: str) -> None:
        """For a group that is out of service: fails if it is back, or if what took over from it has stopped serving."""
        await require_idle(self.target, name)
        if self._relied_on:
            await self.check_again()

    async def can_spare(self, name: str, instance_ids: Sequence[str]) -> int:
        """Reads how many of a group's instances, from the first on, can go now. It refuses if not even one can."""
        context = self.target.context
        if not (instance_ids and (context.undoing or self._clusters([name]))):
            return len(instance_ids)
        cluster = await self.target.cluster(cluster_of(name))
        health = await self.target.health(cluster)

        def problem(count: int) -> str:
            going = Removal(instance_ids=instance_ids[:count])
            units = sum(going.units(group, health[name]) for group in cluster if group.name == name)
            return self.problem(cluster, health, {name: units})

        if count := bisect(range(1, len(instance_ids) + 1), False, key=lambda count: bool(problem(count))):
            return count
        raise UndoDeclined(problem(1)) if context.undoing else traffic_guard(problem(1))

    def problem(self, cluster: Sequence[ServerGroup], health: Mapping[str, Health], removed: Mapping[str, int]) -> str:
        """Says why the cluster cannot lose these units. It is empty if it can."""
        before, after = serving_before_and_after(cluster, health, removed, self.newcomer, self.exempt)
        if not before:
            return ""
        where, share = f"{cluster_of(cluster[0].name)} in {self.target.at}", self.target.credentials.max_share_removed
        if not after:
            return f"This would take away the last healthy serving instances of {where}."
        if (before - after) / before > share and not self.target.context.undoing:
            return (
                f"This would take {where} from {before} serving to {after}, "
                f"and the account lets one operation remove at most {share:.0%}."
            )
        deserted = [each for each in self._losing(health, removed) if not left_in(each, health, removed)]
        if not deserted:
            return ""
        names = ", ".join(map(target_group_name, deserted))
        moving = any(name in health and health[name].serving and not removed.get(name) for name in self.exempt)
        if moving and began_before_v3():
            # Their pipeline had deployed a group behind other load balancers, which was taken for a move to those.
            self.target.context.warn("BALANCER_DESERTED", f"Nothing of {where} is left to serve in {names}.")
            return ""
        return f"This would leave nothing of {where} serving in {names}: its other groups serve elsewhere."

    def _clusters(self, names: Collection[str]) -> list[str]:
        context = self.target.context
        if context.undoing or not guard_is_on(context):
            return []
        return sorted({cluster_of(name) for name in names if name not in self.exempt})

    def _judge(
        self, name: str, cluster: Sequence[ServerGroup], health: Mapping[str, Health], removed: Mapping[str, int]
    ) -> None:
        if problem := self.problem(cluster, health, removed):
            raise traffic_guard(problem)
        if any(health[each].serving for each in health if removed.get(each) and each not in self.exempt):
            kept = {each for each in self._losing(health, removed) if left_in(each, health, removed)}
            self._relied_on.setdefault(name, set()).update(kept)

    def _losing(self, health: Mapping[str, Health], removed: Mapping[str, int]) -> list[str]:
        """The load balancers that lose serving capacity, and get none from the newcomer."""
        covered = self.newcomer.balancers if self.newcomer else ()
        vacated = [shift.source for shift in self.shifts]
        losers = [each for name, each in health.items() if removed.get(name) and name not in self.exempt]
        return (
            []
            if covered is None
            else sorted({name for each in losers for name in each.serving_in} - {*covered, *vacated})
        )


async def guard_traffic(
    target: GroupTarget[Any],
    removed: Mapping[str, int],
    exempt: Collection[str] = (),
    newcomer: Newcomer | None = None,
    listed: Sequence[ServerGroup] | None = None,
) -> None:
    """Makes the guard's first check alone, for an operation that confirms by other means what takes over."""
    await TrafficGuard(target, exempt=exempt, newcomer=newcomer).check(removed, listed)


async def require_idle(target: GroupTarget[Any], name: str) -> None:
    """Fails if a group that was out of service has been put back."""

    async def is_idle() -> bool:
        group = await target.look_up(name)
        if group is None or group.deleting:
            return True
        return group.disabled and (
            target.is_finishing_work(name) or not (await target.health([group]))[name].registered
        )

    if target.context.planning or target.context.began_under_v1:
        return
    if not await read_confirming_absence(target.context, is_idle, what=f"the disabling of {name}"):
        message = f"Something else has put {name} in {target.at} back into service, so it is left alone."
        raise OperationFailed(CHANGED_MEANWHILE, message)
