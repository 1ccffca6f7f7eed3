"""Spinnaker's rollingpush on ECS, which may change a service's settings with its revision."""

from dataclasses import replace
from typing import Any, Self

from cloud_ops.core.naming import cluster_of
from cloud_ops.release.changes import Placement
from cloud_ops.release.model import Release
from cloud_ops.targets.ecs.service_fields import ServiceFields
from cloud_ops.targets.ecs.service_spec import ServiceSpec
from cloud_ops.targets.ecs.services import EcsServices
from cloud_ops.targets.ecs.update import (
    CHANGEABLE,
    RevisionUpdate,
    refuse_if_held_back,
)
from providers.aws.ecs.services import EcsService
from providers.outcomes import Notice, OperationFailed

FIELDS = {"loadBalancers": "targetGroupMappings", "serviceRegistries": "serviceDiscoveryAssociations"}


def unordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: unordered(value[key]) for key in sorted(value) if value[key] not in (0, [])}
    return sorted(map(unordered, value), key=str) if isinstance(value, list) else value


class ServiceUpdate(RevisionUpdate):
    """Gives a service whatever a rollingpush asks for."""

    def __init__(self, spec: ServiceSpec, release: Release, service: EcsService, healthy: int) -> None:
        before, after = spec.inherited.settings, spec.settings(service.name)
        super().__init__(spec.revision, release, service, healthy, before)
        self.changed = {
            key: after.get(key, CHANGEABLE.get(key))
            for key in sorted({*before, *after})
            if unordered(before.get(key)) != unordered(after.get(key))
        }
        self._spec = spec

    @classmethod
    async def prepare(
        cls, groups: EcsServices, input: ServiceFields, placement: Placement, release: Release, service: EcsService
    ) -> Self:
        refuse_if_held_back(groups, service)
        groups.refuse_own_strategy(service)
        spec = await ServiceSpec.draw(groups, input, replace(placement, cluster=cluster_of(service.name)), service)
        update = cls(spec, release, service, len((await groups.health([service]))[service.name].healthy))
        update._check()
        return update

    def _check(self) -> None:
        spec, service = self._spec, self._service
        fixed = [FIELDS.get(key, key) for key in self.changed if key not in CHANGEABLE]
        fixed += ["ecsClusterName"] * (spec.resources.ecs_cluster != service.ecs_cluster)
        fixed += ["tags"] * (spec.tags != spec.inherited.tags)
        advice = "Leave it out, or deploy a new service with another strategy."
        refusals = [
            Notice(code="UNSUPPORTED", message=f"rollingpush cannot change {field} on ECS. {advice}", field=field)
            for field in fixed
        ]
        floor = spec.inherited.settings.get("deploymentConfiguration", {}).get("minimumHealthyPercent", 100)
        if floor < 100 and not self._context.force:
            message = (
                f"{service.name} has minimumHealthyPercent {floor}, so ECS would stop tasks before their replacements "
                "are healthy. If you mean it, use force."
            )
            refusals.append(Notice(code="TRAFFIC_GUARD", message=message))
        if refusals:
            raise OperationFailed.of(refusals)
