"""Works out which of two weighted target groups a group belongs in, and whether traffic must move to it."""

from collections.abc import Collection, Sequence
from typing import Any, NoReturn

from cloud_ops.core.naming import cluster_of
from cloud_ops.release.changes import Launch
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.traffic import TrafficShift
from cloud_ops.release.traffic_shares import traffic_shares, warn_if_idle
from cloud_ops.release.watch_and_shift import Shift
from providers.outcomes import OperationFailed
from providers.routes import PAIR_MARK, ForwardingRule, Routing
from providers.server_groups import ServerGroup, target_group_name


def pair_mark(launch: Launch) -> dict[str, str]:
    return {PAIR_MARK: " ".join(sorted(map(target_group_name, launch.pair)))} if launch.pair else {}


def marked_pair(groups: Sequence[ServerGroup]) -> list[str]:
    """The names of the two target groups that swap roles in this cluster, if any do."""
    return next((group.marks[PAIR_MARK].split() for group in reversed(groups) if PAIR_MARK in group.marks), [])


async def join_live_side(target: GroupTarget[Any], launch: Launch, old: Sequence[ServerGroup], replace: bool) -> None:
    """For a strategy that changes no weights: puts the new group where the cluster's traffic goes now.

    A request names one target group for good, but each weighted release makes the other one live.
    """
    names = marked_pair(old)
    if not _among(launch.balancers, names):
        return
    routing = await target.weights.read(names)
    pair = [arn for arn in map(routing.find, names) if arn]
    live = list(filter(routing.gets_traffic, pair))
    if len(live) > 1 and replace and not set(pair) <= set(launch.balancers):
        # The side that it does not join would keep its share, with nothing left to serve it.
        _refuse(f"The traffic in {target.at} is split between {_names(*live)}. Roll back, or disable one side.")
    if len(live) == 1 and len(pair) == 2 and not set(pair) <= set(launch.balancers):
        [idle] = set(pair) - set(live)
        if idle in launch.balancers:
            message = f"{_names(idle)} in {target.at} gets no traffic, so the new group joins {_names(*live)}."
            target.context.warn("TARGET_GROUP_SWAPPED", message, "targetGroups")
        launch.join(live[0], instead_of=idle)


def join_side_of(group: ServerGroup, launch: Launch) -> None:
    """Puts the launch where an earlier run of the same request put this group."""
    names = marked_pair([group])
    for named, joined in zip(_among(launch.balancers, names), _among(group.target_groups, names), strict=False):
        launch.join(joined, instead_of=named)


async def has_pair(target: GroupTarget[Any], shift: Shift, groups: Sequence[ServerGroup], own: ServerGroup) -> bool:
    """Whether the cluster has a second target group to swap roles with."""
    if shift.target_groups or marked_pair(groups):
        return True
    routing = await target.weights.read(own.target_groups)
    if left := target.journal.left_twin:
        routing.routes = [left.without_twin(route) for route in routing.routes]
    return any(map(routing.partners, own.target_groups))


async def plan_shift(
    target: GroupTarget[Any], shift: Shift, launch: Launch, old: Sequence[ServerGroup]
) -> TrafficShift | None:
    """Puts the new group into the idle target group. A service's first deploy joins the live one, with no shift."""
    given = [each for each in launch.balancers if each.startswith("arn:")]
    named = shift.target_groups or (marked_pair(old) if _among(given, marked_pair(old)) else [])
    routing = await target.weights.read([*given, *named], count_targets=True)
    own, other = _pair(target, named, given, routing)
    enabled = [group for group in old if _in_service(group)]
    occupied = [arn for arn in (own, other) if any(arn in group.target_groups for group in enabled)]
    if len(occupied) > 1:
        names = " and ".join(group.name for group in enabled)
        _refuse(f"{names} in {target.at} serve from both {_names(own, other)}. Roll back, or disable one side.")
    if strays := [group.name for group in enabled if not set(occupied) & set(group.target_groups)]:
        _refuse(f"{strays[-1]} in {target.at} is in neither of {_names(own, other)}, so its traffic cannot move.")
    live = next(iter(occupied or filter(routing.gets_traffic, (own, other))), own)
    idle = other if live == own else own
    routes = check_routes(target, routing, live)
    if not occupied:
        launch.join(live, instead_of=idle)
        target.context.warn("NOT_SHIFTED", f"No group serves in {target.at} yet, so there is no shift.", "shift")
        return None
    check_idle_side(target, routing, live, idle)
    check_stickiness(routing, live, idle)
    launch.join(idle, instead_of=live)
    return TrafficShift(target, live, idle, routes, enabled)


async def shift_towards(
    target: GroupTarget[Any], group: ServerGroup, cluster: Sequence[ServerGroup]
) -> TrafficShift | None:
    """Plans to move traffic to a group that exists, if the cluster's other target group has any."""
    others, names = [each for each in cluster if each.name != group.name], marked_pair(cluster)
    elsewhere = {arn for each in others for arn in each.target_groups} - set(group.target_groups)
    if not (group.target_groups and (names or elsewhere) and target.has_weights and not target.context.began_under_v1):
        return None
    if not names and all(share == 100 for share in (await traffic_shares(target, group.target_groups)).values()):
        return None
    routing = await target.weights.read([*group.target_groups, *names])
    pair = {arn for arn in map(routing.find, names) if arn}
    for own in group.target_groups:
        sources = pair if own in pair else elsewhere.intersection(routing.partners(own))
        for source in sorted(sources - set(group.target_groups)):
            if routes := [route for route in routing.routes if route.sends_to(source)]:
                leaving = [each for each in others if source in each.target_groups and _in_service(each)]
                return TrafficShift(target, source, own, routes, leaving)
    return None


async def shift_to_share(target: GroupTarget[Any], group: ServerGroup) -> TrafficShift | None:
    """Plans to give a share to a group that is being enabled, if weighted releases have left it without one.

    Weights that someone else manages stay as they are, with a warning.
    """
    shares = await traffic_shares(target, group.target_groups)
    if target.context.atomic or target.context.began_under_v1 or all(shares.get(arn) for arn in group.target_groups):
        return None
    cluster = await target.cluster(cluster_of(group.name))
    shift = await shift_towards(target, group, cluster) if marked_pair(cluster) and group.capacity.desired else None
    if shift and not shares.get(shift.destination):
        return shift
    await warn_if_idle(target, group.balancers)
    return None


async def shifts_away(target: GroupTarget[Any], going: Sequence[ServerGroup]) -> list[TrafficShift]:
    """Plans to take the weight off each target group that these groups would leave empty.

    It goes only to a target group that the cluster already serves from in the same rules.
    """
    going = [group for group in going if _in_service(group)]
    shares = await traffic_shares(target, sorted({arn for group in going for arn in group.target_groups}))
    if not (split := [arn for arn, share in shares.items() if 0 < share < 100]):
        return []
    names = {group.name for group in going}
    listed = [each for name in sorted(set(map(cluster_of, names))) for each in await target.cluster(name)]
    staying = [each for each in listed if each.name not in names and _in_service(each)]
    served = {arn for health in (await target.health(staying)).values() for arn in health.serving_in}
    routing, shifts = await target.weights.read(split), []
    for source in [arn for arn in split if not any(arn in each.target_groups for each in staying)]:
        routes = [route for route in routing.routes if route.sends_to(source)]
        heirs = [arn for arn in sorted(served) if all(route.sends_to(arn) for route in routes)]
        if routes and heirs:
            leaving = [group for group in going if source in group.target_groups]
            shifts.append(TrafficShift(target, source, heirs[0], routes, leaving))
    return shifts


def _in_service(group: ServerGroup) -> bool:
    return not group.disabled and bool(group.instances or group.capacity.desired)


def _among(balancers: Sequence[str], names: Collection[str]) -> list[str]:
    return [each for each in balancers if each.startswith("arn:") and target_group_name(each) in names]


def _pair(target: GroupTarget[Any], named: list[str], given: list[str], routing: Routing) -> tuple[str, str]:
    """Returns the one of the two target groups that the request puts the new group in, and then the other."""
    field = "shift.targetGroups"
    if missing := [name for name in named if routing.find(name) is None]:
        _refuse(f"There is no target group {missing[0]!r} in {target.at}.", field)
    if named:
        # The idle one may be named alone.
        found = {arn for arn in map(routing.find, named) if arn} | set(given if len(named) == 1 else ())
        pairs = [(own, other) for own in found.intersection(given) for other in found - {own}]
        problem = f"The new group must be given exactly one of {' and '.join(named)} as a target group."
    else:
        pairs = [(own, other) for own in given for other in routing.partners(own)]
        problem = f"The rules in {target.at} do not show which two target groups swap roles. Give {field}."
    if len(pairs) != 1:
        _refuse(problem, field)
    return pairs[0]


def check_routes(target: GroupTarget[Any], routing: Routing, live: str) -> list[ForwardingRule]:
    """Returns the rules that send to `live`, each of which must give it all of its traffic."""
    routes = [route for route in routing.routes if route.sends_to(live)]
    if not routes:
        _refuse(f"No rule of an application load balancer in {target.at} sends traffic to {_names(live)}.")
    for route in routes:
        if any(route.sends_to(arn) for arn in route.weights if arn != live):
            _refuse(f"{route.label} has {route.split()}. A shift needs {_names(live)} to have all of it at the start.")
    return routes


def check_stickiness(routing: Routing, live: str, idle: str | None = None) -> None:
    if any(routing.target_groups[arn].sticky for arn in (live, idle) if arn):
        for route in [each for each in routing.routes if each.sends_to(live) and not each.sticky_seconds]:
            # The load balancer would refuse the first write.
            _refuse(f"{_names(live)} has sticky sessions, so {route.label} needs target group stickiness to be split.")


def check_idle_side(target: GroupTarget[Any], routing: Routing, live: str, idle: str) -> None:
    serving, spare = routing.target_groups[live], routing.target_groups[idle]
    if spare.kind != serving.kind:
        _refuse(f"{_names(idle)} takes {spare.kind}, but {_names(live)} takes {serving.kind}.")
    if spare.balancer not in (None, serving.balancer):
        _refuse(f"{_names(idle)} in {target.at} belongs to another load balancer than {_names(live)}.")
    if spare.targets:
        _refuse(f"{_names(idle)} in {target.at} has {spare.targets} targets already, which would get the traffic.")
    for route in routing.routes:
        if route.sends_to(idle):
            message = f"{route.label} sends only to {_names(idle)}, so the new group gets its requests from the start."
            target.context.warn("NOT_SHIFTED", message, "shift")


def _names(*target_groups: str) -> str:
    return " and ".join(map(target_group_name, target_groups))


def _refuse(message: str, field: str = "strategy") -> NoReturn:
    raise OperationFailed("CONSTRAINT_NOT_MET", message, field)
