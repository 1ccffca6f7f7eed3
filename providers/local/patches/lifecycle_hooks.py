"""A lifecycle hook holds an instance until its action is completed or times out. In moto it holds nothing.

Something is taken to answer each hook with CONTINUE after `Delays.hook`, unless the hook is named "unanswered".
Sources: the Auto Scaling guide's "How lifecycle hooks work" and "Lifecycle hook availability".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from providers.local.simulation import simulation

LAUNCHING, TERMINATING = "autoscaling:EC2_INSTANCE_LAUNCHING", "autoscaling:EC2_INSTANCE_TERMINATING"
DEFAULTS = {"HeartbeatTimeout": 3600, "DefaultResult": "ABANDON"}

# Takes a group, a member, and whether a hook was abandoned.
Continuation = Callable[[Any, Any, bool], None]


@dataclass(eq=False)
class HookWait:
    # The names of the hooks that have yet to end.
    hooks: set[str]
    then: Continuation


def hold(group: Any, member: Any, transition: str, then: Continuation) -> None:
    """Keeps the member in a wait state until the group's hooks for this transition have ended."""
    hooks = {name: DEFAULTS | hook for name, hook in group.hooks.items() if hook["LifecycleTransition"] == transition}
    if not hooks:
        then(group, member, False)
        return
    member.lifecycle_state += ":Wait"
    member.hook_wait = wait = HookWait(set(hooks), then)
    for name, hook in hooks.items():
        if "unanswered" in name or simulation.delays.hook >= hook["HeartbeatTimeout"]:
            simulation.after(hook["HeartbeatTimeout"], _end, group, member, wait, name, hook["DefaultResult"])
        else:
            simulation.after(simulation.delays.hook, _answer, group, member, wait, name)


def is_held(member: Any, hook: str) -> bool:
    wait = getattr(member, "hook_wait", None)
    return wait is not None and hook in wait.hooks


def complete(group: Any, member: Any, hook: str, result: str) -> None:
    simulation.state.completed_hooks.append((hook, member.instance_id))
    _end(group, member, member.hook_wait, hook, result)


def abandon(group: Any, member: Any, hook: str) -> None:
    """As when the hook is deleted."""
    _end(group, member, member.hook_wait, hook, "ABANDON")


def _answer(group: Any, member: Any, wait: HookWait, hook: str) -> None:
    if member.hook_wait is wait and hook in wait.hooks:
        complete(group, member, hook, "CONTINUE")


def _end(group: Any, member: Any, wait: HookWait, hook: str, result: str) -> None:
    if member.hook_wait is not wait or hook not in wait.hooks:
        return
    wait.hooks.remove(hook)
    if result == "ABANDON" or not wait.hooks:
        member.hook_wait, member.lifecycle_state = None, member.lifecycle_state.removesuffix(":Wait")
        wait.then(group, member, result == "ABANDON")
