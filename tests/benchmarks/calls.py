"""The AWS calls of a deploy on a cloud that is instant, so that no poll is repeated. It uses a virtual clock."""

import asyncio

from providers.local.schedule_seed import add_job_definition
from tests.benchmarks.harness import INSTANT, Figure
from tests.support.inline import Inline
from tests.support.releases import WEB, Part, release
from tests.support.services import EAST, PLAIN_ECS
from tests.support.shop import deploy, serving, succeeded

ECS_CLUSTERS, SERVICES = 30, 300
NAMED = {"regions": [EAST], "ecsCluster": "shop"}


def calls_of(inline, operation_type, stage, **flags):
    """A worker checks its identity once, not for each deploy, so that call is left out."""
    first = len(inline.cloud.calls)
    succeeded(inline.run(operation_type, stage, **flags))
    return [call for call in inline.cloud.calls[first:] if not call.action.startswith("sts:")]


def add_neighbours(stack, ecs_clusters, services):
    """Brings the region to so many ECS clusters, and spreads that many idle services over them."""
    ecs = stack.aws("ecs")
    names = ["shop", *(f"team-{number}" for number in range(1, ecs_clusters))]
    for name in names[1:]:
        ecs.create_cluster(clusterName=name)
    [model] = ecs.describe_services(cluster="shop", services=[PLAIN_ECS.group])["services"]
    same = {key: model[key] for key in ("launchType", "networkConfiguration")}
    definition = add_job_definition(ecs, "neighbour", "example.com/neighbour:1")
    for number in range(services):
        place = names[number % ecs_clusters]
        ecs.create_service(
            cluster=place, serviceName=f"app-{number}", taskDefinition=definition, desiredCount=0, **same
        )


def plain_deploys(inline, ecs_clusters=ECS_CLUSTERS, services=SERVICES):
    """The calls with nothing named, and with the region and ECS cluster named, for a service that has a record."""
    inline.cloud.delays = INSTANT
    PLAIN_ECS.make(inline)
    add_neighbours(inline, ecs_clusters, services - 1)
    counts = []
    for version, fields in [("1.1", NAMED), ("2", {}), ("3", NAMED)]:
        counts.append(len(calls_of(inline, "deployService", PLAIN_ECS.deploy(version, **fields))))
        assert PLAIN_ECS.serving(inline) == [version] * 2
    return counts[1:]


def red_black(inline, **capacity):
    inline.cloud.delays = INSTANT
    succeeded(inline.run("createServerGroup", deploy(capacity=capacity)))
    calls = calls_of(inline, "createServerGroup", deploy(amiName="shop-1.1", capacity=capacity))
    assert serving(inline) == {"shop-main-v001": capacity["desired"]}
    return len(calls)


def parts(stack, count, prefix="shop"):
    """Services that run one repository's image."""
    return [Part(name, name).make(stack) for name in (f"{prefix}-part{number}" for number in range(count))]


def release_of(inline, count):
    """The calls and the steps of a release of so many services."""
    services = parts(inline, count, f"shop{count}")
    inline.settle()
    calls = calls_of(inline, "deployService", release(*services, image=WEB.image("2")))
    assert [each.serving(inline) for each in services] == [["2"]] * count
    return len(calls), len(inline.steps)


def _figures(cloud):
    def fresh():
        cloud.reset(INSTANT)
        return Inline(cloud)

    (unnamed, named), (_, alone) = plain_deploys(fresh()), plain_deploys(fresh(), 1, 1)
    three, fifty = red_black(fresh(), min=2, desired=3, max=6), red_black(fresh(), min=2, desired=50, max=60)
    among = f"Calls of a plain ECS deploy among {ECS_CLUSTERS} ECS clusters and {SERVICES} services"
    return [
        Figure(among, str(unnamed), "", "at most 75", unnamed <= 75),
        Figure("With the region and ECS cluster named", str(named), f"alone: {alone}", "at most 35", named <= 35),
        Figure("Calls of a red/black on EC2", f"{three}; {fifty} at 50 instances", "", "at most 28", fifty <= 28),
    ]


async def measure(cloud):
    # The in-process runtime starts an event loop of its own.
    return await asyncio.to_thread(_figures, cloud)
