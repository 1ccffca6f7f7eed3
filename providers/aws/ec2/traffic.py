"""Puts a group's instances into its load balancers, and takes them out."""

from providers.aws.client.clients import Aws
from providers.aws.ec2.auto_scaling_groups import AutoScalingGroup, find_group
from providers.aws.ec2.group_writes import GroupWrite
from providers.aws.ec2.health_marks import clear_health_marks
from providers.aws.elb.registrations import deregister, register
from providers.outcomes import Change, NotYet


class GroupTraffic(GroupWrite):
    # None means every member.
    instance_ids: list[str] | None = None

    def subject(self) -> str:
        return "instances" if self.instance_ids is None else f"{len(self.instance_ids)} instances"

    def current(self, aws: Aws, *, disabled: bool) -> AutoScalingGroup:
        group = find_group(aws, self.group)
        # Once a read shows the switch, it also shows every instance that joined before it.
        if group is None or (self.instance_ids is None and group.disabled != disabled):
            raise NotYet(f"AWS does not show the group as {'disabled' if disabled else 'enabled'}")
        return group

    def chosen(self, group: AutoScalingGroup) -> list[str]:
        members = [instance.id for instance in group.instances if not instance.leaving]
        return members if self.instance_ids is None else sorted(set(members).intersection(self.instance_ids))


class RegisterGroupInstances(GroupTraffic):
    def change(self) -> Change:
        return self.on_group(f"{self.subject()}: out of its load balancers -> registered")

    def run(self, aws: Aws) -> None:
        group = self.current(aws, disabled=False)
        register(aws, group.load_balancers, group.target_groups, self.chosen(group))
        if group.checked_by_balancers and "Terminate" in group.suspended:
            clear_health_marks(aws, group)


class DeregisterGroupInstances(GroupTraffic):
    def change(self) -> Change:
        return self.on_group(f"{self.subject()}: registered -> out of its load balancers")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        group = self.current(aws, disabled=True)
        deregister(aws, group.load_balancers, group.target_groups, self.chosen(group))
