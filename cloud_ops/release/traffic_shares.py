"""Whether a group gets traffic at all. One whose target groups have only weights of 0 is healthy, and serves nobody."""

from collections.abc import Sequence
from typing import Any

from cloud_ops.core.formats import began_before_v3
from cloud_ops.release.target import Target
from providers.outcomes import OperationFailed
from providers.server_groups import CHANGED_MEANWHILE, target_group_name

NO_TRAFFIC = "NO_TRAFFIC"


async def traffic_shares(target: Target[Any], balancers: Sequence[str]) -> dict[str, float]:
    """Reads `Weights.shares` for an operation that asks for no weights. A role that is denied it gets a warning."""
    arns = [each for each in balancers if each.startswith("arn:")]
    if not (arns and target.has_weights and not target.context.began_under_v1) or target.context.atomic:
        return {}
    try:
        return await target.weights.shares(arns)
    except OperationFailed as failure:
        if failure.notices[0].code != "ACCESS_DENIED":
            raise
        target.context.warn("WEIGHTS_NOT_CHECKED", f"The target groups' weights could not be read. {failure}")
        return {}


async def warn_if_idle(target: Target[Any], balancers: Sequence[str]) -> bool:
    """Warns of each target group that has only weights of 0. Returns whether all the balancers are such."""
    idle = [arn for arn, share in (await traffic_shares(target, balancers)).items() if not share]
    for arn in idle:
        message = f"Every rule gives {target_group_name(arn)} in {target.at} a weight of 0, so it gets no traffic."
        target.context.warn(NO_TRAFFIC, message, "targetGroups")
    return bool(idle) and set(idle) == set(balancers)


async def confirm_weight_kept(target: Target[Any], target_group: str) -> None:
    """For the side of a pair that had the traffic when the release was checked. Force does not skip it."""
    if not target.context.planning and not (await target.weights.shares([target_group])).get(target_group):
        message = (
            f"Something else has changed the weights in {target.at}: {target_group_name(target_group)} gets no traffic."
        )
        raise OperationFailed(CHANGED_MEANWHILE, message)


async def refuse_if_idle(target: Target[Any], name: str, balancers: Sequence[str]) -> None:
    """With force it only warns, which is how to deploy to a standby."""
    if not began_before_v3() and await warn_if_idle(target, balancers) and not target.context.force:
        raise gets_no_traffic(target, name)


def gets_no_traffic(target: Target[Any], name: str) -> OperationFailed:
    message = f"{name} in {target.at} gets no traffic, so it cannot be said to serve. For a standby, use force."
    return OperationFailed(NO_TRAFFIC, message)
