"""A group checks its instances for as long as they live, and marks those that fail. In moto it never looks.

A mark stays until someone clears it. Checks run only while one could find something, so a sound group costs nothing.
Sources: the Auto Scaling guide's "Health checks for Auto Scaling instances", "Set the health check grace period" and
"Suspend and resume a process". What they leave open is in `Unknowns`.
"""

from datetime import datetime
from typing import Any

from moto.autoscaling.responses import AutoScalingResponse
from moto.ec2.models.instances import Instance

from providers.local.patches import groups, wraps
from providers.local.patches.group_members import ON_ENTERING_SERVICE, balancers, is_live, reconcile, runs
from providers.local.patches.target_health import Registration, health, observes
from providers.local.simulation import simulation

# Of a group's desired size, how much it replaces at a time for failing a load balancer's checks.
REPLACED_AT_ONCE = 0.1
SOUND = ("InService", "Healthy")


def check_soon(group: Any, not_within: float = 0) -> None:
    seconds = max(simulation.delays.group_check, not_within)
    if getattr(group, "check_due", None) is None or simulation.later(seconds) < group.check_due:
        group.check_due = simulation.later(seconds)
        simulation.after(seconds, _check, group, group.check_due)


def _check(group: Any, due: datetime) -> None:
    if group.check_due != due:
        return
    group.check_due = None
    if not is_live(group) or not runs(group, "HealthCheck"):
        return
    members = [each for each in group.instance_states if (each.lifecycle_state, each.health_status) == SOUND]
    marked = [member for member in members if member.instance.state != "running"]
    if "ELB" in group.health_check_type:
        attached = balancers(group)
        doubtful = [member for member in members if _in_doubt(member, attached)]
        failing = _paced(group, [member for member in doubtful if _fails(group, member, attached)])
        marked += failing
        if len(doubtful) > len(failing):
            check_soon(group, max(_pause(group), min(_grace_left(group, member) for member in doubtful)))
    for member in marked:
        member.health_status = "Unhealthy"
    if marked:
        reconcile(group)


def _failing_states(member: Any) -> set[str]:
    """AWS does say that it waits for a new instance's first check."""
    states = {"unhealthy"}
    if simulation.unknowns.marks_deregistered:
        states |= {"absent", "draining"}
    if simulation.unknowns.marks_initial and _age(member) > simulation.delays.health_check:
        states.add("initial")
    return states


def _age(member: Any) -> float:
    since = vars(member).setdefault("in_service_since", simulation.now())
    return float((simulation.now() - since).total_seconds())


def _in_doubt(member: Any, attached: list[Any]) -> bool:
    """Whether it fails now, or may with no further change."""
    states = {health(balancer, member.instance_id) for balancer in attached}
    return bool(states & {"initial", *_failing_states(member)})


def _grace_left(group: Any, member: Any) -> float:
    return float(group.health_check_grace_period or 0) - _age(member)


def _fails(group: Any, member: Any, attached: list[Any]) -> bool:
    states = {health(balancer, member.instance_id) for balancer in attached}
    return _grace_left(group, member) <= 0 and bool(states & _failing_states(member))


def _replaces(group: Any) -> bool:
    return runs(group, "Terminate") and runs(group, "ReplaceUnhealthy")


def _pause(group: Any) -> float:
    """Seconds until the group will replace more of its instances."""
    now = simulation.now()
    return (getattr(group, "next_replacement_at", now) - now).total_seconds() if _replaces(group) else 0


def _paced(group: Any, failing: list[Any]) -> list[Any]:
    if not failing or not _replaces(group):
        return failing
    if _pause(group) > 0:
        return []
    group.next_replacement_at = simulation.later(simulation.delays.relaunch)
    return failing[: max(1, int(group.desired_capacity * REPLACED_AT_ONCE))]


def _watch_balancers(group: Any) -> None:
    if group and "ELB" in group.health_check_type:
        check_soon(group)


ON_ENTERING_SERVICE.append(_watch_balancers)


@observes
def _target_changes(_: Any, registration: Registration) -> None:
    _watch_balancers(getattr(registration.instance, "autoscaling_group", None))


@wraps(Instance)
def stop(original: Any, self: Any) -> Any:
    if group := getattr(self, "autoscaling_group", None):
        check_soon(group)
    return original(self)


@wraps(AutoScalingResponse, "resume_processes")
@wraps(AutoScalingResponse, "update_auto_scaling_group")
def then_check(original: Any, self: Any) -> Any:
    result, group = original(self), groups.named_group(self)
    if "ELB" in group.health_check_type or any(each.instance.state != "running" for each in group.instance_states):
        check_soon(group)
    return result


@wraps(AutoScalingResponse)
def set_instance_health(original: Any, self: Any) -> Any:
    """The group's own checks override what was set by hand."""
    result = original(self)
    check_soon(self.autoscaling_backend.ec2_backend.get_instance(self.params["InstanceId"]).autoscaling_group)
    return result
