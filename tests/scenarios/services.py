"""The operations on a service: on the numbered clusters, and on services that have names of their own."""

from tests.scenarios import arranges
from tests.scenarios.ecs import as_given, first_disabled
from tests.support.definitions import written
from tests.support.services import EAST, OTHER, PLAIN_EC2, PLAIN_ECS
from tests.support.shop import succeeded, target

MIGRATION = [{"command": ["./migrate"]}]


def one_enabled(**changes):
    def arrange(inline, example):
        succeeded(inline.run("disableServerGroup", target("shop-main-v000")))
        return example | changes

    return arrange


def made(inline, service, regions=(EAST,)):
    for region in regions:
        service.make(inline, region)
    inline.settle()
    return service


def deployed_in_place(service):
    def arrange(inline, example):
        succeeded(inline.run("deployService", made(inline, service).deploy("1.1")))
        return service.stage()

    return arrange


def deployed_anew(service, image, fixture):
    def arrange(inline, example):
        stage_context = fixture(service=service)(inline, example)
        succeeded(inline.run("deployService", stage_context | {"image": image}))
        return stage_context

    return arrange


for operation_type in ("deployService", "restartService", "scaleService", "listVersions"):
    arranges(operation_type)(one_enabled())
arranges("deployService", "ecs")(first_disabled(service="shop-ecs", image="example.com/shop:1.1"))
arranges("restartService", "ecs")(first_disabled(service="shop-ecs"))
arranges("scaleService", "ecs")(first_disabled(service="shop-ecs"))
arranges("rollbackService")(deployed_anew("shop-main", "shop-1.1", one_enabled))
arranges("rollbackService", "ecs")(deployed_anew("shop-ecs", "example.com/shop:1.1", first_disabled))
arranges("listVersions", "ecs")(first_disabled(service="shop-ecs"))
arranges("runTask")(as_given())
arranges("runTask", "ecs")(as_given())

arranges("deployService", scenario="highlander")(one_enabled(strategy="highlander"))
arranges("deployService", scenario="in-place")(lambda inline, example: made(inline, PLAIN_EC2).deploy("1.1"))
arranges("deployService", "ecs", "in-place")(
    lambda inline, example: made(inline, PLAIN_ECS).deploy("1.1", before=MIGRATION)
)
arranges("deployService", "ecs", "definition")(
    lambda inline, example: made(inline, PLAIN_ECS).stage(taskDefinition=written(PLAIN_ECS), before=MIGRATION, build=7)
)
arranges("deployService", "ecs", "wave")(
    lambda inline, example: made(inline, PLAIN_ECS, (EAST, OTHER)).deploy("1.1", regions=[[EAST, OTHER]])
)
arranges("rollbackService", scenario="in-place")(deployed_in_place(PLAIN_EC2))
arranges("rollbackService", "ecs", "in-place")(deployed_in_place(PLAIN_ECS))
