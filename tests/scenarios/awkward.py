"""Clusters as they really are: with room to scale in, behind several load balancers, or rolled back before."""

from tests.scenarios import arranges
from tests.scenarios.ecs import two_services
from tests.support.providers import Ec2, capacity
from tests.support.shop import deploy, succeeded, target

ELASTIC = capacity(1, 3, 6)
STRATEGIES = {
    "redblack": {"strategy": "redblack", "delayBeforeDisableSec": 60, "scaleDown": True, "delayBeforeScaleDownSec": 60},
    "highlander": {"strategy": "highlander"},
    "rollingredblack": {"strategy": "rollingredblack", "targetPercentages": [50], "delayBeforeDisableSec": 60},
    "none": {"strategy": "none"},
}


def cluster_of(inline, provider):
    """The provider's adapter, and the name of its cluster in the fixture."""
    return (Ec2(inline), "shop-main") if provider == "aws" else (two_services(inline), "shop-ecs")


def elastic(inline, provider):
    """Leaves v001 serving alone, above its minimum, and v000 disabled."""
    adapter, cluster = cluster_of(inline, provider)
    succeeded(adapter.on_group("disableServerGroup", f"{cluster}-v000"))
    succeeded(adapter.on_group("resizeServerGroup", f"{cluster}-v001", capacity=ELASTIC))
    return adapter, cluster


def rolled_back_before(inline, provider):
    """Leaves v000 serving, and v001 disabled by a rollback."""
    adapter, cluster = elastic(inline, provider)
    succeeded(adapter.on_cluster("rollbackCluster", cluster=cluster))
    return adapter, cluster


def register(provider):
    def deploying(fields):
        return lambda inline, _: elastic(inline, provider)[0].deploy("1.1", useSourceCapacity=True, **fields)

    for strategy, fields in STRATEGIES.items():
        arranges("createServerGroup", provider, f"elastic-{strategy}")(deploying(fields))

    @arranges("createServerGroup", provider, "elastic-rollingpush", serving_floor=1)
    def _(inline, example):
        adapter, cluster = elastic(inline, provider)
        source = {"region": "us-east-1", "asgName": f"{cluster}-v001"}
        if provider == "ecs":
            return adapter.deploy("1.1", strategy="rollingpush", source=source)
        pace = {"concurrentRelaunches": 2, "waitTime": 60}
        return adapter.stage(strategy="rollingpush", source=source, amiName="shop-1.1", termination=pace)

    @arranges("createServerGroup", provider, "rolled-back-before")
    def _(inline, example):
        return rolled_back_before(inline, provider)[0].deploy("1.1", maxRemainingAsgs=2)

    @arranges("rollbackCluster", provider, "elastic")
    def _(inline, example):
        elastic(inline, provider)
        return example | {"delayBeforeDisableSeconds": 60}

    @arranges("rollbackCluster", provider, "second")
    def _(inline, example):
        succeeded(rolled_back_before(inline, provider)[0].create(image="1.1"))
        return example

    @arranges("rollbackCluster", provider, "two-enabled")
    def _(inline, example):
        cluster_of(inline, provider)
        return example

    @arranges("enableServerGroup", provider, "elastic")
    def _(inline, example):
        adapter, cluster = rolled_back_before(inline, provider)
        return adapter.stage(region="us-east-1", serverGroupName=f"{cluster}-v001")

    @arranges("resizeServerGroup", provider, "down")
    def _(inline, example):
        adapter, cluster = elastic(inline, provider)
        return adapter.stage(region="us-east-1", serverGroupName=f"{cluster}-v001", capacity=capacity(1, 2, 6))

    @arranges("shrinkCluster", provider, "active-too")
    def _(inline, example):
        succeeded(elastic(inline, provider)[0].create(strategy="none"))
        return example | {"shrinkToSize": 1, "allowDeleteActive": True}


register("aws")
register("ecs")


def split_cluster(inline):
    """Leaves v000 disabled, v001 behind the target group, and v002 behind it and the classic load balancer too."""
    succeeded(inline.run("disableServerGroup", target("shop-main-v000")))
    succeeded(inline.run("createServerGroup", deploy(strategy="none", loadBalancers=["shop-classic"])))


@arranges("createServerGroup", scenario="two-balancers")
def _(inline, example):
    split_cluster(inline)
    return example | {"strategy": "highlander", "loadBalancers": ["shop-classic"]}


@arranges("destroyServerGroup", scenario="two-balancers")
def _(inline, example):
    split_cluster(inline)
    return target("shop-main-v001")
