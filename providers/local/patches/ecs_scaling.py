"""Application Auto Scaling as it acts on an ECS service. moto only stores what it is told."""

from typing import Any
from uuid import NAMESPACE_URL, uuid5

from moto.applicationautoscaling import responses
from moto.applicationautoscaling.exceptions import AWSValidationException
from moto.applicationautoscaling.models import ApplicationAutoscalingBackend
from moto.cloudwatch.models import cloudwatch_backends
from moto.core.exceptions import JsonRESTError

from providers.local.patches import replaces, wraps
from providers.local.patches.ecs_tasks import Service, reconcile, services
from providers.local.simulation import simulation

DESIRED_COUNT = "ecs:service:DesiredCount"


def active_service(backend: Any, resource_id: str) -> Service | None:
    _, ecs_cluster, name = resource_id.split("/")
    service = services(backend.ecs_backend).get((ecs_cluster, name))
    return service if service and service.raw["status"] == "ACTIVE" else None


def scale_service(backend: Any, resource_id: str, by: int = 0) -> None:
    service, target = active_service(backend, resource_id), backend.targets.get(DESIRED_COUNT, {}).get(resource_id)
    if service and target:
        service.raw["desiredCount"] = min(
            max(service.raw["desiredCount"] + by, target.min_capacity), target.max_capacity
        )
        reconcile(service)


def _require_target(backend: Any, resource_id: str, dimension: str) -> None:
    if not backend._scalable_target_exists(resource_id, dimension):
        raise JsonRESTError("ObjectNotFoundException", f"No scalable target registered for {resource_id}")


@replaces(ApplicationAutoscalingBackend)
def _ecs_service_exists_for_target(self: Any, resource_id: str) -> bool:
    if active_service(self, resource_id) is None:
        raise AWSValidationException(f"ECS service doesn't exist: {resource_id}")
    return True


@wraps(ApplicationAutoscalingBackend)
def register_scalable_target(
    original: Any, self: Any, namespace: str, resource_id: str, *rest: Any, **given: Any
) -> Any:
    """Soon afterwards the desired count is pulled into range, whether or not scaling is suspended."""
    target = original(self, namespace, resource_id, *rest, **given)
    # AWS's ids are hexadecimal.
    target.arn = f"{target.arn.rpartition('/')[0]}/{uuid5(NAMESPACE_URL, resource_id).hex}"
    if namespace == "ecs":
        simulation.after(simulation.delays.boot / 10, scale_service, self, resource_id)
    return target


@wraps(ApplicationAutoscalingBackend)
def deregister_scalable_target(original: Any, self: Any, namespace: str, resource_id: str, dimension: str) -> None:
    """Its policies and scheduled actions go with it."""
    _require_target(self, resource_id, dimension)
    for policy in [each for each in self.policies.values() if each.resource_id == resource_id]:
        self.delete_scaling_policy(policy.policy_name, namespace, resource_id, dimension)
    self.scheduled_actions = [each for each in self.scheduled_actions if each.resource_id != resource_id]
    original(self, namespace, resource_id, dimension)


@wraps(ApplicationAutoscalingBackend)
def put_scaling_policy(original: Any, self: Any, **given: Any) -> Any:
    """It needs a target. Putting it again keeps its ARN, and replaces the alarms of target tracking."""
    _require_target(self, given["resource_id"], given["scalable_dimension"])
    key = (given["resource_id"], given["policy_name"])
    former = next((each for each in self.policies.values() if (each.resource_id, each.policy_name) == key), None)
    policy = original(self, **given)
    if former:
        former.delete_alarms(self.account_id, self.region_name)
        policy.policy_arn = former.policy_arn
    return policy


@wraps(ApplicationAutoscalingBackend)
def delete_scaling_policy(original: Any, self: Any, *arguments: Any, **given: Any) -> None:
    try:
        original(self, *arguments, **given)
    except AWSValidationException as error:
        raise JsonRESTError("ObjectNotFoundException", error.message) from None


@wraps(ApplicationAutoscalingBackend)
def describe_scaling_policies(original: Any, self: Any, **given: Any) -> Any:
    """moto also lists the policies of a service whose name merely begins this one's."""
    token, policies = original(self, **given)
    return token, [each for each in policies if given["resource_id"] in (None, each.resource_id)]


def _alarms_of(policy: Any) -> list[dict[str, str]]:
    """A step policy lists the alarms that drive it."""
    alarms = cloudwatch_backends[policy.account_id][policy.region_name].alarms.values()
    driving = [alarm for alarm in alarms if policy.policy_arn in (alarm.alarm_actions or [])]
    return [{"AlarmARN": alarm.alarm_arn, "AlarmName": alarm.name} for alarm in policy.alarms + driving]


vars(responses)["_build_alarms"] = _alarms_of
