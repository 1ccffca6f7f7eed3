import re

from cloud_ops import CloudOperation, Credentials, Fields, OperationInput
from providers import Aws, Change, OperationFailed, Pending, Read, Wait, Write


class ReadLifetime(Read[int]):
    group: str

    def run(self, aws: Aws) -> int:
        groups = aws.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[self.group])["AutoScalingGroups"]
        if not groups:
            raise OperationFailed("NOT_FOUND", f"There is no {self.group} in {self.at}.", "serverGroupName")
        return groups[0].get("MaxInstanceLifetime", 0)


class SetLifetime(Write[None]):
    group: str
    seconds: int

    def change(self) -> Change:
        return self.at.change("serverGroup", self.group, f"instance lifetime set to {self.seconds} s")

    def run(self, aws: Aws) -> None:
        aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=self.group, MaxInstanceLifetime=self.seconds)


class AwaitLifetime(Wait):
    write: SetLifetime

    def check(self, aws: Aws) -> Pending | None:
        seconds = ReadLifetime(at=self.at, group=self.write.group).run(aws)
        return None if seconds == self.write.seconds else Pending(detail=f"the lifetime at {seconds} s")


class LifetimeInput(OperationInput):
    region: str
    server_group_name: str
    days: int


class LimitInstanceLifetime(CloudOperation[LifetimeInput, Fields]):
    """Have AWS replace a server group's instances once they reach an age."""

    operation_type = "limitInstanceLifetime"
    iam_actions = ("autoscaling:DescribeAutoScalingGroups", "autoscaling:UpdateAutoScalingGroup")
    example = {"account": "local", "region": "us-east-1", "serverGroupName": "shop-main-v000", "days": 7}

    async def clusters(self, input: LifetimeInput, credentials: Credentials) -> list[tuple[str, str]]:
        return [(input.region, re.sub(r"-v\d{3,6}$", "", input.server_group_name))]

    async def operate(self, input: LifetimeInput, credentials: Credentials) -> Fields:
        at, group = credentials.at(input.region), input.server_group_name
        before = await self.context.read(ReadLifetime(at=at, group=group))
        write = SetLifetime(at=at, group=group, seconds=input.days * 24 * 3600)
        await self.context.write(write, undo=SetLifetime(at=at, group=group, seconds=before))
        await self.context.wait(AwaitLifetime(at=at, write=write))
        return Fields()
