"""The traffic guard's counterpart for an undo, which takes nothing out of service that its cluster still needs."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.naming import cluster_of
from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.guard import EVERYTHING, left_in
from cloud_ops.release.model import ServiceState
from providers.outcomes import OperationFailed
from providers.server_groups import Capacity, HealthGoal, ServerGroup, target_group_name
from providers.versions import Version


async def require_stand_in(
    target: GroupTarget[Any],
    name: str,
    *,
    even_if_alone: bool,
    staying: int = 0,
    balancers: Collection[str] | None = None,
) -> None:
    """Declines an undo that takes all but `staying` units out of service, unless the cluster can do without them.

    Another group must serve in each of `balancers`: by default, in all of this one's. It is read again before each
    write of this undo that removes capacity.
    """
    await target.context.rely_on(partial(_check_stand_in, target, name, even_if_alone, staying, balancers))


async def _check_stand_in(
    target: GroupTarget[Any], name: str, even_if_alone: bool, staying: int, balancers: Collection[str] | None
) -> None:
    cluster = await target.cluster(cluster_of(name))
    health = await target.health(cluster)
    serving = sum(group.units(health[name].serving) for group in cluster if group.name == name)
    others = [group for group in cluster if group.name != name and not group.disabled]
    expected = sum(group.capacity.desired for group in others)
    healthy = sum(group.units(health[group.name].healthy) for group in others)
    if not (healthy or began_before_v3()):
        # The weights may have been moved off it, but it is all that could take the traffic.
        able = set(health[name].healthy) & set(health[name].registered) if name in health else set()
        serving = max(serving, sum(group.units(able) for group in cluster if group.name == name))
    if serving <= staying or not (expected or even_if_alone):
        return
    if not healthy or healthy < min(serving - staying, expected):
        raise UndoDeclined(
            f"{name} has {serving} serving and the rest of its cluster only {healthy} healthy, so it stays"
        )
    for balancer in [] if staying else health[name].serving_in:
        if (balancers is None or balancer in balancers) and not left_in(balancer, health, {name: EVERYTHING}):
            raise UndoDeclined(f"only {name} serves in {target_group_name(balancer)}, so it stays")


async def resize_with_care(
    target: GroupTarget[Any],
    group: ServerGroup,
    capacity: Capacity,
    goal: HealthGoal | None,
    *,
    even_if_alone: bool = False,
) -> None:
    """A resize whose undo keeps what it added, if that is by then what carries the cluster's traffic."""

    async def check() -> None:
        if capacity.desired > group.capacity.desired:
            await require_stand_in(target, group.name, even_if_alone=even_if_alone, staying=group.capacity.desired)

    with target.context.undone_only_after(check):
        await target.resize(group, capacity, goal)


async def grow_to_take_back(
    target: GroupTarget[Any], name: str, given: int, old: Sequence[ServerGroup], state: ServiceState
) -> None:
    """Adds to the old groups whatever the load has added to the new one, beyond the size that it was `given`.

    `old` are the groups that served, as they were before the release.
    """
    if began_before_v3() or not old:
        return
    cluster = {group.name: group for group in await target.cluster(cluster_of(name))}
    taking = [cluster[each.name] for each in old if each.name in cluster and not cluster[each.name].disabled]
    extra = cluster[name].capacity.desired - given if name in cluster and not cluster[name].disabled else 0
    wanted = sum(each.capacity.desired for each in old) + extra
    lacking = wanted - sum(each.capacity.desired for each in taking)
    group = max(taking, key=lambda each: each.capacity.desired, default=None)
    if extra > 0 and group:
        version = state.version_of(group) if group.name in state.versions else None
        await grow_to_carry(target, group, group.capacity.desired + lacking, version)


async def grow_to_carry(target: GroupTarget[Any], group: ServerGroup, desired: int, version: Version | None) -> None:
    """Grows a group that is about to take the traffic back, with this version if its settings may have moved on."""
    # Whoever has emptied it does not want it back.
    if not 0 < group.capacity.desired < desired:
        return
    size = Capacity(min=group.capacity.min, desired=desired, max=max(group.capacity.max, desired))
    target.context.progress(f"{group.name} grows to {desired} before it takes the traffic back")
    try:
        if version:
            group = await target.ready_to_serve(group, version)
        await target.resize(group, size, target.goal(desired))
    except OperationFailed as failure:
        # Too few of the good version are still better than the bad one.
        target.context.warn("SIZE_CHANGED", f"{group.name} in {target.at} could not grow to {desired}. {failure}")
    else:
        target.context.warn("SIZE_CHANGED", f"{group.name} in {target.at} was grown to {size}, to carry the load.")
