"""What changing and deleting a load balancer share."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from cloud_ops.core.context import Context
from cloud_ops.core.reading import read_confirming_absence
from cloud_ops.core.refusals import guard_is_on, traffic_guard
from providers.aws.edits import ID, Edit, Existence
from providers.aws.elb.elbv2 import SetUpTargetGroup
from providers.aws.elb.listeners import target_groups_in
from providers.aws.elb.lookup import Balancer, FindLoadBalancer, FindTargetGroups
from providers.aws.elb.registrations import ReadHealthyTargets
from providers.aws.target_group_users import ReadTargetGroupUse
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.steps import Location

BALANCER_READS = (
    "autoscaling:DescribeAutoScalingGroups",
    "ecs:DescribeServices",
    "ecs:ListClusters",
    "ecs:ListServices",
    "elasticloadbalancing:DescribeInstanceHealth",
    "elasticloadbalancing:DescribeListeners",
    "elasticloadbalancing:DescribeLoadBalancerAttributes",
    "elasticloadbalancing:DescribeLoadBalancers",
    "elasticloadbalancing:DescribeRules",
    "elasticloadbalancing:DescribeTags",
    "elasticloadbalancing:DescribeTargetGroups",
    "elasticloadbalancing:DescribeTargetHealth",
)


@dataclass
class LoadBalancerPlan:
    """All that one region needs, decided before anything is written."""

    # Each with the parts that follow it.
    creations: list[tuple[Existence, list[Edit]]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    deletions: list[Edit] = field(default_factory=list)


async def find_balancer(context: Context, at: Location, name: str, type: str | None) -> Balancer | None:
    """Finds the load balancer that the request names.

    With no type it means a classic one, but one of another kind is more likely a mistake than nothing.
    """
    search = FindLoadBalancer(at=at, name=name, classic=type in (None, "classic"))
    found = await read_confirming_absence(context, partial(context.read, search))
    if found is None and type is None:
        found = await context.read(FindLoadBalancer(at=at, name=name, classic=False))
    if found and found.type != (type or "classic"):
        message = f"The type of {name} in {at} is {found.type}. Give that as loadBalancerType."
        raise OperationFailed(INVALID_INPUT, message, "loadBalancerType")
    return found


def routed_by(balancer: Balancer) -> set[str]:
    return target_groups_in([balancer.listeners, balancer.rules])


async def guard_classic(context: Context, at: Location, name: str) -> None:
    """Applies the traffic guard to a classic load balancer that is to lose all its listeners."""
    if guard_is_on(context) and (healthy := (await context.read(ReadHealthyTargets(at=at, balancers=[name])))[name]):
        raise traffic_guard(f"This would cut off the {len(healthy)} healthy instances behind {name} in {at}.")


async def dropping(
    context: Context, at: Location, balancer: Balancer, still_routed: set[str], spared: Collection[str] | None
) -> list[Edit]:
    """Guards the target groups that lose their last listener, and returns the deletions of those that nothing needs.

    `spared` are not to be deleted; None spares all.
    """
    routed = routed_by(balancer)
    if not (dropped := routed - still_routed):
        return []
    groups = await context.read(FindTargetGroups(at=at, names=sorted(routed | still_routed)))
    uses = await context.read(ReadTargetGroupUse(at=at, arns=[group.arn for group in groups.values()]))
    reachable = {target for name in still_routed & uses.keys() for target in uses[name].healthy}
    deletions: list[Edit] = []
    for name in sorted(dropped & uses.keys()):
        if guard_is_on(context) and (lost := set(uses[name].healthy) - reachable):
            raise traffic_guard(f"This would cut off the {len(lost)} healthy targets of {name} in {at}.")
        if spared is None or name in spared:
            continue
        if users := uses[name].users + [arn for arn in groups[name].balancers if arn != balancer.id]:
            context.warn("TARGET_GROUP_KEPT", f"Target group {name} in {at} is kept for {', '.join(users)}.")
        else:
            deletions.append(SetUpTargetGroup(at=at, name=name, before={ID: groups[name].arn}, after=None))
    return deletions
