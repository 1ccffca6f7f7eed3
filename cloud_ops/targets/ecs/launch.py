"""Makes a new service, and unmakes it."""

from typing import Any, Self

from cloud_ops.core.context import Context
from cloud_ops.core.refusals import refuse_unless_forced
from cloud_ops.release.changes import Launch, Placement, SourceGroup
from cloud_ops.targets.aws.scaling_copy import ScalingCopy, substituted
from cloud_ops.targets.ecs.service_fields import ServiceFields
from cloud_ops.targets.ecs.service_spec import ServiceSpec
from cloud_ops.targets.ecs.services import EcsServices
from providers.aws.ecs.limits import bake_seconds
from providers.aws.ecs.scaling import PutEcsScalingPolicy, PutEcsScheduledAction, ReadEcsScaling
from providers.aws.ecs.service_writes import CreateEcsService
from providers.aws.ecs.services import EcsService
from providers.aws.ecs.sizing import Bounds, Sizing
from providers.aws.marks import with_marks
from providers.aws.scaling_rules import Scaling, ScheduledAction
from providers.outcomes import OperationFailed
from providers.server_groups import Capacity
from providers.steps import Location
from providers.versions import SettingsChange

# The settings by which tasks get traffic that does not pass a load balancer's rules.
BYPASSES = {"serviceRegistries": "Cloud Map", "vpcLatticeConfigurations": "VPC Lattice"}


class ServiceScalingCopy(ScalingCopy):
    def __init__(self, scaling: Scaling, source: EcsService, ecs_cluster: str) -> None:
        moved = {source.ecs_cluster: ecs_cluster}
        super().__init__(Scaling.model_validate(substituted(scaling.model_dump(), moved)), source)
        self._ecs_cluster = ecs_cluster

    async def put_policy(self, context: Context, at: Location, group: str, name: str, settings: dict[str, Any]) -> str:
        step = PutEcsScalingPolicy(at=at, ecs_cluster=self._ecs_cluster, group=group, name=name, settings=settings)
        return await context.write(step)

    async def put_scheduled_action(self, context: Context, at: Location, group: str, action: ScheduledAction) -> None:
        await context.write(PutEcsScheduledAction(at=at, ecs_cluster=self._ecs_cluster, group=group, action=action))


def _refuse_service_connect_server(context: Context, source: str, settings: dict[str, Any]) -> None:
    connect = settings.get("serviceConnectConfiguration", {})
    if connect.get("enabled") and connect.get("services") and context.patched("refuse-service-connect-clone"):
        names = ", ".join(each.get("discoveryName") or each["portName"] for each in connect["services"])
        message = (
            f"{source} serves {names} in Service Connect, where two services cannot have one name. "
            "Change it in place, with the strategy rollingpush."
        )
        raise OperationFailed("UNSUPPORTED", message, "strategy")


class ServiceLaunch(Launch):
    def __init__(self, spec: ServiceSpec, scaling: ScalingCopy | None) -> None:
        mappings = spec.settings(spec.cluster).get("loadBalancers", [])
        self.balancers = [each.get("targetGroupArn") or each["loadBalancerName"] for each in mappings]
        self._spec = spec
        self._groups = spec.groups
        self._context = spec.groups.context
        self._ecs_cluster = spec.resources.ecs_cluster
        self._scaling = scaling
        self._created = False

    @classmethod
    async def prepare(
        cls,
        groups: EcsServices,
        input: ServiceFields,
        placement: Placement,
        source: SourceGroup | None,
        *,
        clone: bool,
        replaces: bool = True,
        destroys: bool = False,
        faithful: bool = False,
        settings: SettingsChange | None = None,
    ) -> Self:
        context = groups.context
        existing = groups.last_listed()
        if replaces:
            for service in existing:
                groups.refuse_if_foreign(service)
                groups.refuse_own_strategy(service)
        if source and clone:
            groups.refuse_own_strategy(source.group)
        parent = source.group if source and clone else None
        spec = await ServiceSpec.draw(
            groups, input, placement, parent, faithful=faithful, source=source, new_settings=settings
        )
        if source and clone:
            _refuse_service_connect_server(context, source.group.name, spec.inherited.settings)
        ecs_cluster = spec.resources.ecs_cluster
        for service in [each for each in existing if each.ecs_cluster != ecs_cluster]:
            message = (
                f"{service.name} runs in the ECS cluster {service.ecs_cluster}, and is part of {placement.cluster} too."
            )
            if replaces and (destroys or not service.disabled):
                message += f" This deploy into {ecs_cluster} {'deletes' if destroys else 'stops'} it."
                remedy = "Give each ECS cluster's services a stack of their own."
                refuse_unless_forced(
                    context, "TRAFFIC_GUARD", message, remedy, "ecsClusterName", warning="OTHER_ECS_CLUSTER"
                )
            else:
                context.warn("OTHER_ECS_CLUSTER", message, "ecsClusterName")
        groups.refuse_second_copy("Change it in place, with the strategy rollingpush.")
        scaling = None
        if source and placement.copies_scaling:
            read = ReadEcsScaling(at=source.at, ecs_cluster=source.group.ecs_cluster, group=source.group.name)
            scaling = ServiceScalingCopy(await context.read(read), source.group, ecs_cluster)
        return cls(spec, scaling)

    def join(self, side: str, *, instead_of: str) -> None:
        super().join(side, instead_of=instead_of)
        resources = self._spec.resources
        arns = {name: side if arn == instead_of else arn for name, arn in resources.target_group_arns.items()}
        self._spec.resources = resources.model_copy(update={"target_group_arns": arns})

    def become_twin(self, name: str) -> None:
        spec, settings = self._spec, self._spec.inherited.settings
        for key, way in BYPASSES.items():
            if settings.pop(key, None):
                problem = f"{spec.cluster} in {self._groups.at} also gets traffic through {way}, which no weight moves."
                remedy = "Deploy it without a shift, which replaces it in place and can still be watched."
                refuse_unless_forced(
                    self._context, "CONSTRAINT_NOT_MET", problem, remedy, "shift", warning="NOT_SHIFTED"
                )
        # ECS would hold the twin to alarms that look at the original, and the original to them while it is idle.
        alarms = settings.get("deploymentConfiguration", {}).pop("alarms", {})
        self.own_alarms = alarms.get("alarmNames", []) if alarms.get("enable") else []
        # Whatever runs the newest revision of the service's own family must not get this one before it has passed.
        spec.definition.family = spec.revision.family = name
        spec.revision.after = 0

    async def create(self, name: str, capacity: Capacity) -> None:
        context, sizer = self._context, self._groups.note(name, self._ecs_cluster)
        revision = await self._spec.register(name)
        await context.write(
            CreateEcsService(
                **sizer.address,
                owner=context.owner,
                token=context.token(f"service/{sizer.at}/{name}"),
                task_definition=revision,
                count=capacity.desired,
                tags=with_marks(self._spec.tags_for(name), self.marks),
                settings=self._spec.settings(name),
            )
        )
        self._created = True
        self._groups.launched[name] = bake_seconds(self._spec.settings(name)["deploymentConfiguration"])
        self.launches_from = revision
        # Bounds even where min is max: Spinnaker reads them, and a policy cannot be put without them.
        await sizer.move(Sizing(count=capacity.desired), _sized(capacity))

    async def grow(self, name: str, before: Capacity, after: Capacity) -> None:
        await self._groups.note(name, self._ecs_cluster).move(_sized(before), _sized(after))

    def check(self) -> None:
        if self._scaling:
            self._scaling.check(self._context, self.balancers, self.swaps)

    async def carry_over_scaling(self, name: str) -> None:
        if self._scaling:
            await self._scaling.write(self._context, self._groups.at, name, self.balancers, self.swaps)

    async def discard(self, name: str) -> None:
        groups = self._groups
        sizer = groups.note(name, self._ecs_cluster)
        service = await groups.look_up(name)
        # A service that we know we made is deleted even if ECS does not list it yet.
        ours = service.owner == self._context.owner if service else self._created
        alarms = self._scaling.alarms if self._scaling else []
        leftovers = groups.deleting_leftovers(alarms, await self._spec.registered())
        await self._context.finish([groups.deleting(sizer), *leftovers] if ours else leftovers)


def _sized(capacity: Capacity) -> Sizing:
    return Sizing(count=capacity.desired, bounds=Bounds(min=capacity.min, max=capacity.max))
