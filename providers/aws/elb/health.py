"""Judges a server group by its load balancers, instance by instance: balancers are shared between groups."""

from collections import Counter
from collections.abc import Mapping

from providers.aws.elb.targets import RegisteredTarget, Targets, TargetState
from providers.outcomes import Notice
from providers.server_groups import CHANGED_MEANWHILE, Health, HealthGoal, Instance, ServerGroup, target_group_name
from providers.steps import Pending

NOT_REGISTERED = RegisteredTarget(TargetState.UNHEALTHY, "not registered")


def health_of(group: ServerGroup, targets: Targets, shares: Mapping[str, float]) -> Health:
    """Defines serving: healthy in a load balancer that sends traffic. `shares` has the weights that are known."""
    share = max((shares.get(name, 100) for name in group.balancers), default=100)
    health = Health(traffic_share=share if share < 100 else None)
    sending = [name for name in group.balancers if shares.get(name) != 0]
    for instance in group.instances:
        states = {name: targets[name][instance.id].state for name in group.balancers if instance.id in targets[name]}
        passing = {name for name, state in states.items() if state is TargetState.HEALTHY}
        if group.balanced:
            serving = not instance.leaving and not passing.isdisjoint(sending)
            healthy = not instance.leaving and instance.up and passing == set(group.balancers)
        else:
            serving = healthy = instance.up and not group.disabled
        if serving:
            health.serving.append(instance.id)
        if healthy:
            health.healthy.append(instance.id)
        if any(state is not TargetState.DRAINING for state in states.values()):
            health.registered.append(instance.id)
    for name in sending:
        passed = {each for each, target in targets[name].items() if target.state is TargetState.HEALTHY}
        if units := group.units(passed.intersection(health.serving)):
            health.serving_in[name] = units
    return health


def departure(group: ServerGroup, goal: HealthGoal) -> Pending | None:
    """Says how someone has changed the group from what the request asked for, or None if nobody has."""
    may_mend = False
    if missing := [target_group_name(each) for each in goal.balancers if each not in group.balancers]:
        how = f"detached from {', '.join(missing)}"
    elif goal.enabled and group.disabled:
        how = "disabled"
    elif goal.launches_from not in (None, group.launches_from):
        how = f"pointed at {group.launches_from}"
    elif group.capacity.desired < goal.units:
        # Auto scaling may raise it again.
        how, may_mend = f"resized to {group.capacity.desired}, where {goal.units} are needed", True
    else:
        return None
    message = f"Something else has changed {group.name}: it has been {how}. See who else changes this cluster."
    return Pending(
        detail=f"the group {how}", give_up=Notice(code=CHANGED_MEANWHILE, message=message), may_mend=may_mend
    )


def any_could_be_healthy(group: ServerGroup, goal: HealthGoal) -> bool:
    """If not, `shortfall` says the same whatever the load balancers show, so they need not be read."""
    return any(_problem(instance, {}, goal) is None for instance in group.instances)


def shortfall(group: ServerGroup, targets: Targets, goal: HealthGoal) -> Pending | None:
    """Says what the group lacks, or None when enough of it is healthy in every one of `targets`."""
    goal = goal.model_copy(update={"units": goal.units_for(group.capacity.desired)})
    if departed := departure(group, goal):
        return departed
    problems = {instance.id: _problem(instance, targets, goal) for instance in group.instances}
    healthy = group.units([instance_id for instance_id, problem in problems.items() if problem is None])
    if healthy >= goal.units:
        return None
    detail = f"{healthy} of {goal.units} healthy"
    if reasons := Counter(problem.reason for problem in problems.values() if problem):
        detail += " (" + "; ".join(f"{count} {reason}" for reason, count in reasons.most_common(3)) + ")"
    unchecked = group.units(
        [each for each, problem in problems.items() if problem and problem.state is TargetState.UNCHECKED]
    )
    if unchecked and group.capacity.desired - unchecked < goal.units:
        message = (
            f"{group.name} can never turn healthy: {detail}. "
            "Give its target groups a listener and a health check, and enable the group's zones on the load balancer."
        )
        return Pending(detail=detail, give_up=Notice(code="UNHEALTHY", message=message, field="targetGroups"))
    return Pending(detail=detail)


def still_attached(instance_ids: list[str], targets: Targets, *, draining_counts: bool) -> Pending | None:
    """Says which instances are still in a load balancer, or None when all have been let go."""
    attached = [
        instance_id
        for instance_id in instance_ids
        if any(
            instance_id in balancer and (draining_counts or balancer[instance_id].state is not TargetState.DRAINING)
            for balancer in targets.values()
        )
    ]
    return Pending(detail=f"{len(attached)} of {len(instance_ids)} still in a load balancer") if attached else None


def _problem(instance: Instance, targets: Targets, goal: HealthGoal) -> RegisteredTarget | None:
    if instance.leaving or (goal.platform and not instance.up):
        return RegisteredTarget(TargetState.UNHEALTHY, f"{instance.state}, not up")
    for name, balancer in targets.items():
        target = balancer.get(instance.id, NOT_REGISTERED)
        if target.state is not TargetState.HEALTHY:
            return RegisteredTarget(target.state, f"in {target_group_name(name)}: {target.reason}")
    return None
