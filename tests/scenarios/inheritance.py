"""Deploys and undos that touch what a group has besides instances: scaling rules, hooks and launch configurations."""

from tests.scenarios import arranges
from tests.scenarios.ecs import two_services
from tests.support.foreign_groups import hand_made
from tests.support.provider_ecs import step_policy
from tests.support.resources import example as example_of
from tests.support.shop import succeeded, target


@arranges("upsertScheduledActions")
def seldom_due(inline, example):
    """A schedule that fired in the middle of a sweep would make its result depend on the time of day."""
    return example | {"scheduledActions": [each | {"recurrence": "0 8 29 2 *"} for each in example["scheduledActions"]]}


def add_scaling_rules(inline):
    succeeded(inline.run("upsertScalingPolicy", example_of("upsertScalingPolicy")))
    succeeded(inline.run("upsertScheduledActions", seldom_due(inline, example_of("upsertScheduledActions"))))
    step = step_policy("shop-main-v001")
    step["alarm"] |= {
        "namespace": "AWS/EC2",
        "dimensions": [{"name": "AutoScalingGroupName", "value": "shop-main-v001"}],
    }
    step["step"].pop("cooldown")
    succeeded(inline.run("upsertScalingPolicy", target("shop-main-v001", **step)))


def add_ecs_scaling_rules(inline):
    ecs = two_services(inline)
    succeeded(inline.run("upsertScalingPolicy", ecs.target("shop-ecs-v001", **step_policy("shop-ecs-v001"))))
    inline.aws("application-autoscaling").put_scheduled_action(
        ServiceNamespace="ecs",
        ScheduledActionName="morning",
        ResourceId="service/shop/shop-ecs-v001",
        ScalableDimension="ecs:service:DesiredCount",
        Schedule="cron(0 8 1 1 ? *)",
        ScalableTargetAction={"MinCapacity": 2},
    )


@arranges("createServerGroup", scenario="scaling-copied")
def _(inline, example):
    add_scaling_rules(inline)
    return example | {"capacity": {"min": 1, "desired": 2, "max": 4}, "scaleDown": True}


@arranges("createServerGroup", scenario="hooks-and-highlander")
def _(inline, example):
    add_scaling_rules(inline)
    return example | {
        "strategy": "highlander",
        "enabledMetrics": ["GroupMaxSize"],
        "suspendedProcesses": ["AZRebalance"],
        "lifecycleHooks": [{"name": "drain", "lifecycleTransition": "EC2InstanceTerminating"}],
    }


@arranges("createServerGroup", "ecs", "scaling-copied")
def _(inline, example):
    add_ecs_scaling_rules(inline)
    return example | {"capacity": {"min": 1, "desired": 2, "max": 4}}


@arranges("destroyServerGroup", "ecs", "with-scaling")
def _(inline, example):
    add_ecs_scaling_rules(inline)
    return example


@arranges("destroyServerGroup", scenario="launch-configuration")
def _(inline, example):
    hand_made(inline, "shop-main-v002", configuration="shop-main-v002-20200101000000")
    return example | {"serverGroupName": "shop-main-v002"}
