"""Deploys that must fail, fail early, and leave the old service serving."""

from dataclasses import replace

import pytest

from tests.support.provider_ecs import address
from tests.support.shop import codes, succeeded

ONLY_THE_OLD = ({"shop-ecs-v000": (1, 3, 6)}, {"shop-ecs-v000": 3}, ["shop-ecs:1"], ["shop-ecs-v000"])
UNBALANCED = {"targetGroupMappings": [], "strategy": ""}


def state(ecs):
    return ecs.sizes(), ecs.serving(), ecs.revisions(), list(ecs.scalable_targets())


@pytest.mark.parametrize("strategy", ["highlander", "rollingpush"])
@pytest.mark.parametrize(
    ("image", "code", "reason"),
    [
        ("unlaunchable", "LAUNCH_FAILED", "CannotPullContainerError"),
        ("crashing", "LAUNCH_FAILED", "exit code 1"),
        ("unhealthy", "UNHEALTHY", "failed ELB health checks"),
    ],
)
def test_a_bad_image_fails_early_with_the_stop_reason_and_is_rolled_back(deployed, strategy, image, code, reason):
    veterans = [task["taskArn"] for task in deployed.tasks("shop-ecs-v000")]
    began = deployed.stack.clock.now()

    result = deployed.create(image, strategy=strategy)

    assert (codes(result.errors), result.left_behind) == ([code], [])
    assert reason in result.errors[0].message
    assert (deployed.stack.clock.now() - began).total_seconds() < 600
    assert state(deployed) == ONLY_THE_OLD
    assert [task["taskArn"] for task in deployed.tasks("shop-ecs-v000")] == veterans


def test_the_failures_of_a_former_service_of_the_same_name_do_not_count(deployed):
    assert deployed.create("unlaunchable").status == "FAILED"

    succeeded(deployed.create("1.1"))

    assert deployed.serving() == {"shop-ecs-v001": 2}


def test_a_task_that_runs_but_is_not_healthy_in_every_target_group_is_not_healthy(deployed):
    deployed.add_target_group("admin", 9000, listener=False)
    mappings = [{"targetGroup": "shop-ecs", "containerPort": 8080}, {"targetGroup": "admin", "containerPort": 9000}]

    result = deployed.create("1.1", strategy="highlander", targetGroupMappings=mappings)

    assert codes(result.errors) == ["UNHEALTHY"]
    assert "in admin" in result.errors[0].message
    assert state(deployed) == ONLY_THE_OLD


def test_a_running_task_that_is_absent_from_its_target_group_is_not_healthy(deployed):
    elbv2 = deployed.stack.aws("elbv2")
    arn = elbv2.describe_target_groups(Names=["shop-ecs"])["TargetGroups"][0]["TargetGroupArn"]
    elbv2.deregister_targets(TargetGroupArn=arn, Targets=[{"Id": address(deployed.tasks("shop-ecs-v000")[0])}])
    deployed.stack.settle()

    result = deployed.run("enableServerGroup", stageTimeoutMs=20_000)

    assert codes(result.errors) == ["UNHEALTHY"]
    assert "2 of 3 healthy (1 in shop-ecs: not registered)" in result.errors[0].message


def test_several_target_groups_all_get_the_tasks(ecs):
    ecs.add_target_group("admin", 9000)

    succeeded(ecs.create(targetGroups=["admin"], containerPort=9000))

    assert ecs.serving() == ecs.serving(target_group="admin") == {"shop-ecs-v000": 2}


def test_with_no_load_balancer_a_task_that_crashes_after_starting_still_fails_the_deploy(ecs):
    assert codes(ecs.create("crashing", **UNBALANCED).errors) == ["LAUNCH_FAILED"]
    assert (ecs.services(), ecs.revisions()) == ({}, [])

    succeeded(ecs.create("1.0", **UNBALANCED))


def test_a_containers_own_health_check_must_pass(ecs):
    container = {"name": "web", "image": "replaced", "healthCheck": {"command": ["CMD", "true"]}}
    checked = {"taskDefinition": {"containerDefinitions": [container]}, **UNBALANCED}

    assert codes(ecs.create("unhealthy", **checked).errors) == ["UNHEALTHY"]

    succeeded(ecs.create("1.0", **checked))
    assert [task["healthStatus"] for task in ecs.tasks("shop-ecs-v000")] == ["HEALTHY", "HEALTHY"]


def test_tasks_that_cannot_be_placed_fail_the_deploy_with_the_services_event(deployed):
    result = deployed.create(launchType="EC2")

    assert codes(result.errors) == ["LAUNCH_FAILED"]
    assert "no container instance" in result.errors[0].message
    assert state(deployed) == ONLY_THE_OLD


def test_one_task_that_fails_is_replaced_and_fails_nothing(deployed):
    def sicken_one(runtime, step):
        if type(step).__name__ == "AwaitEcsServiceHealthy" and not sickened:
            sickened.append(address(deployed.tasks("shop-ecs-v001")[0]))
            deployed.stack.cloud.fail_health_checks(*sickened)

    sickened = []
    succeeded(deployed.stack.run("createServerGroup", deployed.deploy("1.1"), before_step=sicken_one))

    assert deployed.serving() == {"shop-ecs-v001": 2}
    assert len(deployed.tasks("shop-ecs-v001", status="STOPPED")) == 1


@pytest.mark.parametrize("listing", ["fresh", "misses the first revision"])
def test_lost_replies_leave_one_revision_and_one_service(ecs, listing):
    faults = ecs.stack.faults
    faults.inject("lost_reply", "ecs:RegisterTaskDefinition")
    faults.inject("lost_reply", "ecs:CreateService")
    if listing != "fresh":
        faults.refuse("ecs:DescribeTaskDefinition", "ClientException", "Unable to describe task definition.", times=1)

    succeeded(ecs.create())

    assert ecs.writes().count("ecs:RegisterTaskDefinition") == (1 if listing == "fresh" else 2)
    assert ecs.revisions() == [ecs.services()["shop-ecs-v000"]["taskDefinition"].split("/")[-1]] == ["shop-ecs:1"]
    assert ecs.serving() == {"shop-ecs-v000": 2}


def test_a_registration_that_lands_long_after_its_retry_leaves_one_revision(ecs):
    cloud = ecs.stack.cloud
    cloud.delays = replace(cloud.delays, late_write=40)
    ecs.stack.faults.inject("late_write", "ecs:RegisterTaskDefinition")

    succeeded(ecs.create())

    ecs.stack.settle()
    assert (ecs.writes().count("ecs:RegisterTaskDefinition"), ecs.revisions()) == (2, ["shop-ecs:1"])


def test_a_service_that_someone_else_has_just_made_is_neither_adopted_nor_deleted(ecs):
    def race(runtime, step):
        if type(step).__name__ == "CreateEcsService":
            container = {"name": "a", "image": "a", "memory": 1}
            ecs.stack.aws("ecs").register_task_definition(family="theirs", containerDefinitions=[container])
            ecs.stack.aws("ecs").create_service(cluster="shop", serviceName=step.group, taskDefinition="theirs")

    result = ecs.stack.run("createServerGroup", ecs.deploy(), before_step=race)

    assert (codes(result.errors), result.left_behind) == (["NAME_TAKEN"], [])
    assert (list(ecs.services()), ecs.revisions()) == (["shop-ecs-v000"], ["theirs:1"])


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"termination": {"concurrentRelaunches": 2}}, "termination.concurrentRelaunches"),
        ({"termination": {"relaunchAllInstances": False}}, "termination.relaunchAllInstances"),
        ({"launchType": "EC2"}, "launchType"),
        ({"targetGroupMappings": []}, "targetGroupMappings"),
        ({"tags": {"team": "b"}}, "tags"),
    ],
)
def test_a_push_refuses_what_it_cannot_do(deployed, changes, field):
    result = deployed.create("1.1", strategy="rollingpush", **changes)

    assert [error.field for error in result.errors] == [field]
    assert deployed.writes() == []


def test_a_push_will_not_let_ecs_stop_tasks_first(deployed):
    limits = {"minimumHealthyPercent": 50, "maximumPercent": 100}
    deployed.stack.aws("ecs").update_service(cluster="shop", service="shop-ecs-v000", deploymentConfiguration=limits)

    assert codes(deployed.create("1.1", strategy="rollingpush").errors) == ["TRAFFIC_GUARD"]
    assert deployed.writes() == []


def test_every_revision_of_a_pushed_service_goes_with_it(deployed):
    source = {"region": "us-east-1", "serverGroupName": "shop-ecs-v000"}
    push = deployed.stage(strategy="rollingpush", source=source, dockerImageAddress="example.com/shop:1.1")
    succeeded(deployed.stack.run("createServerGroup", push | {"healthCheckGracePeriodSeconds": 9}))
    assert deployed.running_images("shop-ecs-v000") == ["1.1"] * 3
    assert deployed.services()["shop-ecs-v000"]["healthCheckGracePeriodSeconds"] == 9

    succeeded(deployed.run("destroyServerGroup", flags={"force": True}))

    assert state(deployed) == ({}, {}, [], [])


def test_a_service_whose_circuit_breaker_has_tripped_is_not_waited_for(ecs):
    kept = {"enableDeploymentCircuitBreaker": True, "rollback": {"onFailure": False}}
    assert codes(ecs.create("unlaunchable", **kept).errors) == ["LAUNCH_FAILED"]
    ecs.stack.settle()

    result = ecs.run("resizeServerGroup", capacity={"desired": 3})

    assert "circuit breaker" in result.errors[0].message
    assert ecs.sizes() == {"shop-ecs-v000": (2, 2, 4)}


@pytest.mark.parametrize(("image", "status"), [("1.0", "SUCCEEDED"), ("crashing", "FAILED")])
def test_a_revision_that_ecs_does_not_show_yet_only_delays_the_verdict(ecs, image, status):
    ecs.stack.faults.refuse(
        "ecs:DescribeTaskDefinition", "ClientException", "Unable to describe task definition.", times=3
    )

    assert ecs.create(image, **UNBALANCED).status == status
    assert len(ecs.services()) == len(ecs.revisions()) == (status == "SUCCEEDED")


def test_a_disabled_services_target_group_outlives_its_load_balancer(deployed):
    succeeded(deployed.run("disableServerGroup", flags={"force": True}))
    request = {"account": "local", "region": "us-east-1", "name": "shop", "loadBalancerType": "application"}

    result = succeeded(deployed.stack.run("deleteLoadBalancer", request))

    left = deployed.stack.aws("elbv2").describe_target_groups()["TargetGroups"]
    assert [each["TargetGroupName"] for each in left] == ["shop-ecs"]
    assert ["shop-ecs-v000" in warning.message for warning in result.warnings] == [True]


@pytest.mark.parametrize(("image", "errors", "running"), [("1.0", [], 2), ("crashing", ["LAUNCH_FAILED"], 0)])
def test_with_no_check_to_pass_a_service_that_was_once_steady_must_be_so_again(ecs, image, errors, running):
    succeeded(ecs.create(image, capacity={"min": 0, "desired": 0, "max": 4}, **UNBALANCED))
    ecs.stack.settle()

    result = ecs.run("resizeServerGroup", capacity={"desired": 2})

    assert (codes(result.errors), len(ecs.tasks("shop-ecs-v000"))) == (errors, running)
