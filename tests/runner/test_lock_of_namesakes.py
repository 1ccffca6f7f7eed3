"""A request that names its ECS cluster looks in no other, so the lock is what tells namesakes apart."""

from tests.support.cli import eventually
from tests.support.releases import WORKER
from tests.support.runs import start, status, until_doing, wait
from tests.support.shop import succeeded


def test_namesakes_do_not_wait_for_each_other_or_stop_each_other(local_stack):
    def stage(ecs_cluster, **fields):
        return WORKER.stage(regions=["us-east-1"], ecsCluster=ecs_cluster, **fields)

    def held(ecs_cluster):
        id = start(local_stack, "deployService", stage(ecs_cluster, image=WORKER.image("3"), watch=watch))
        until_doing(local_stack, id, "Watch")
        return id

    def holders():
        groups = local_stack.call(local_stack.client.clusters()).server_groups
        return {each.ecs_cluster: each.lock_holder for each in groups if each.cluster == WORKER.name}

    WORKER.make(local_stack)
    watch, ecs = {"duration": "1h"}, local_stack.aws("ecs")
    [own] = ecs.describe_services(cluster="shop", services=[WORKER.name])["services"]
    ecs.create_cluster(clusterName="staging")
    copied = {key: own[key] for key in ("serviceName", "taskDefinition", "launchType", "networkConfiguration")}
    ecs.create_service(cluster="staging", desiredCount=1, **copied)

    in_shop = held("shop")
    assert holders() == {"shop": in_shop, "staging": None}
    in_staging = held("staging")
    succeeded(local_stack.run("rollbackService", stage("staging")))
    assert (wait(local_stack, in_staging).status, status(local_stack, in_shop).status) == ("CANCELLED", "RUNNING")

    # With its namesake gone, the service can be asked for by its name alone, and is still locked.
    ecs.delete_service(cluster="staging", service=WORKER.name, force=True)
    eventually(lambda: not ecs.list_services(cluster="staging")["serviceArns"])
    queued = start(local_stack, "deployService", WORKER.deploy("2"))
    eventually(lambda: (progress := status(local_stack, queued).progress) and progress.waiting_for == in_shop)
    succeeded(local_stack.run("rollbackService", stage("shop")))
    assert [wait(local_stack, id).status for id in (in_shop, queued)] == ["CANCELLED"] * 2
    assert WORKER.serving(local_stack) == ["1.0"]
