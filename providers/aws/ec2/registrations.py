"""Puts instances into one balancer, and takes them out. It goes by its name if classic, else by its ARN."""

from typing import ClassVar

from providers.aws.balancers import State, Target, classic_targets, target_group_name, target_group_targets
from providers.aws.clients import Aws
from providers.aws.ec2.traffic import deregister, register
from providers.aws.edits import KeyedEdit, Look, Value
from providers.aws.health import still_attached
from providers.aws.network import NetworkLookup
from providers.outcomes import OperationFailed
from providers.steps import Pending, Read, Wait

REGISTERED = "registered"


def targets_of(aws: Aws, balancer: str) -> dict[str, Target]:
    return (target_group_targets if balancer.startswith("arn:") else classic_targets)(aws, balancer)


def healthy_targets(aws: Aws, balancer: str) -> list[str]:
    targets = targets_of(aws, balancer).items()
    return sorted(each for each, target in targets if target.state is State.HEALTHY or target.assumed_healthy)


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


class SetRegistrations(KeyedEdit):
    """By instance id."""

    kind = "registration"

    def label(self) -> str:
        return target_group_name(self.name) + ("" if self.name.startswith("arn:") else " (classic)")

    def current(self, look: Look) -> Value:
        targets = look(targets_of, self.name)
        return {each: REGISTERED for each, target in targets.items() if target.state is not State.DRAINING}

    def put(self, aws: Aws, value: Value) -> None:
        register(aws, *self._balancers(), list(value))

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
