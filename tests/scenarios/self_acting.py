"""Operations on a cloud that acts by itself, under each reading of what AWS's documents leave open."""

from providers.local.unknowns import Unknowns
from tests.scenarios import arranges
from tests.support.shop import succeeded, target

V0, V1 = "shop-main-v000", "shop-main-v001"


def with_elb_health_checks(inline, unknowns):
    """Both groups replace what fails its load balancer's checks, and the older has been disabled for a while."""
    inline.cloud.unknowns = unknowns
    for name in (V0, V1):
        inline.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName=name, HealthCheckType="ELB")
    succeeded(inline.run("disableServerGroup", target(V0)))


@arranges("rollbackCluster", scenario="elb-checks")
def _(inline, example):
    with_elb_health_checks(inline, Unknowns())
    return example


@arranges("rollbackCluster", scenario="elb-checks-kindest")
def _(inline, example):
    with_elb_health_checks(inline, Unknowns.kindest())
    return example


@arranges("resizeServerGroup", scenario="disabled-elb-checks")
def _(inline, example):
    with_elb_health_checks(inline, Unknowns())
    return target(V0, capacity={"desired": 3})


@arranges("createServerGroup", scenario="one-zone-failing")
def _(inline, example):
    inline.cloud.fail_launches("us-east-1b")
    return example


@arranges("destroyServerGroup", scenario="termination-hook")
def _(inline, example):
    inline.aws("autoscaling").put_lifecycle_hook(
        AutoScalingGroupName=example["serverGroupName"],
        LifecycleHookName="ship-logs",
        LifecycleTransition="autoscaling:EC2_INSTANCE_TERMINATING",
    )
    return example
