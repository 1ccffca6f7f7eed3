"""How a load balancer's rules share traffic between target groups, for any provider."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from providers.server_groups import target_group_name

# The mark of a group that is behind one of two target groups that swap roles. It holds both their names.
PAIR_MARK = "target-groups"


class ForwardingRule(BaseModel):
    """One rule of a listener that forwards requests."""

    rule: str
    listener: str
    # As a person finds it: `shop:443`, or `shop:443 priority 10`.
    label: str
    is_default: bool = False
    # By target group ARN. They are relative, and a target group that is alone has 1.
    weights: dict[str, int]
    # How long a client stays with its target group, whatever the weights have become.
    sticky_seconds: int = 0
    # Where it names one target group, its forward action as described. Terraform sees a change in any other spelling.
    as_found: dict[str, Any] | None = None

    def weighing(self, weights: dict[str, int]) -> "ForwardingRule":
        return self.model_copy(update={"weights": weights})

    @property
    def balancer(self) -> str:
        """A listener's ARN holds that of its load balancer."""
        return self.listener.replace(":listener/", ":loadbalancer/").rpartition("/")[0]

    def sends_to(self, target_group: str) -> bool:
        return self.weights.get(target_group, 0) > 0

    def split(self) -> str:
        return describe_split(self.weights)


class TargetGroupInfo(BaseModel):
    arn: str
    # Its VPC and its type of target. Two can stand in for each other only if these agree.
    kind: str
    # The ARN of its application load balancer, if it has one.
    balancer: str | None = None
    # Otherwise that of its network load balancer, whose weights are only ever read.
    other_balancer: str | None = None
    # How many targets it has that are not draining. None unless they were asked for.
    targets: int | None = None
    # Whether it keeps each client on one target. It is read with the targets.
    sticky: bool = False


class Routing(BaseModel):
    """Some target groups, and every route that names any of them."""

    # By ARN. It includes those that share a route with one that was asked for.
    target_groups: dict[str, TargetGroupInfo] = {}
    routes: list[ForwardingRule] = []

    def find(self, name_or_arn: str) -> str | None:
        return next((arn for arn in self.target_groups if name_or_arn in (arn, target_group_name(arn))), None)

    def naming(self, *target_groups: str) -> list[ForwardingRule]:
        return [route for route in self.routes if any(each in route.weights for each in target_groups)]

    def partners(self, target_group: str) -> list[str]:
        """The other target groups in its routes."""
        return sorted({each for route in self.naming(target_group) for each in route.weights} - {target_group})

    def gets_traffic(self, target_group: str) -> bool:
        return any(route.sends_to(target_group) for route in self.routes)


class WeightChange(BaseModel):
    """New weights for a route, which must still have one of those `expected`."""

    route: ForwardingRule
    expected: list[dict[str, int]]


def percentages(weights: dict[str, int]) -> dict[str, float]:
    """By target group name."""
    total = sum(weights.values()) or 1
    return dict(sorted((target_group_name(arn), round(100 * weight / total, 1)) for arn, weight in weights.items()))


def describe_split(weights: dict[str, int]) -> str:
    return ", ".join(f"{name} {share:g}%" for name, share in percentages(weights).items())


def interference(expected: Iterable[ForwardingRule], found: Routing, vacated: str | None = None) -> str | None:
    """Says how the routes differ from those expected. No other route may send to `vacated`."""
    current = {route.rule: route for route in found.routes}
    for route in expected:
        actual = current.pop(route.rule, None)
        if actual is None:
            return f"{route.label} is gone, or forwards elsewhere"
        if actual.weights != route.weights:
            return f"{route.label} has {actual.split()} where it should have {route.split()}"
    for route in current.values():
        if vacated and route.sends_to(vacated):
            return f"{route.label} now sends to {target_group_name(vacated)} too"
    return None


def metric_dimensions(target_group_arn: str, balancer_arn: str) -> dict[str, str]:
    """Names a target group as its load balancer's metrics do."""
    return {
        "TargetGroup": target_group_arn.rpartition(":")[2],
        "LoadBalancer": balancer_arn.partition(":loadbalancer/")[2],
    }


def planned_target_group(beside: str, name: str) -> str:
    """Stands for the ARN of a target group that has not been made yet."""
    return f"{beside.partition('/')[0]}/{name}/(new)"
