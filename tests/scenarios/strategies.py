"""The paths through the server group operations that their examples do not take."""

from tests.scenarios import arranges
from tests.support.shop import succeeded, target


@arranges("createServerGroup", scenario="rollingredblack")
def _(inline, example):
    return example | {"strategy": "rollingredblack", "targetPercentages": [50], "maxInitialAsgs": 2}


# One batch is out at a time.
@arranges("createServerGroup", scenario="rollingpush", serving_floor=3)
def _(inline, example):
    return {key: example[key] for key in ("account", "application", "stack", "amiName")} | {
        "region": "us-east-1",
        "strategy": "rollingpush",
    }


@arranges("disableServerGroup", scenario="half")
def _(inline, example):
    return example | {"desiredPercentage": 50}


@arranges("rollbackCluster", scenario="scaled-down")
def _(inline, example):
    succeeded(inline.run("disableServerGroup", target("shop-main-v000")))
    succeeded(inline.run("resizeServerGroup", target("shop-main-v000", capacity={"max": 0})))
    succeeded(inline.run("resizeServerGroup", target("shop-main-v001", capacity={"min": 1})))
    return example
