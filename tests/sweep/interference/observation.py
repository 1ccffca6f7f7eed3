"""What the cloud holds and serves at one instant. It reads the simulator's own objects, and none of the product."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from moto.applicationautoscaling.models import applicationautoscaling_backends
from moto.autoscaling.models import autoscaling_backends
from moto.cloudwatch.models import cloudwatch_backends
from moto.ec2.models import ec2_backends
from moto.ecs.exceptions import TaskDefinitionNotFoundException
from moto.ecs.models import ecs_backends
from moto.elb.models import elb_backends
from moto.elbv2.models import elbv2_backends
from moto.events.models import events_backends
from moto.scheduler.models import scheduler_backends

from providers.local.patches.ecs_definitions import definitions, find_definition
from providers.local.patches.ecs_tasks import services
from providers.local.patches.target_health import health
from providers.local.seed import ACCOUNT_ID, REGIONS
from tests.sweep.state import generic

# Every scenario that changes a group does so here.
REGION = REGIONS[0]
COUNT = "ecs:service:DesiredCount"


@dataclass(frozen=True)
class Group:
    provider: str
    # As (min, desired, max).
    size: tuple
    enabled: bool
    suspended: frozenset
    balancers: frozenset
    image: str
    # The image of each instance that is not on its way out.
    running: tuple = field(compare=False)
    # Its instances' ids, or its tasks' addresses.
    targets: tuple = field(compare=False)
    # The template or the task definition.
    source: str = field(compare=False)

    @property
    def desired(self):
        return self.size[1]


@dataclass
class Observation:
    groups: dict
    # By load balancer or target group, each group's healthy targets. One that gets no traffic has none.
    serving: dict
    # By listener, rule or classic load balancer, the target groups that it sends traffic to.
    routes: dict
    # What else an operation makes for a group, as (kind, name, the name of its group or None).
    accessories: set

    def capacity(self, route):
        return sum(sum(self.serving[balancer].values()) for balancer in self.routes.get(route, ()))

    def served_by(self, name):
        """The group's healthy targets in each load balancer that has any."""
        return {balancer: counts[name] for balancer, counts in self.serving.items() if counts[name]}


def observe(cloud):
    with cloud.observed() as changes:
        groups, routes, accessories = _as_of(cloud, changes)
        owners = {target: name for name, group in groups.items() for target in group.targets}
        target_groups = {each.name: each for each in elbv2_backends[ACCOUNT_ID][REGION].target_groups.values()}
        routed = set().union(*routes.values())
        serving = {
            name: Counter(
                owners.get(target)
                for target in vars(balancer).get("registrations", {})
                if name in routed and health(balancer, target) == "healthy"
            )
            for name, balancer in (target_groups | elb_backends[ACCOUNT_ID][REGION].load_balancers).items()
        }
        return Observation(groups, serving, routes, accessories)


@lru_cache(maxsize=1)
def _as_of(cloud, changes):
    """All but health, which time alone can change."""
    groups = dict([*_auto_scaling_groups(), *_services(), *_scheduled_tasks()])
    routes = dict(_routes()) | {name: {name} for name in elb_backends[ACCOUNT_ID][REGION].load_balancers}
    return groups, routes, set(_accessories(groups))


def _short(balancer):
    return balancer.split("/")[1] if "/" in balancer else balancer


def _auto_scaling_groups():
    for name, group in autoscaling_backends[ACCOUNT_ID][REGION].autoscaling_groups.items():
        if getattr(group, "status", None):
            continue
        members = [each for each in group.instance_states if each.lifecycle_state.startswith(("Pending", "InService"))]
        template = group.ec2_launch_template
        yield (
            name,
            Group(
                provider="aws",
                size=(group.min_size, group.desired_capacity, group.max_size),
                enabled="AddToLoadBalancer" not in group._suspended_processes,
                suspended=frozenset(group._suspended_processes),
                balancers=frozenset(map(_short, [*group.load_balancer_names, *group.target_group_arns])),
                image=group.image_id,
                running=tuple(each.instance.image_id for each in members),
                targets=tuple(each.instance_id for each in group.instance_states),
                source=template.name if template else "",
            ),
        )


def _services():
    bounds = applicationautoscaling_backends[ACCOUNT_ID][REGION].targets.get(COUNT, {})
    for (ecs_cluster, name), service in services(ecs_backends[ACCOUNT_ID][REGION]).items():
        if service.raw["status"] != "ACTIVE":
            continue
        count, target = service.raw["desiredCount"], bounds.get(f"service/{ecs_cluster}/{name}")
        suspended = (target and target.suspended_state) or {}
        yield (
            name,
            Group(
                provider="ecs",
                size=(target.min_capacity, count, target.max_capacity) if target else (count, count, count),
                enabled=count > 0,
                suspended=frozenset(kind for kind, is_on in suspended.items() if is_on),
                balancers=frozenset(_short(each["targetGroupArn"]) for each in service.raw["loadBalancers"]),
                image=_image(service.definition),
                running=tuple(_image(task.definition) for task in service.tasks if task.wanted),
                targets=tuple(target for task in service.tasks if task.alive for _, target, _ in task.targets),
                source=service.definition["taskDefinitionArn"].rpartition("/")[2],
            ),
        )


def _scheduled_tasks():
    """Each has one target. Its image is that of the revision which it would start now."""
    rules = events_backends[ACCOUNT_ID][REGION].event_buses["default"].rules.values()
    found = [(each.name, each.state, target) for each in rules for target in each.targets]
    for group in scheduler_backends[ACCOUNT_ID][REGION].schedule_groups.values():
        found += [(each.name, each.state, each.target) for each in group.schedules.values()]
    for name, state, target in found:
        written = (
            target.get("EcsParameters", {}).get("TaskDefinitionArn") or json.loads(target["Input"])["TaskDefinition"]
        )
        try:
            definition = find_definition(ecs_backends[ACCOUNT_ID][REGION], written)
        except TaskDefinitionNotFoundException:
            definition = {"taskDefinitionArn": "", "containerDefinitions": [{"image": ""}]}
        # One that follows its family is not as it was while it is held on a revision.
        held = frozenset(["following"] * (":" not in written.rpartition("/")[2]))
        image, source = definition["containerDefinitions"][-1]["image"], definition["taskDefinitionArn"]
        yield (
            name,
            Group(
                "schedule", (0, 0, 0), state == "ENABLED", held, frozenset(), image, (), (), source.rpartition("/")[2]
            ),
        )


def _image(definition):
    return definition["containerDefinitions"][0]["image"]


def _routes():
    for balancer in elbv2_backends[ACCOUNT_ID][REGION].load_balancers.values():
        for listener in balancer.listeners.values():
            rules = {rule.priority: rule.actions for rule in listener.rules.values()}
            for priority, actions in (rules | {"default": listener.default_actions}).items():
                sent_to = {_short(arn) for action in actions for arn in _forwarded_to(action.data)}
                yield f"{balancer.name}:{listener.port}:{priority}", sent_to


def _forwarded_to(action):
    weighted = (action.get("ForwardConfig") or {}).get("TargetGroups") or []
    if len(weighted) > 1:
        return [each["TargetGroupArn"] for each in weighted if int(each.get("Weight", 1))]
    return [each["TargetGroupArn"] for each in weighted or [action] if each.get("TargetGroupArn")]


def _accessories(groups):
    users = {group.source: name for name, group in groups.items()}
    for template in ec2_backends[ACCOUNT_ID][REGION].launch_templates.values():
        for version in template.versions:
            yield "launch template", f"{generic(template.name)}:{version.number}", users.get(template.name)
    for family, revisions in definitions(ecs_backends[ACCOUNT_ID][REGION]).items():
        for name in [f"{family}:{each['revision']}" for each in revisions if each["status"] == "ACTIVE"]:
            yield "task definition", name, users.get(name)
    for resource_id in applicationautoscaling_backends[ACCOUNT_ID][REGION].targets.get(COUNT, {}):
        yield "scalable target", resource_id.rpartition("/")[2], None
    target_groups = elbv2_backends[ACCOUNT_ID][REGION].target_groups.values()
    for name in [each.name for each in target_groups]:
        yield "target group", name, None
    for name in cloudwatch_backends[ACCOUNT_ID][REGION].alarms:
        yield "alarm", generic(name), None
