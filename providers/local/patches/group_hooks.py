"""The calls on a group's lifecycle hooks. On AWS they belong to one group, and go with it."""

from typing import Any

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import ActionResult, EmptyResult

from providers.local.patches import lifecycle_hooks, replaces
from providers.local.patches.groups import named_group


@replaces(AutoScalingResponse)
def put_lifecycle_hook(self: Any) -> ActionResult:
    hooks, name = named_group(self).hooks, self.params["LifecycleHookName"]
    hooks[name] = hooks.get(name, {}) | self.params
    return EmptyResult()


@replaces(AutoScalingResponse)
def describe_lifecycle_hooks(self: Any) -> ActionResult:
    group, names = named_group(self, to_change=False), self._get_param("LifecycleHookNames")
    defaults = {"AutoScalingGroupName": group.name, **lifecycle_hooks.DEFAULTS}
    hooks = [defaults | hook for name, hook in group.hooks.items() if not names or name in names]
    return ActionResult({"LifecycleHooks": hooks})


@replaces(AutoScalingResponse)
def delete_lifecycle_hook(self: Any) -> ActionResult:
    """The actions that it has under way are abandoned."""
    group, name = named_group(self), self.params["LifecycleHookName"]
    if group.hooks.pop(name, None) is None:
        raise ValidationError(f"Lifecycle hook '{name}' not found")
    for member in [each for each in group.instance_states if lifecycle_hooks.is_held(each, name)]:
        lifecycle_hooks.abandon(group, member, name)
    return EmptyResult()


@replaces(AutoScalingResponse)
def complete_lifecycle_action(self: Any) -> ActionResult:
    group, name, wanted = named_group(self), self.params["LifecycleHookName"], self._get_param("InstanceId")
    for member in group.instance_states:
        if member.instance_id == wanted and lifecycle_hooks.is_held(member, name):
            lifecycle_hooks.complete(group, member, name, self.params["LifecycleActionResult"])
            return ActionResult({})
    raise ValidationError(f"No active Lifecycle Action found with instance ID {wanted}")
