"""Beside the standard fixture, cluster `shop-ecs`: services `shop-ecs-v000` and `shop-ecs-v001`, 2 tasks each."""

from providers.local.clock import VirtualClock
from tests.scenarios import arranges
from tests.support.provider_ecs import Ecs, step_policy
from tests.support.shop import succeeded

_built = {}


def two_services(inline):
    """For the standard fixture. It is built once in a process, and restored after that."""
    if not _built:
        ecs = Ecs(inline, "ecs")
        for _ in range(2):
            succeeded(inline.run("createServerGroup", ecs.deploy(strategy="")))
        inline.settle()
        _built.update(snapshot=inline.cloud.snapshot(), time=inline.clock.now())
    inline.cloud.restore(_built["snapshot"])
    inline.cloud.clock = VirtualClock(_built["time"])
    return Ecs(inline, "ecs")


def as_given(**changes):
    def arrange(inline, example):
        two_services(inline)
        return example | changes

    return arrange


def first_disabled(**changes):
    def arrange(inline, example):
        succeeded(inline.run("disableServerGroup", two_services(inline).target("shop-ecs-v000")))
        return example | changes

    return arrange


for operation_type in (
    "cloneServerGroup",
    "createServerGroup",
    "destroyServerGroup",
    "disableCluster",
    "disableServerGroup",
    "findImage",
    "findServerGroups",
    "resizeServerGroup",
    "scaleDownCluster",
    "shrinkCluster",
    "upsertScalingPolicy",
):
    arranges(operation_type, "ecs")(as_given())
arranges("enableServerGroup", "ecs")(first_disabled())
arranges("rollbackCluster", "ecs")(first_disabled())
arranges("createServerGroup", "ecs", "highlander")(as_given(strategy="highlander"))
arranges("createServerGroup", "ecs", "rollingpush")(as_given(strategy="rollingpush"))
arranges("createServerGroup", "ecs", "rollingredblack")(
    first_disabled(strategy="rollingredblack", targetPercentages=[50], scaleDown=True)
)


@arranges("deleteScalingPolicy", "ecs")
def _(inline, example):
    succeeded(
        inline.run("upsertScalingPolicy", two_services(inline).target("shop-ecs-v001", **step_policy("shop-ecs-v001")))
    )
    return example


@arranges("terminateInstances", "ecs")
def _(inline, example):
    return example | {"ecsTaskIds": [two_services(inline).tasks("shop-ecs-v001")[0]["taskArn"]]}
