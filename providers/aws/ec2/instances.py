"""Reads, stops and detaches single instances."""

from abc import abstractmethod
from typing import ClassVar

from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ec2.auto_scaling_groups import find_group
from providers.aws.elb.health import health_of
from providers.aws.elb.registrations import targets_of
from providers.aws.elb.targets import TargetState, read_targets
from providers.aws.steps import Read, Wait, Write
from providers.batching import batches
from providers.outcomes import Change, Notice, NotYet
from providers.server_groups import target_group_name
from providers.steps import Pending

IDS_PER_FILTER = 200
IDS_PER_MEMBERSHIP_CALL = 50
IDS_PER_EC2_CALL = 100
IDS_PER_DETACH = 20
ENDING = ("shutting-down", "terminated")


def listed(instance_ids: list[str]) -> str:
    return ", ".join(instance_ids[:5]) + (f" and {len(instance_ids) - 5} more" if instance_ids[5:] else "")


def instance_states(aws: Aws, instance_ids: list[str]) -> dict[str, str]:
    """Reads each instance's state. It uses a filter, since one unknown id among InstanceIds fails the whole call."""
    paginator = aws.ec2.get_paginator("describe_instances")
    return {
        instance["InstanceId"]: instance["State"]["Name"]
        for batch in batches(instance_ids, IDS_PER_FILTER)
        for page in paginator.paginate(Filters=[{"Name": "instance-id", "Values": batch}])
        for reservation in page["Reservations"]
        for instance in reservation["Instances"]
    }


class Whereabouts(BaseModel):
    """Both by instance id. An id that EC2 does not know has no state."""

    states: dict[str, str]
    groups: dict[str, str]


class LocateInstances(Read[Whereabouts]):
    instance_ids: list[str]

    def run(self, aws: Aws) -> Whereabouts:
        paginator = aws.autoscaling.get_paginator("describe_auto_scaling_instances")
        groups = {
            member["InstanceId"]: member["AutoScalingGroupName"]
            for batch in batches(self.instance_ids, IDS_PER_MEMBERSHIP_CALL)
            for page in paginator.paginate(InstanceIds=batch)
            for member in page["AutoScalingInstances"]
        }
        return Whereabouts(states=instance_states(aws, self.instance_ids), groups=groups)


class InstancesWrite(Write[None]):
    instance_ids: list[str]

    def on_instances(self, detail: str) -> Change:
        # Every id, since the result is the record of what was lost.
        return self.at.change("instance", ", ".join(self.instance_ids), detail)

    def is_destructive(self) -> bool:
        return True


class TerminateEc2Instances(InstancesWrite):
    def change(self) -> Change:
        return self.on_instances("present -> terminated")

    def run(self, aws: Aws) -> None:
        with ignoring(Kind.MISSING):
            aws.ec2.terminate_instances(InstanceIds=self.instance_ids)
            return
        # EC2 forgets dead instances, and one unknown id fails the call.
        if known := sorted(instance_states(aws, self.instance_ids)):
            aws.ec2.terminate_instances(InstanceIds=known)


class RebootEc2Instances(InstancesWrite):
    may_repeat = "EC2 takes no token for a reboot and keeps no record of one, so a lost reply means a second reboot"

    def change(self) -> Change:
        return self.on_instances("running -> rebooted")

    def run(self, aws: Aws) -> None:
        aws.ec2.reboot_instances(InstanceIds=self.instance_ids)


class LeaveGroup(InstancesWrite):
    """AWS refuses to do these twice. A refusal on a retry is most likely that, behind a stale read."""

    group: str

    def on_members(self, detail: str) -> Change:
        return self.at.change("instance", f"{', '.join(self.instance_ids)} of {self.group}", detail)

    @abstractmethod
    def send(self, aws: Aws, instance_ids: list[str]) -> None: ...

    def run(self, aws: Aws) -> None:
        if not aws.is_retry:
            self.send(aws, self.instance_ids)
            return
        if (group := find_group(aws, self.group)) is None:
            raise NotYet("AWS does not list the group")
        staying = {each.id for each in group.instances if not each.state.startswith(("Terminat", "Detach"))}
        with ignoring(Kind.REFUSED):
            if remaining := [each for each in self.instance_ids if each in staying]:
                self.send(aws, remaining)
            return
        raise NotYet(f"AWS lists {listed(remaining)} in the group, and refuses to remove them")


class TerminateAndDecrement(LeaveGroup):
    """Of one instance. The caller sets the group's minimum so that a second decrement would break it."""

    def change(self) -> Change:
        return self.on_members("member -> terminated, and the desired size lowered")

    def send(self, aws: Aws, instance_ids: list[str]) -> None:
        aws.autoscaling.terminate_instance_in_auto_scaling_group(
            InstanceId=instance_ids[0], ShouldDecrementDesiredCapacity=True
        )


class DetachFromGroup(LeaveGroup):
    decrement: bool

    def change(self) -> Change:
        return self.on_members(
            f"member -> detached, and {'the desired size lowered' if self.decrement else 'to be replaced'}"
        )

    def send(self, aws: Aws, instance_ids: list[str]) -> None:
        aws.autoscaling.detach_instances(
            AutoScalingGroupName=self.group, InstanceIds=instance_ids, ShouldDecrementDesiredCapacity=self.decrement
        )


class AwaitInstancesTerminated(Wait):
    """Also until their groups stop counting them as serving, or the next operation's guard would rely on the dead."""

    instance_ids: list[str]
    groups: list[str] = []
    # False when it is enough that EC2 has begun.
    completely: bool = True

    def summary(self) -> str:
        return f"Wait for {listed(self.instance_ids)} in {self.at} to terminate"

    def check(self, aws: Aws) -> Pending | None:
        done = ENDING[1:] if self.completely else ENDING
        if alive := [each for each, state in instance_states(aws, self.instance_ids).items() if state not in done]:
            return Pending(detail=f"{listed(alive)} not terminated")
        for name in self.groups if self.completely else []:
            group = find_group(aws, name)
            # With no balancer and no health checks, nothing would ever notice.
            if group and (group.balanced or "HealthCheck" not in group.suspended):
                targets = read_targets(aws, group.load_balancers, group.target_groups)
                serving = health_of(group, targets, {}).serving
                if missed := [each for each in serving if each in self.instance_ids]:
                    return Pending(detail=f"{listed(missed)} still counted as serving")
        return None


class AwaitInstancesLeft(Wait):
    group: str
    instance_ids: list[str]
    # False when it is enough that Auto Scaling has begun.
    completely: bool = True

    def summary(self) -> str:
        return f"Wait for {listed(self.instance_ids)} to leave {self.group} in {self.at}"

    def check(self, aws: Aws) -> Pending | None:
        if (group := find_group(aws, self.group)) is None:
            return Pending(detail=f"{self.group} not listed by AWS")
        gone = ("Terminated", "Detached") if self.completely else ("Terminat", "Detach")
        members = [each for each in group.instances if each.id in self.instance_ids and not each.state.startswith(gone)]
        return Pending(detail=f"{len(members)} still there, as {members[0].state}") if members else None


class AwaitInstancesBack(Wait):
    """Running, and healthy in each balancer that is listed for them."""

    timeout_code: ClassVar[str] = "UNHEALTHY"

    instance_ids: list[str]
    # By classic balancer's name or target group's ARN.
    healthy_in: dict[str, list[str]]

    def summary(self) -> str:
        return f"Wait for {listed(self.instance_ids)} in {self.at} to be healthy"

    def check(self, aws: Aws) -> Pending | None:
        states = instance_states(aws, self.instance_ids)
        if down := [each for each in self.instance_ids if states.get(each) != "running"]:
            return Pending(detail=f"{listed(down)} not running")
        for balancer, instance_ids in self.healthy_in.items():
            targets = targets_of(aws, balancer)
            for each in instance_ids:
                if each not in targets or targets[each].state is not TargetState.HEALTHY:
                    reason = targets[each].reason if each in targets else "not registered"
                    detail = f"{each} in {target_group_name(balancer)}: {reason}"
                    message = (
                        f"Nothing checks {detail}. Give the target group a listener, and enable the instance's zone."
                    )
                    hopeless = each in targets and targets[each].state is TargetState.UNCHECKED
                    return Pending(
                        detail=detail, give_up=Notice(code="UNHEALTHY", message=message) if hopeless else None
                    )
        return None
