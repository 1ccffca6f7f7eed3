"""Replaces the instances of a group that has new launch settings."""

from abc import abstractmethod
from datetime import datetime
from typing import ClassVar

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup, find_group
from providers.aws.ec2.waits import AwaitGroupHealthy
from providers.aws.group_wait import GroupWait
from providers.aws.steps import Read, Write
from providers.batching import batches
from providers.outcomes import Change, Notice
from providers.server_groups import HealthGoal
from providers.steps import Pending


class ReadInstanceLaunchTimes(Read[dict[str, datetime]]):
    instance_ids: list[str]

    def run(self, aws: Aws) -> dict[str, datetime]:
        paginator = aws.ec2.get_paginator("describe_instances")
        return {
            instance["InstanceId"]: instance["LaunchTime"]
            for batch in batches(self.instance_ids, 200)
            for page in paginator.paginate(Filters=[{"Name": "instance-id", "Values": batch}])
            for reservation in page["Reservations"]
            for instance in reservation["Instances"]
        }


def _staying(group: AutoScalingGroup | None, instance_ids: list[str]) -> list[str]:
    wanted = set(instance_ids)
    return [each.id for each in (group.instances if group else []) if each.id in wanted and not each.leaving]


class InstanceTermination(Write[list[str] | None]):
    """Through the group, which drains each instance and runs its lifecycle hooks first. Returns those it spared."""

    group: str
    instance_ids: list[str]
    # AWS's call takes no notice of scale-in protection.
    spares_protected: bool = False

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> list[str] | None:
        """An earlier release returned None, which is still in its runs' histories."""
        group = find_group(aws, self.group)
        protected = set(group.protected) if group and self.spares_protected else set()
        # The call names no group, so an instance that someone has moved elsewhere must be left out.
        staying = _staying(group, self.instance_ids)
        for instance_id in [each for each in staying if each not in protected]:
            with ignoring(Kind.MISSING):
                self.terminate(aws, instance_id)
        return [each for each in staying if each in protected]

    @abstractmethod
    def terminate(self, aws: Aws, instance_id: str) -> None: ...


class TerminateForReplacement(InstanceTermination):
    def change(self) -> Change:
        detail = f"{', '.join(self.instance_ids)}: in service -> terminated, to be replaced"
        return self.at.change("serverGroup", self.group, detail)

    def terminate(self, aws: Aws, instance_id: str) -> None:
        aws.autoscaling.terminate_instance_in_auto_scaling_group(
            InstanceId=instance_id, ShouldDecrementDesiredCapacity=False
        )


class TerminateSurplus(InstanceTermination):
    """Terminates instances whose replacements are already there, and lowers the desired size with each."""

    def change(self) -> Change:
        detail = f"{len(self.instance_ids)} replaced instances: in service -> terminated"
        return self.at.change("serverGroup", self.group, detail)

    def terminate(self, aws: Aws, instance_id: str) -> None:
        terminate = aws.autoscaling.terminate_instance_in_auto_scaling_group
        # An autoscaler may have reached the minimum first. AWS's refusal tells us so; a read could be stale.
        with ignoring(Kind.REFUSED):
            terminate(InstanceId=instance_id, ShouldDecrementDesiredCapacity=True)
            return
        terminate(InstanceId=instance_id, ShouldDecrementDesiredCapacity=False)


class AwaitProtectionLifted(GroupWait):
    """Waits for any one of them, since busy workers may never all be free at once."""

    timeout_code: ClassVar[str] = "PROTECTED"

    instance_ids: list[str]

    def summary(self) -> str:
        return f"Wait for instances of {self.group} in {self.at} to give up their scale-in protection"

    def check(self, aws: Aws) -> Pending | None:
        group = find_group(aws, self.group)
        if group is None:
            return self.unseen()
        if set(self.instance_ids) <= set(_staying(group, group.protected)):
            return Pending(detail=f"{len(self.instance_ids)} still protected, such as {self.instance_ids[0]}")
        return None


class AwaitReplacedInstancesLeaving(GroupWait):
    timeout_code: ClassVar[str] = "NOT_CONFIRMED"

    instance_ids: list[str]

    def summary(self) -> str:
        return f"Confirm that {len(self.instance_ids)} instances are leaving {self.group} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        group = find_group(aws, self.group)
        if group is None:
            return self.unseen()
        staying = _staying(group, self.instance_ids)
        return Pending(detail=f"{len(staying)} still in service") if staying else None


class AwaitReplacementsHealthy(AwaitGroupHealthy):
    replaced: list[str]
    staying: list[str]
    # What the replacements must be made from. None means anything.
    launched_from: str | None = None

    def summary(self) -> str:
        return f"Wait for {self.goal.units} healthy replacements in {self.group} in {self.at}"

    def health_shortfall(self, aws: Aws, group: AutoScalingGroup) -> Pending | None:
        newcomers = [each for each in self.judged(group)[0].instances if not each.leaving]
        if self.launched_from and (strays := {each.launched_from for each in newcomers} - {self.launched_from}):
            detail = f"replacements made from {', '.join(sorted(strays))}"
            message = (
                f"{self.group} in {self.at} has {detail}, not {self.launched_from}. "
                "See who else changes the group or its template."
            )
            return Pending(detail=detail, give_up=Notice(code="NOT_CONFIRMED", message=message))
        return super().health_shortfall(aws, group)

    def judged(self, group: AutoScalingGroup) -> tuple[AutoScalingGroup, HealthGoal]:
        # A group that has scaled in since will not replace them all.
        room = max(0, group.capacity.desired - group.units(_staying(group, self.staying)))
        veterans = {*self.replaced, *self.staying}
        newcomers = {
            "instances": [instance for instance in group.instances if instance.id not in veterans],
            "capacity": group.capacity.model_copy(update={"desired": room}),
        }
        return group.model_copy(update=newcomers), self.goal.model_copy(update={"units": min(self.goal.units, room)})
