"""What EventBridge, Scheduler and IAM do for scheduled tasks, and moto does not. Nothing here ever fires one."""

from typing import Any

from moto.core.exceptions import JsonRESTError
from moto.core.responses import ActionResult
from moto.events.models import EventsBackend
from moto.iam.access_control import IAMPolicy, PermissionResult
from moto.iam.responses import IamResponse
from moto.scheduler.exceptions import ValidationException
from moto.scheduler.models import Schedule
from moto.scheduler.responses import EventBridgeSchedulerResponse

from providers.local.patches import replaces, wraps
from providers.local.simulation import simulation


@wraps(EventsBackend)
def put_targets(original: Any, self: Any, name: str, event_bus_arn: str | None, targets: Any) -> None:
    """Source: the errors of PutTargets in the API's reference."""
    if self.describe_rule(name, event_bus_arn).managed_by:
        raise JsonRESTError("ManagedRuleException", f"The rule {name} is managed by an AWS service.")
    original(self, name, event_bus_arn, targets)


@replaces(Schedule)
def _validate_start_date(self: Any, start_date: Any) -> Any:
    """moto has this refusal for a new schedule. AWS does not say whether an update meets it, so here one does."""
    if start_date is not None and start_date < simulation.later(-300).timestamp():
        raise ValidationException(message="The StartDate you specify cannot be earlier than 5 minutes ago.")
    return start_date


@wraps(EventBridgeSchedulerResponse)
def update_schedule(original: Any, self: Any) -> Any:
    """A field that is left out returns to its default. Source: UpdateSchedule in the API's reference."""
    name = self.uri.split("?")[0].split("/")[-1]
    schedule = self.scheduler_backend.get_schedule(self._get_param("GroupName"), name)
    schedule._validate_start_date(self._get_param("StartDate"))
    reply = original(self)
    schedule.state = schedule.state or "ENABLED"
    schedule.action_after_completion = self._get_param("ActionAfterCompletion")
    return reply


@replaces(IamResponse)
def simulate_principal_policy(self: Any) -> ActionResult:
    """For a role, by its own policies. The local cloud's callers have none, and are not simulated."""
    arn = self._get_param("PolicySourceArn")
    if ":role/" not in arn:
        raise NotImplementedError("only a role can be simulated")
    role = self.backend.get_role(arn.rpartition("/")[2])
    policies = [IAMPolicy(each) for each in (*role.policies.values(), *role.managed_policies.values())]

    def decision(action: str, resource: str) -> str:
        results = {each.is_action_permitted(action, resource) for each in policies}
        if PermissionResult.DENIED in results:
            return "explicitDeny"
        return "allowed" if PermissionResult.PERMITTED in results else "implicitDeny"

    results = [
        {"EvalActionName": action, "EvalResourceName": resource, "EvalDecision": decision(action, resource)}
        for action in self._get_param("ActionNames")
        for resource in self._get_param("ResourceArns", ["*"])
    ]
    return ActionResult({"EvaluationResults": results, "IsTruncated": False})
