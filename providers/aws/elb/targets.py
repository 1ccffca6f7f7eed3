"""What load balancers say about their targets, in one vocabulary for classic ones and target groups."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from providers.answers import one_of
from providers.aws.client.clients import Aws
from providers.aws.client.errors import Kind, ignoring

CLASSIC_INITIAL = ("registration is still in progress", "has not passed the configured HealthyThreshold")


class TargetState(IntEnum):
    """Ordered so that, of a target's several ports, the worst is the least."""

    # No load balancer routes to it or checks it, and waiting will not change that.
    UNCHECKED = 0
    UNHEALTHY = 1
    DRAINING = 2
    HEALTHY = 3


@dataclass(frozen=True)
class RegisteredTarget:
    state: TargetState
    reason: str = ""
    # It gets traffic with health checks off, as Lambda functions do by default.
    assumed_healthy: bool = False
    # It is not healthy only because it has just been registered.
    awaits_check: bool = False


# By balancer, then by target id. A missing balancer has no targets, so nothing is healthy in it.
Targets = dict[str, dict[str, RegisteredTarget]]


def read_targets(aws: Aws, load_balancers: Iterable[str], target_groups: Iterable[str]) -> Targets:
    targets = {name: classic_targets(aws, name) for name in dict.fromkeys(load_balancers)}
    return targets | {arn: target_group_targets(aws, arn) for arn in dict.fromkeys(target_groups)}


def target_group_targets(aws: Aws, arn: str, /) -> dict[str, RegisteredTarget]:
    targets: dict[str, RegisteredTarget] = {}
    for (target_id, _), target in target_group_endpoints(aws, arn).items():
        targets[target_id] = min(target, targets.get(target_id, target), key=lambda each: each.state)
    return targets


def target_group_endpoints(aws: Aws, arn: str, /) -> dict[tuple[str, int | None], RegisteredTarget]:
    """Reads a target group's targets, by id and port."""
    targets: dict[tuple[str, int | None], RegisteredTarget] = {}
    with ignoring(Kind.MISSING):
        reply = one_of(aws.known("target health"), arn, lambda: aws.elbv2.describe_target_health(TargetGroupArn=arn))
        for row in reply["TargetHealthDescriptions"]:
            health = row["TargetHealth"]
            if health.get("Reason") != "Target.NotRegistered":
                state = _target_state(health["State"], health.get("Reason", ""))
                checks_off = health.get("Reason") == "Target.HealthCheckDisabled"
                target = RegisteredTarget(
                    state, health.get("Description") or health["State"], checks_off, health["State"] == "initial"
                )
                targets[row["Target"]["Id"], row["Target"].get("Port")] = target
    return targets


def classic_targets(aws: Aws, name: str, /) -> dict[str, RegisteredTarget]:
    targets: dict[str, RegisteredTarget] = {}
    with ignoring(Kind.MISSING):
        for row in aws.elb.describe_instance_health(LoadBalancerName=name)["InstanceStates"]:
            reason = row.get("Description") or row["State"]
            if "not currently registered" not in reason:
                state, is_new = _classic_state(row["State"], reason), any(each in reason for each in CLASSIC_INITIAL)
                targets[row["InstanceId"]] = RegisteredTarget(state, reason, awaits_check=is_new)
    return targets


def _target_state(state: str, reason: str) -> TargetState:
    if state == "healthy":
        return TargetState.HEALTHY
    # Not unhealthy.draining: such a target is still registered, and takes traffic again if it recovers.
    if state == "draining":
        return TargetState.DRAINING
    return (
        TargetState.UNCHECKED if reason in ("Target.NotInUse", "Target.HealthCheckDisabled") else TargetState.UNHEALTHY
    )


def _classic_state(state: str, reason: str) -> TargetState:
    # A classic balancer calls a draining instance InService.
    if "deregistration currently in progress" in reason:
        return TargetState.DRAINING
    return TargetState.HEALTHY if state == "InService" else TargetState.UNHEALTHY
