"""Works out where a group's twin would stand, and refuses a group whose traffic cannot be shifted."""

from typing import Any, NoReturn

from cloud_ops.core.naming import twin_name, twin_target_group_name
from cloud_ops.release.group_target import GroupTarget
from cloud_ops.release.model import Release
from cloud_ops.release.target_group_pair import check_idle_side, check_routes, check_stickiness
from cloud_ops.release.temporary import Twinned
from providers.outcomes import OperationFailed
from providers.routes import Routing
from providers.server_groups import ServerGroup, target_group_name

IN_PLACE_INSTEAD = "Deploy it without a shift, which replaces it in place and can still be watched."
# The most that one rule may name.
MAX_TARGET_GROUPS = 5


async def plan_twin(target: GroupTarget[Any], release: Release) -> tuple[Twinned, Routing]:
    """Writes nothing. The rules are given as they will be once a twin that a stopped run left has gone."""
    group, named = release.state.group, release.options.shift.target_groups
    _check_group(target, release)
    left = target.journal.left_twin
    routing = await target.weights.read([*group.target_groups, *named], count_targets=True)
    if left:
        routing.routes = [left.without_twin(route) for route in routing.routes]
    for live in group.target_groups:
        await _check_live_side(target, group, routing, live)
    spare = _named_side(target, group, routing, named, vacant=bool(left))
    sides = {live: spare or twin_target_group_name(live) for live in group.target_groups}
    routes = [route for route in routing.routes if any(map(route.sends_to, sides))]
    for route in routes:
        if len({*map(target_group_name, route.weights), spare}) > MAX_TARGET_GROUPS:
            _refuse(f"{route.label} names {MAX_TARGET_GROUPS} target groups, which is all that a rule can.")
    name = twin_name(group.name, f"{target.cloud_provider}/{target.scope}")
    if not left and await target.look_up(name):
        message = f"{name} in {target.at} is a twin of {group.name} that no record knows. Take it out, and delete it."
        raise OperationFailed("NAME_TAKEN", message)
    return Twinned(group=group.name, twin=name, sides=sides, copied=not spare, routes=routes), routing


def _check_group(target: GroupTarget[Any], release: Release) -> None:
    state, group = release.state, release.state.group
    where = f"{group.name} in {target.at}"
    if group.load_balancers:
        _refuse(f"{where} gets traffic from {group.load_balancers[0]}, a classic load balancer, which has no weights.")
    if not group.target_groups:
        _refuse(f"{where} is behind no application load balancer, so it has no traffic to shift.")
    if group.stops_first:
        _refuse(f"{where} has a maximumPercent of 100, so it must never run twice, and a shift runs both versions.")
    if not group.capacity.desired:
        _refuse(f"{where} has a size of 0, so it has no traffic to shift.")
    if target.journal.left_twin and not state.healthy_units(group):
        _refuse(f"{where} has nothing healthy, and the twin that a stopped run left is standing in for it.")


async def _check_live_side(target: GroupTarget[Any], group: ServerGroup, routing: Routing, live: str) -> None:
    name, info = target_group_name(live), routing.target_groups.get(live)
    if info and info.other_balancer:
        _refuse(f"{group.name} in {target.at} gets traffic through {name}, from a network or gateway load balancer.")
    try:
        check_routes(target, routing, live)
        check_stickiness(routing, live)
    except OperationFailed as refusal:
        _refuse(str(refusal))
    assert info
    if (info.targets or 0) > len(group.instances) and not target.context.force:
        # It may have scaled out between the two reads.
        own = len((await target.untouched(group.name)).instances)
        if (info.targets or 0) > own:
            _refuse(
                f"{name} in {target.at} has {info.targets} targets, of which {group.name} has at most {own}. "
                "A shift would move the others' traffic too."
            )


def _named_side(
    target: GroupTarget[Any], group: ServerGroup, routing: Routing, named: list[str], *, vacant: bool
) -> str | None:
    """The name of the idle target group that the request offers, if it does."""
    field = "shift.targetGroups"
    if missing := [name for name in named if routing.find(name) is None]:
        raise OperationFailed("CONSTRAINT_NOT_MET", f"There is no target group {missing[0]!r} in {target.at}.", field)
    if not (idle := [arn for name in named if (arn := routing.find(name)) and arn not in group.target_groups]):
        return None
    if len(idle) > 1 or len(group.target_groups) > 1:
        message = f"{field} can name one idle target group, for a service that is in one. Leave it out, to use copies."
        raise OperationFailed("CONSTRAINT_NOT_MET", message, field)
    if vacant:
        routing.target_groups[idle[0]].targets = 0
    check_idle_side(target, routing, group.target_groups[0], idle[0])
    check_stickiness(routing, group.target_groups[0], idle[0])
    return target_group_name(idle[0])


def _refuse(problem: str) -> NoReturn:
    raise OperationFailed("CONSTRAINT_NOT_MET", f"{problem} {IN_PLACE_INSTEAD}", "shift")
