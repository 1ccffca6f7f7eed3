"""What a target's state means."""

from typing import Any

from orchestrator.conformance.probe import expect, probe
from orchestrator.conformance.sandbox import DRAIN_SECONDS, Sandbox

HEALTH_CHECKS = "Application Load Balancers guide, Health checks for target groups"


def _states_until(sandbox: Sandbox, target_group: str, target: str, last: str) -> list[str]:
    """Each state that the target is seen in, up to `last`."""
    seen: list[str] = []

    def look() -> bool:
        state = sandbox.target_states(target_group).get(target, "gone")
        if state not in seen[-1:]:
            seen.append(state)
        return state == last

    sandbox.until(f"the target to be {last}", look, every=sandbox.timing.poll_seconds / 3)
    return seen


@probe(
    "A deregistered target drains for no longer than its group's delay, and is checked afresh when it comes back.",
    source="Application Load Balancers guide, Deregistration delay",
)
def target_life_cycle(sandbox: Sandbox) -> str:
    elbv2, target_group = sandbox.aws.elbv2, sandbox.target_group("cycle")
    sandbox.group("cycle", 1, TargetGroupARNs=[target_group])
    instance = sandbox.healthy_target(target_group)
    targets: Any = [{"Id": instance}]
    elbv2.deregister_targets(TargetGroupArn=target_group, Targets=targets)
    start = sandbox.clock.now()
    leaving = _states_until(sandbox, target_group, instance, "gone")
    took = sandbox.seconds_since(start)
    expect("draining" in leaving, f"It went {leaving}, and never showed as draining.")
    expect(took <= 2 * DRAIN_SECONDS, f"With a delay of {DRAIN_SECONDS} s it took {took:.0f} s to go.")
    elbv2.register_targets(TargetGroupArn=target_group, Targets=targets)
    returning = _states_until(sandbox, target_group, instance, "healthy")
    expect("initial" in returning, f"It came back as {returning}, with no first check.")
    return f"It drained for {took:.0f} s of {DRAIN_SECONDS}, and came back as {', then '.join(returning)}."


@probe("A target group that no rule names is not checked; at weight 0 it is.", source=HEALTH_CHECKS)
def checks_at_weight_zero(sandbox: Sandbox) -> str:
    idle, other = (sandbox.target_group(label, listening=False) for label in ("idle", "other"))
    instance = sandbox.instance_in_service(sandbox.group("idle", 1, TargetGroupARNs=[idle]))
    state = sandbox.until("the registration", lambda: sandbox.target_states(idle).get(instance))
    expect(state == "unused", f"With no rule it was {state}.")
    weights = [{"TargetGroupArn": other, "Weight": 100}, {"TargetGroupArn": idle, "Weight": 0}]
    sandbox.listen({"Type": "forward", "ForwardConfig": {"TargetGroups": weights}})
    healthy = sandbox.within(300, lambda: sandbox.target_states(idle).get(instance) == "healthy")
    expect(healthy, f"After five minutes at weight 0 it was {sandbox.target_states(idle).get(instance)}.")
    return "It was unused, and turned healthy at weight 0."
