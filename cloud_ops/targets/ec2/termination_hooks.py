"""Lets a group's termination hooks run before the group is deleted, since a forced deletion skips them."""

from cloud_ops.core.context import Context
from cloud_ops.core.refusals import refuse_unless_forced
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup
from providers.aws.ec2.group_writes import ResumeProcesses, SetGroupCapacity, SetScaleInProtection
from providers.aws.ec2.lifecycle_hooks import ListTerminationHooks
from providers.aws.ec2.waits import AwaitGroupShrunk
from providers.outcomes import OperationFailed
from providers.server_groups import EMPTY
from providers.steps import Location

HOOKS_SKIPPED = "HOOKS_SKIPPED"


async def run_termination_hooks(context: Context, at: Location, group: AutoScalingGroup) -> None:
    """Empties a group that has such hooks, and waits for its instances to go. Call it only as part of a deletion."""
    if not group.instances or not context.patched("termination-hooks"):
        return
    hooks = await context.read(ListTerminationHooks(at=at, group=group.name))
    if hooks is None:
        problem = f"The account may not list the hooks of {group.name} in {at}, and deleting it skips any that it has."
        remedy = "It is kept. Allow autoscaling:DescribeLifecycleHooks, and destroy it again."
        refuse_unless_forced(context, "ACCESS_DENIED", problem, remedy, None, warning=HOOKS_SKIPPED)
    if not hooks:
        return
    try:
        await _empty(context, at, group)
    except OperationFailed as failure:
        if failure.notices[0].code == AwaitGroupShrunk.timeout_code:
            problem = f"Instances of {group.name} in {at} still wait for {', '.join(hooks)}, which deleting it skips."
            remedy = "It is kept, at size 0. Destroy it again once they have gone."
            code = AwaitGroupShrunk.timeout_code
            refuse_unless_forced(context, code, problem, remedy, "stageTimeoutMs", warning=HOOKS_SKIPPED)
        elif failure.notices[0].code != "NOT_FOUND":
            raise


async def _empty(context: Context, at: Location, group: AutoScalingGroup) -> None:
    name = group.name
    await context.write(SetGroupCapacity(at=at, group=name, before=group.capacity, after=EMPTY))
    if group.protected:
        await context.write(SetScaleInProtection(at=at, group=name, instance_ids=group.protected, protected=False))
    # The group may have been disabled since it was read.
    await context.write(ResumeProcesses(at=at, group=name, processes=["Terminate"]))
    await context.wait(AwaitGroupShrunk(at=at, group=name, former_desired=group.capacity.desired or None))
