"""On AWS a target is initial, then healthy or unhealthy, and drains when it leaves. In moto it is healthy at once.

For any kind of target: `register`, `deregister` and `health`. A target whose id is in `simulation.state.sick`, or an
instance whose image is named "unhealthy", never passes. One whose image is named "sluggish" fails until it has started.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from moto.core.exceptions import ServiceException
from moto.core.responses import ActionResult
from moto.ec2.models import ec2_backends
from moto.ec2.models.instances import Instance
from moto.elb.exceptions import NoActiveLoadBalancerFoundError
from moto.elb.models import LoadBalancer, elb_backends
from moto.elb.responses import ELBResponse
from moto.elbv2.exceptions import TargetGroupNotFoundError
from moto.elbv2.models import FakeTargetGroup, elbv2_backends
from moto.elbv2.responses import ELBV2Response

from providers.local.patches import computes, replaces, wraps
from providers.local.simulation import simulation

# With this off, a network load balancer lets a failing target's connections drain, and keeps it registered.
TERMINATES_CONNECTIONS = "target_health_state.unhealthy.connection_termination.enabled"
# As (reason, description).
TARGET_STATES = {
    "healthy": (None, None),
    "initial": ("Elb.InitialHealthChecking", "Initial health checks in progress"),
    "unhealthy": ("Target.FailedHealthChecks", "Health checks failed"),
    "draining": ("Target.DeregistrationInProgress", "Target deregistration is in progress"),
    "stopped": ("Target.InvalidState", "Target is in the stopped state"),
    "idle": ("Target.NotInUse", "Target group is not configured to receive traffic from the load balancer"),
    "unavailable": ("Target.HealthCheckDisabled", "Health checks are not enabled on this target group"),
    "absent": ("Target.NotRegistered", "Target is not registered to the target group"),
}
# As (state, reason, description).
CLASSIC_STATES = {
    "healthy": ("InService", "N/A", "N/A"),
    "initial": ("OutOfService", "ELB", "Instance registration is still in progress."),
    "unhealthy": ("OutOfService", "Instance", "Instance has failed at least the UnhealthyThreshold number of checks."),
    "draining": ("InService", "N/A", "Instance deregistration currently in progress."),
    "stopped": ("OutOfService", "Instance", "Instance is in stopped state."),
    "absent": ("OutOfService", "N/A", "Instance is not currently registered with the LoadBalancer."),
}


@dataclass
class Registration:
    port: int | None
    # moto's instance, unless the target is an address.
    instance: Any
    checked_at: datetime
    # It passes its checks, and fails half of its requests.
    flaky: bool = False
    # Until then it fails its checks.
    started_at: datetime | None = None
    drained_at: datetime | None = None

    @property
    def passes_from(self) -> datetime:
        return max(self.checked_at, self.started_at or self.checked_at)


Observer = Callable[[Any, Registration], None]
OBSERVERS: list[Observer] = []


def observes(observer: Observer) -> Observer:
    """Has the function called with a balancer and a target just before anything but time changes its health."""
    OBSERVERS.append(observer)
    return observer


def _announce(balancer: Any, registration: Registration) -> None:
    for observer in OBSERVERS:
        observer(balancer, registration)


def announce_change(account: str, region: str, target_ids: Iterable[str]) -> None:
    """Call it just before these targets fall ill, recover or stop."""
    target_groups, classic = elbv2_backends[account][region].target_groups, elb_backends[account][region].load_balancers
    for target_id in target_ids:
        for balancer in [*target_groups.values(), *classic.values()]:
            if registration := vars(balancer).get("registrations", {}).get(target_id):
                _announce(balancer, registration)


def set_routed(target_group: Any, routed: bool) -> None:
    """Checks begin only once some rule names the target group."""
    for registration in registrations(target_group).values() if routed else ():
        _announce(target_group, registration)
        registration.checked_at = simulation.later(simulation.delays.health_check)
    target_group.routed = routed


def registrations(balancer: Any) -> dict[str, Registration]:
    """Of a target group or a classic load balancer, by target id. It includes those that are draining."""
    known: dict[str, Registration] = vars(balancer).setdefault("registrations", {})
    now = simulation.now()
    for target_id in [key for key, each in known.items() if each.drained_at and each.drained_at <= now]:
        del known[target_id]
    return known


def register(balancer: Any, target_id: str, port: int | None = None, instance: Any = None, flaky: bool = False) -> None:
    known = vars(balancer).setdefault("registrations", {})
    if target_id not in known or known[target_id].drained_at:
        flaky = flaky or bool(instance and image_is(instance.ec2_backend, instance.image_id, "flaky"))
        checked_at = simulation.later(simulation.delays.health_check)
        registration = Registration(port or getattr(balancer, "port", None), instance, checked_at, flaky)
        if instance and image_is(instance.ec2_backend, instance.image_id, "sluggish"):
            registration.started_at = instance.launch_time + timedelta(seconds=simulation.delays.sluggish)
        _announce(balancer, registration)
        known[target_id] = registration


def deregister(balancer: Any, target_id: str) -> None:
    registration = vars(balancer).get("registrations", {}).get(target_id)
    if registration and not registration.drained_at:
        _announce(balancer, registration)
        limit = float(balancer.attributes.get("deregistration_delay.timeout_seconds", "inf"))
        registration.drained_at = simulation.later(min(simulation.delays.drain, limit))


def health(balancer: Any, target_id: str) -> str:
    """A key of TARGET_STATES."""
    registration = vars(balancer).get("registrations", {}).get(target_id)
    if registration is None:
        return "absent"
    if registration.drained_at:
        return "draining" if simulation.now() < registration.drained_at else "absent"
    if isinstance(balancer, FakeTargetGroup) and not getattr(balancer, "routed", False):
        return "idle"
    found = verdict(target_id, registration)
    if found != "stopped" and simulation.now() < registration.passes_from:
        return "initial" if simulation.now() < registration.checked_at else "unhealthy"
    return found


def verdict(target_id: str, registration: Registration) -> str:
    """What a check of the target finds once it has started: "healthy", "unhealthy" or "stopped"."""
    instance = registration.instance
    if instance and instance.state != "running":
        return "stopped"
    broken = instance and image_is(instance.ec2_backend, instance.image_id, "unhealthy")
    return "unhealthy" if broken or target_id in simulation.state.sick else "healthy"


def image_is(ec2: Any, image_id: str, word: str) -> bool:
    return image_id in ec2.amis and word in (ec2.amis[image_id].name or "")


@wraps(Instance, "start")
@wraps(Instance, "stop")
@wraps(Instance, "terminate")
def change_state(original: Any, self: Any) -> Any:
    announce_change(self.ec2_backend.account_id, self.ec2_backend.region_name, [self.id])
    return original(self)


def _running(ec2: Any, target_id: str, code: str) -> Any:
    instance = ec2.get_instance_by_id(target_id)
    if instance is None or instance.state != "running":
        raise ServiceException(code, f"The following targets are not in a running state: '{target_id}'")
    return instance


@replaces(FakeTargetGroup, "register")
def register_targets(self: Any, targets: list[dict[str, Any]]) -> None:
    """One instance that is not running fails the whole call."""
    by_instance = self.target_type == "instance"
    instances = [_running(self.ec2_backend, each["Id"], "InvalidTarget") if by_instance else None for each in targets]
    for target, instance in zip(targets, instances, strict=True):
        register(self, target["Id"], target.get("Port"), instance)


@replaces(FakeTargetGroup, "deregister")
def deregister_targets(self: Any, targets: list[dict[str, Any]]) -> None:
    """A target that is not registered is no error. One on a port of its own must be named with that port."""
    known = registrations(self)
    for target in targets:
        if target["Id"] in known and known[target["Id"]].port == target.get("Port", self.port):
            deregister(self, target["Id"])


@replaces(FakeTargetGroup)
def deregister_terminated_instances(self: Any, instance_ids: list[str]) -> None:
    for instance_id in instance_ids:
        deregister(self, instance_id)


@replaces(ELBV2Response)
def describe_target_health(self: Any) -> ActionResult:
    group = self.elbv2_backend.target_groups.get(self._get_param("TargetGroupArn"))
    if group is None:
        raise TargetGroupNotFoundError()
    known = registrations(group)
    rows = []
    for target_id in [each["Id"] for each in self._get_param("Targets", [])] or list(known):
        state = health(group, target_id)
        if state in ("initial", "healthy") and group.target_type == "lambda" and not group.health_check_enabled:
            state = "unavailable"
        reason, description = TARGET_STATES[state]
        state = "unused" if state in ("stopped", "idle", "absent") else state
        if state == "unhealthy" and group.attributes.get(TERMINATES_CONNECTIONS) == "false":
            state = "unhealthy.draining"
        rows.append(
            {
                "Target": {"Id": target_id, "Port": known[target_id].port if target_id in known else group.port},
                "HealthCheckPort": str(group.health_check_port),
                "TargetHealth": {"State": state, "Reason": reason, "Description": description},
            }
        )
    return ActionResult({"TargetHealthDescriptions": rows})


def _classic(response: Any) -> tuple[Any, list[str]]:
    name = response._get_param("LoadBalancerName")
    if name not in response.elb_backend.load_balancers:
        raise NoActiveLoadBalancerFoundError(name)
    return response.elb_backend.load_balancers[name], [
        each["InstanceId"] for each in response._get_param("Instances", [])
    ]


@computes(LoadBalancer, "instance_ids")
def _classic_members(balancer: Any) -> list[str]:
    return [target_id for target_id, each in registrations(balancer).items() if not each.drained_at]


@replaces(ELBResponse)
def register_instances_with_load_balancer(self: Any) -> ActionResult:
    """Instances of several groups can share a classic load balancer."""
    balancer, ids = _classic(self)
    ec2 = ec2_backends[self.current_account][self.region]
    for instance in [_running(ec2, each, "InvalidInstance") for each in ids]:
        register(balancer, instance.id, instance=instance)
    return ActionResult({"Instances": balancer.instances})


@replaces(ELBResponse)
def deregister_instances_from_load_balancer(self: Any) -> ActionResult:
    balancer, ids = _classic(self)
    for instance_id in ids:
        deregister(balancer, instance_id)
    return ActionResult({"Instances": balancer.instances})


@replaces(ELBResponse)
def describe_instance_health(self: Any) -> ActionResult:
    balancer, ids = _classic(self)
    rows = [
        dict(
            zip(
                ("InstanceId", "State", "ReasonCode", "Description"),
                (each, *CLASSIC_STATES[health(balancer, each)]),
                strict=True,
            )
        )
        for each in ids or list(registrations(balancer))
    ]
    return ActionResult({"InstanceStates": rows})
