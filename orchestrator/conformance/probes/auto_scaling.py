"""How an auto scaling group answers to reads, to suspended processes and to deletion."""

from functools import partial
from typing import Any

from orchestrator.conformance.probe import expect, probe
from orchestrator.conformance.sandbox import Sandbox

SUSPENSIONS = "Auto Scaling guide, Suspend and resume processes"
# Auto Scaling acts on a change within a minute or so. Twice that with no sign is taken as never.
QUIET_SECONDS = 120
STALENESS_TRIALS = 10


def _suspend(sandbox: Sandbox, group: str, *processes: str) -> None:
    sandbox.aws.autoscaling.suspend_processes(AutoScalingGroupName=group, ScalingProcesses=processes)
    sandbox.until("the suspension", lambda: sandbox.describe_group(group)["SuspendedProcesses"])


def _resize(sandbox: Sandbox, group: str, size: int) -> None:
    sandbox.aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=group, DesiredCapacity=size)


@probe(
    "A read shows a write within `stale_read_seconds`, and goes on showing it.", source="EC2 API, Eventual consistency"
)
def stale_reads(sandbox: Sandbox) -> str:
    group, allowed = sandbox.group("stale", 0), sandbox.timing.stale_read_seconds
    worst = 0.0
    for maximum in range(3, 3 + STALENESS_TRIALS):
        sandbox.aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=group, MaxSize=maximum)
        written = sandbox.clock.now()

        def note_if_stale(maximum: int = maximum, written: Any = written) -> None:
            nonlocal worst
            asked_after = sandbox.seconds_since(written)
            if sandbox.describe_group(group)["MaxSize"] != maximum:
                worst = max(worst, asked_after)

        sandbox.within(2 * allowed, note_if_stale, every=max(allowed, 0.1) / 6)
    expect(worst <= allowed, f"A read {worst:.1f} s after a write missed it. Raise timing.stale_read_seconds.")
    return f"In {STALENESS_TRIALS} writes, the latest stale read came {worst:.1f} s after its write."


@probe("With Launch suspended, a group starts no instance.", source=SUSPENSIONS)
def launch_suspended(sandbox: Sandbox) -> str:
    group = sandbox.group("launch", 0)
    _suspend(sandbox, group, "Launch")
    _resize(sandbox, group, 1)
    expect(not sandbox.within(QUIET_SECONDS, lambda: sandbox.describe_group(group)["Instances"]), "It launched one.")
    return f"None in {QUIET_SECONDS} s."


@probe("With Terminate suspended, a group keeps its instances.", source=SUSPENSIONS)
def terminate_suspended(sandbox: Sandbox) -> str:
    group = sandbox.group("keep", 1)
    sandbox.instance_in_service(group)
    _suspend(sandbox, group, "Terminate")
    _resize(sandbox, group, 0)

    def leaving() -> bool:
        return [each["LifecycleState"] for each in sandbox.describe_group(group)["Instances"]] != ["InService"]

    expect(not sandbox.within(QUIET_SECONDS, leaving), "It let its instance go.")
    return f"The instance stayed for {QUIET_SECONDS} s."


@probe(
    "An instance launched while AddToLoadBalancer is suspended is not registered, even on resuming.", source=SUSPENSIONS
)
def registration_suspended(sandbox: Sandbox) -> str:
    target_group = sandbox.target_group("unlisted")
    group = sandbox.group("unlisted", 0, TargetGroupARNs=[target_group])
    _suspend(sandbox, group, "AddToLoadBalancer")
    _resize(sandbox, group, 1)
    sandbox.instance_in_service(group)
    expect(not sandbox.target_states(target_group), "It was registered at its launch.")
    sandbox.aws.autoscaling.resume_processes(AutoScalingGroupName=group)
    expect(not sandbox.within(QUIET_SECONDS, partial(sandbox.target_states, target_group)), "Resuming registered it.")
    return f"Not registered {QUIET_SECONDS} s after resuming."


@probe(
    "Does a group with ELB health checks mark an instance unhealthy for having been deregistered?",
    source="Auto Scaling guide, Health checks, which speaks only of registered instances",
    open_question=True,
)
def deregistered_instance_health(sandbox: Sandbox) -> str:
    target_group = sandbox.target_group("marked")
    group = sandbox.group("marked", 1, TargetGroupARNs=[target_group])
    instance = sandbox.healthy_target(target_group)
    _suspend(sandbox, group, "Terminate", "ReplaceUnhealthy")
    sandbox.aws.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=group, HealthCheckType="ELB", HealthCheckGracePeriod=0
    )
    sandbox.aws.elbv2.deregister_targets(TargetGroupArn=target_group, Targets=[{"Id": instance}])
    start = sandbox.clock.now()

    def marked() -> bool:
        return any(each["HealthStatus"].lower() == "unhealthy" for each in sandbox.describe_group(group)["Instances"])

    if sandbox.within(3 * QUIET_SECONDS, marked):
        return f"Yes, after {sandbox.seconds_since(start):.0f} s."
    return f"Not in {3 * QUIET_SECONDS} s."


@probe("An instance whose mark was cleared is not replaced when Terminate resumes.", source=SUSPENSIONS)
def cleared_mark(sandbox: Sandbox) -> str:
    group, autoscaling = sandbox.group("cleared", 1), sandbox.aws.autoscaling
    instance = sandbox.instance_in_service(group)

    def status() -> str:
        members = sandbox.describe_group(group)["Instances"]
        staying = [each for each in members if (each["InstanceId"], each["LifecycleState"]) == (instance, "InService")]
        return str(staying[0]["HealthStatus"].lower()) if staying else "leaving"

    def mark(health: str) -> None:
        autoscaling.set_instance_health(InstanceId=instance, HealthStatus=health, ShouldRespectGracePeriod=False)
        sandbox.until(f"the mark {health}", lambda: status() == health.lower())

    _suspend(sandbox, group, "Terminate")
    mark("Unhealthy")
    mark("Healthy")
    autoscaling.resume_processes(AutoScalingGroupName=group)
    expect(not sandbox.within(QUIET_SECONDS, lambda: status() == "leaving"), "It was replaced.")
    return f"It stayed for {QUIET_SECONDS} s."


@probe("The reason for a suspension that a caller asked for begins with User.", source=SUSPENSIONS)
def suspension_reason(sandbox: Sandbox) -> str:
    group = sandbox.group("reason", 0)
    _suspend(sandbox, group, "AZRebalance")
    (suspension,) = sandbox.until("the suspension", lambda: sandbox.describe_group(group)["SuspendedProcesses"])
    reason = suspension.get("SuspensionReason", "")
    expect(reason.startswith("User"), f"It was {reason!r}, so a clone would take it for AWS's own.")
    return f"It was {reason!r}."


@probe(
    "A deleted group stays listed, marked as such, until its instances are gone.",
    source="Auto Scaling API, AutoScalingGroup",
)
def group_deletion(sandbox: Sandbox) -> str:
    group = sandbox.group("deleted", 1)
    instance = sandbox.instance_in_service(group)
    sandbox.aws.autoscaling.delete_auto_scaling_group(AutoScalingGroupName=group, ForceDelete=True)
    seen = sandbox.until("the deletion", lambda: (sandbox.describe_group(group) or {"Status": "gone"}).get("Status"))
    sandbox.until("the group to go", lambda: sandbox.describe_group(group) is None)
    (reservation,) = sandbox.aws.ec2.describe_instances(InstanceIds=[instance])["Reservations"]
    state = reservation["Instances"][0]["State"]["Name"]
    expect(state in ("shutting-down", "terminated"), f"The group was gone while its instance was {state}.")
    return f"Its status was {seen!r}, and once it was gone its instance was {state}."
