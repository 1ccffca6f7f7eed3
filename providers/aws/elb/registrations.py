"""Puts instances into one balancer, and takes them out. It goes by its name if classic, else by its ARN."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar

from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.edits import KeyedEdit, ReadCache, Value
from providers.aws.elb.health import still_attached
from providers.aws.elb.targets import (
    RegisteredTarget,
    TargetState,
    classic_targets,
    target_group_endpoints,
    target_group_targets,
)
from providers.aws.network import NetworkLookup
from providers.aws.steps import Read, Wait
from providers.batching import batches, unsent_batches
from providers.outcomes import NotYet, OperationFailed
from providers.server_groups import target_group_name
from providers.steps import Pending

REGISTERED = "registered"
# Followed by its ports, for a target that is not on its target group's own.
REGISTERED_ON = "registered on "


def targets_of(aws: Aws, balancer: str) -> dict[str, RegisteredTarget]:
    return (target_group_targets if balancer.startswith("arn:") else classic_targets)(aws, balancer)


def healthy_targets(aws: Aws, balancer: str) -> list[str]:
    targets = targets_of(aws, balancer).items()
    return sorted(each for each, target in targets if target.state is TargetState.HEALTHY or target.assumed_healthy)


class ResolveBalancers(Read[list[str]]):
    load_balancers: list[str]
    target_groups: list[str]

    def run(self, aws: Aws) -> list[str]:
        network = NetworkLookup(aws)
        balancers = network.classic_load_balancers(self.load_balancers)
        balancers += network.target_groups(self.target_groups, None, "instance", "targetGroupNames")
        if network.problems:
            raise OperationFailed.of(network.problems)
        return list(dict.fromkeys(balancers))


class ReadHealthyTargets(Read[dict[str, list[str]]]):
    balancers: list[str]

    def run(self, aws: Aws) -> dict[str, list[str]]:
        return {balancer: healthy_targets(aws, balancer) for balancer in self.balancers}


def _registrations(aws: Aws, balancer: str) -> Value:
    if not balancer.startswith("arn:"):
        targets = classic_targets(aws, balancer)
        return {each: REGISTERED for each, target in targets.items() if target.state is not TargetState.DRAINING}
    ports: dict[str, list[int | None]] = {}
    for (target_id, port), target in target_group_endpoints(aws, balancer).items():
        if target.state is not TargetState.DRAINING:
            ports.setdefault(target_id, []).append(port)
    if not ports:
        return {}
    usual = aws.elbv2.describe_target_groups(TargetGroupArns=[balancer])["TargetGroups"][0].get("Port")
    return {
        target_id: REGISTERED if usual in own else REGISTERED_ON + ", ".join(sorted(map(str, own)))
        for target_id, own in ports.items()
    }


class SetRegistrations(KeyedEdit):
    """By instance id."""

    kind = "registration"

    def label(self) -> str:
        return target_group_name(self.name) + ("" if self.name.startswith("arn:") else " (classic)")

    def current(self, read: ReadCache) -> Value:
        return read(_registrations, self.name)

    def put(self, aws: Aws, value: Value) -> None:
        register(aws, *self._balancers(), [each for each, how in value.items() if how == REGISTERED])
        on_own_ports: list[Any] = [
            {"Id": each, "Port": int(port)}
            for each, how in value.items()
            if how != REGISTERED
            for port in how.removeprefix(REGISTERED_ON).split(", ")
        ]
        for target in on_own_ports:
            with ignoring(Kind.BAD_TARGET):
                aws.elbv2.register_targets(TargetGroupArn=self.name, Targets=[target])

    def remove_keys(self, aws: Aws, keys: list[str]) -> None:
        deregister(aws, *self._balancers(), keys)

    def _balancers(self) -> tuple[list[str], list[str]]:
        return ([], [self.name]) if self.name.startswith("arn:") else ([self.name], [])


class AwaitInstancesDrained(Wait):
    timeout_code: ClassVar[str] = "DRAIN_TIMED_OUT"

    balancers: list[str]
    instance_ids: list[str]

    def check(self, aws: Aws) -> Pending | None:
        targets = {balancer: targets_of(aws, balancer) for balancer in self.balancers}
        return still_attached(self.instance_ids, targets, draining_counts=True)


TARGETS_PER_CALL = 200


def register(aws: Aws, load_balancers: list[str], target_groups: list[str], instance_ids: list[str]) -> None:
    """Skips instances that are not running; the health wait that follows will miss them if it matters."""

    def classic(name: str, ids: list[str]) -> object:
        return aws.elb.register_instances_with_load_balancer(
            LoadBalancerName=name, Instances=[{"InstanceId": each} for each in ids]
        )

    def modern(arn: str, ids: list[str]) -> object:
        return aws.elbv2.register_targets(TargetGroupArn=arn, Targets=[{"Id": each} for each in ids])

    senders = {name: partial(classic, name) for name in load_balancers}
    senders |= {arn: partial(modern, arn) for arn in target_groups}
    for balancer, send in senders.items():
        for refused in _refused_batches(f"register in {balancer}", send, instance_ids):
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
            purpose = f"deregister from {balancer}"
            for refused in _refused_batches(purpose, send, instance_ids):
                targets = read(aws, balancer)
                remaining = [
                    each for each in refused if each in targets and targets[each].state is not TargetState.DRAINING
                ]
                if any(_refused_batches(purpose, send, remaining)):
                    raise NotYet(f"{balancer} lists targets that it will not deregister")
    for arn in target_groups if instance_ids else []:
        _deregister_by_port(aws, arn, set(instance_ids))


def _deregister_by_port(aws: Aws, arn: str, instance_ids: set[str]) -> None:
    """An id alone means the target group's own port, so one that was registered on another port is still there."""
    remaining: list[Any] = [
        {"Id": target_id, "Port": port}
        for (target_id, port), target in target_group_endpoints(aws, arn).items()
        if target_id in instance_ids and port and target.state is not TargetState.DRAINING
    ]
    for batch in batches(remaining, TARGETS_PER_CALL):
        with ignoring(Kind.MISSING, Kind.BAD_TARGET):
            aws.elbv2.deregister_targets(TargetGroupArn=arn, Targets=batch)


def _refused_batches(purpose: str, send: Callable[[list[str]], object], instance_ids: list[str]) -> Iterator[list[str]]:
    """Sends every batch, and yields those that AWS refused whole because of one bad id."""
    for batch in unsent_batches(purpose, instance_ids, TARGETS_PER_CALL):
        with ignoring(Kind.BAD_TARGET):
            send(batch)
            continue
        yield batch
