"""Puts a group's instances into its load balancers, and takes them out."""

from collections.abc import Callable, Iterator
from functools import partial

from providers.aws.balancers import State, classic_targets, target_group_targets
from providers.aws.clients import Aws, batches
from providers.aws.ec2.group_writes import GroupWrite
from providers.aws.ec2.groups import AutoScalingGroup, find_group
from providers.aws.errors import Kind, ignoring
from providers.outcomes import Change, NotYet

TARGETS_PER_CALL = 200


def register(aws: Aws, load_balancers: list[str], target_groups: list[str], instance_ids: list[str]) -> None:
    """Skips instances that are not running; the health wait that follows will miss them if it matters."""

    def classic(name: str, ids: list[str]) -> object:
        return aws.elb.register_instances_with_load_balancer(
            LoadBalancerName=name, Instances=[{"InstanceId": each} for each in ids]
        )

    def modern(arn: str, ids: list[str]) -> object:
        return aws.elbv2.register_targets(TargetGroupArn=arn, Targets=[{"Id": each} for each in ids])

    senders = [partial(classic, name) for name in load_balancers] + [partial(modern, arn) for arn in target_groups]
    for send in senders:
        for refused in _refused_batches(send, instance_ids):
            for instance_id in refused:
                with ignoring(Kind.BAD_TARGET):
                    send([instance_id])


def deregister(aws: Aws, load_balancers: list[str], target_groups: list[str], instance_ids: list[str]) -> None:
    """Sends every id rather than trust a read, which may be stale, of who is registered."""

    def classic(name: str, ids: list[str]) -> object:
        return aws.elb.deregister_instances_from_load_balancer(
            LoadBalancerName=name, Instances=[{"InstanceId": each} for each in ids]
        )

    def modern(arn: str, ids: list[str]) -> object:
        return aws.elbv2.deregister_targets(TargetGroupArn=arn, Targets=[{"Id": each} for each in ids])

    balancers = [(name, partial(classic, name), classic_targets) for name in load_balancers]
    balancers += [(arn, partial(modern, arn), target_group_targets) for arn in target_groups]
    for balancer, send, read in balancers:
        with ignoring(Kind.MISSING):
            for refused in _refused_batches(send, instance_ids):
                targets = read(aws, balancer)
                remaining = [each for each in refused if each in targets and targets[each].state is not State.DRAINING]
                if any(_refused_batches(send, remaining)):
                    raise NotYet(f"{balancer} lists targets that it will not deregister")


def _refused_batches(send: Callable[[list[str]], object], instance_ids: list[str]) -> Iterator[list[str]]:
    """Sends every batch, and yields those that AWS refused whole because of one bad id."""
    for batch in batches(instance_ids, TARGETS_PER_CALL):
        with ignoring(Kind.BAD_TARGET):
            send(batch)
            continue
        yield batch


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
        return members if self.instance_ids is None else [each for each in members if each in self.instance_ids]


class RegisterGroupInstances(GroupTraffic):
    def change(self) -> Change:
        return self.on_group(f"{self.subject()}: out of its load balancers -> registered")

    def run(self, aws: Aws) -> None:
        group = self.current(aws, disabled=False)
        chosen = self.chosen(group)
        register(aws, group.load_balancers, group.target_groups, chosen)
        if group.checked_by_balancers and "Terminate" in group.suspended:
            # AWS may have marked them for being out, and would replace them all. It finds a real fault again.
            for instance in group.instances:
                if instance.id in chosen and instance.state == "InService" and not instance.up:
                    with ignoring(Kind.MISSING, Kind.REFUSED):
                        aws.autoscaling.set_instance_health(InstanceId=instance.id, HealthStatus="Healthy")


class DeregisterGroupInstances(GroupTraffic):
    def change(self) -> Change:
        return self.on_group(f"{self.subject()}: registered -> out of its load balancers")

    def is_destructive(self) -> bool:
        return True

    def run(self, aws: Aws) -> None:
        group = self.current(aws, disabled=True)
        deregister(aws, group.load_balancers, group.target_groups, self.chosen(group))
