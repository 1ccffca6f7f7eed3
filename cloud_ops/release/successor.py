"""Checks that a new group can take the place of the old ones."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from cloud_ops.core.context import Context
from cloud_ops.core.refusals import refuse_unless_forced
from cloud_ops.release.group_target import GroupTarget
from providers.server_groups import Health, HealthGoal, ServerGroup, target_group_name


def guard_balancers(
    context: Context, old: Sequence[ServerGroup], health: Mapping[str, Health], balancers: Collection[str]
) -> None:
    """Refuses to replace a group that serves in a load balancer with one that is not behind it."""
    for group in old:
        left = [each for each in group.load_balancers + group.target_groups if each not in balancers]
        if left and group.instances and not group.disabled:
            names = ", ".join(map(target_group_name, left))
            message = f"{group.name} is behind {names}, and the new group is not, so nothing will serve in its place."
            live = group.name in health and not set(left).isdisjoint(health[group.name].serving_in)
            if live:
                remedy = "Put the new group behind it too."
                refuse_unless_forced(context, "TRAFFIC_GUARD", message, remedy, None, warning="BALANCER_DESERTED")
            else:
                context.warn("BALANCER_DESERTED", message)


def warn_of_other_owners(target: GroupTarget[Any], old: list[ServerGroup]) -> None:
    # A clone inherits the tags, but not the ownership.
    for group in [each for each in old if each.managed_by and not (each.owner or each.disabled)]:
        message = (
            f"{group.name} in {target.at} is tagged as {group.managed_by}'s, and this takes it out of service, which "
            f"{group.managed_by} may then undo. To keep it, use `cloudops deploy --strategy rollingpush`."
        )
        target.context.warn("MANAGED_ELSEWHERE", message, "strategy")


def warn_of_unchecked_balancers(context: Context, goal: HealthGoal, balancers: Collection[str]) -> None:
    if not all(goal.target_groups if each.startswith("arn:") else goal.classic for each in balancers):
        context.warn(
            "HEALTH_NOT_CHECKED",
            "Instances count as healthy without passing their load balancers' checks. "
            "Remove interestingHealthProviderNames to have those checked.",
            "interestingHealthProviderNames",
        )
