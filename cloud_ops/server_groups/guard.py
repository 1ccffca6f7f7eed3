"""The traffic guard, and its counterpart for undo."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cloud_ops.context import Context
from cloud_ops.naming import cluster_of
from cloud_ops.saga import UndoDeclined
from cloud_ops.server_groups.interface import ServerGroups
from providers.outcomes import OperationFailed
from providers.server_groups import Capacity, Health, HealthGoal, ServerGroup, target_group_name

# As a number of units to remove from a group.
EVERYTHING = 2**31


@dataclass(frozen=True)
class Newcomer:
    """Capacity that the operation will have confirmed healthy before it removes any."""

    units: int
    balanced: bool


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


async def guard_traffic(
    groups: ServerGroups[Any],
    removed: Mapping[str, int],
    exempt: Collection[str] = (),
    newcomer: Newcomer | None = None,
    listed: Sequence[ServerGroup] | None = None,
) -> None:
    """Call once, before the first write, with all the units that the operation will take from each group."""
    context = groups.context
    removed = {name: units for name, units in removed.items() if units > 0}
    if context.atomic or context.force or context.undoing:
        return
    for name in sorted({cluster_of(group) for group in removed if group not in exempt}):
        cluster = await groups.find_cluster(name) if listed is None else listed
        before, after = serving_before_and_after(cluster, await groups.health(cluster), removed, newcomer, exempt)
        share = groups.credentials.max_share_removed
        if before and not after:
            problem = f"This would take away the last healthy serving instances of {name} in {groups.at}."
        elif before and (before - after) / before > share:
            problem = (
                f"This would take {name} in {groups.at} from {before} serving to {after}, "
                f"and the account lets one operation remove at most {share:.0%}."
            )
        else:
            continue
        raise OperationFailed("TRAFFIC_GUARD", f"{problem} If you mean it, use force.")


def warn_of_deserted_balancers(context: Context, old: Sequence[ServerGroup], balancers: Collection[str]) -> None:
    """Not a refusal, since that is also how a cluster moves to another load balancer."""
    for group in old:
        left = [each for each in group.load_balancers + group.target_groups if each not in balancers]
        if left and group.instances and not group.disabled:
            names = ", ".join(map(target_group_name, left))
            message = f"{group.name} is behind {names}, and the new group is not, so nothing will serve in its place."
            context.warn("BALANCER_DESERTED", message)


async def require_stand_in(groups: ServerGroups[Any], name: str, *, even_if_alone: bool, staying: int = 0) -> None:
    """For an undo that takes all but `staying` units out of service: keeps them, unless the cluster can do without."""
    cluster = await groups.cluster(cluster_of(name))
    health = await groups.health(cluster)
    serving = sum(group.units(health[name].serving) for group in cluster if group.name == name)
    others = [group for group in cluster if group.name != name and not group.disabled]
    expected = sum(group.capacity.desired for group in others)
    if serving <= staying or not (expected or even_if_alone):
        return
    healthy = sum(group.units(health[group.name].healthy) for group in others)
    if not healthy or healthy < min(serving - staying, expected):
        raise UndoDeclined(
            f"{name} has {serving} serving and the rest of its cluster only {healthy} healthy, so it stays"
        )


async def resize_with_care(
    groups: ServerGroups[Any], group: ServerGroup, capacity: Capacity, goal: HealthGoal | None
) -> None:
    """A resize whose undo keeps what it added, if that is by then what carries the cluster's traffic."""

    async def check() -> None:
        if capacity.desired > group.capacity.desired:
            await require_stand_in(groups, group.name, even_if_alone=False, staying=group.capacity.desired)

    with groups.context.undone_only_after(check):
        await groups.resize(group, capacity, goal)
