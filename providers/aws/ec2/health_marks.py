"""Clears the marks that a group with ELB health checks may put on instances for being out of its load balancers.

AWS does not say whether it marks an instance that is deregistered, or registered and not yet checked. A mark never
clears by itself, and resuming Terminate replaces every marked instance at once.
"""

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup, AutoScalingGroupWait, find_group
from providers.aws.ec2.group_writes import GroupWrite
from providers.aws.elb.targets import TargetState, read_targets
from providers.batching import batches
from providers.outcomes import Change
from providers.steps import Pending


def clear_health_marks(aws: Aws, group: AutoScalingGroup) -> None:
    """An instance that has stopped, or fails a load balancer's check, keeps its mark."""
    marked = [each.id for each in group.instances if each.state == "InService" and not each.up]
    if not marked:
        return
    failing = {
        target_id
        for balancer in read_targets(aws, group.load_balancers, group.target_groups).values()
        for target_id, target in balancer.items()
        if target.state is TargetState.UNHEALTHY and not target.awaits_check
    }
    for instance_id in _running(aws, [each for each in marked if each not in failing]):
        with ignoring(Kind.MISSING, Kind.REFUSED):
            aws.autoscaling.set_instance_health(InstanceId=instance_id, HealthStatus="Healthy")


def _running(aws: Aws, instance_ids: list[str]) -> list[str]:
    paginator = aws.ec2.get_paginator("describe_instances")
    return [
        instance["InstanceId"]
        for batch in batches(instance_ids, 200)
        for page in paginator.paginate(Filters=[{"Name": "instance-id", "Values": batch}])
        for reservation in page["Reservations"]
        for instance in reservation["Instances"]
        if instance["State"]["Name"] == "running"
    ]


class ClearHealthMarks(GroupWrite):
    def change(self) -> Change:
        return self.on_group("instances marked for being out of its load balancers: unhealthy -> healthy")

    def run(self, aws: Aws) -> None:
        if group := find_group(aws, self.group):
            clear_health_marks(aws, group)


class AwaitFirstChecks(AutoScalingGroupWait):
    """Waits until the load balancers have a verdict, good or bad, on each instance that they know."""

    def summary(self) -> str:
        return f"Wait for the load balancers to check the instances of {self.group} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        group = find_group(aws, self.group)
        if group is None:
            return self.unseen()
        members = {instance.id for instance in group.instances if not instance.leaving}
        targets = read_targets(aws, group.load_balancers, group.target_groups) if members else {}
        unchecked = {
            target_id
            for balancer in targets.values()
            for target_id, target in balancer.items()
            if target.awaits_check and target_id in members
        }
        return Pending(detail=f"{len(unchecked)} not yet checked") if unchecked else None
