"""The behaviour of ECS and Application Auto Scaling that the local cloud puts back."""

import pytest
from botocore.exceptions import ClientError

from providers.aws.ecs.services import scalable
from tests.support.provider_ecs import Ecs

WEB = {"cluster": "shop", "service": "web"}
TARGET = scalable("shop", "web")


def request(inline, image="shop:1.0", **changes):
    container = {"name": "web", "image": image, "portMappings": [{"containerPort": 80}]}
    inline.aws("ecs").register_task_definition(
        family="web", networkMode="awsvpc", memory="512", containerDefinitions=[container]
    )
    group = inline.aws("elbv2").describe_target_groups(Names=["shop-ecs"])["TargetGroups"][0]
    subnets = inline.aws("ec2").describe_subnets(Filters=[{"Name": "vpc-id", "Values": [group["VpcId"]]}])["Subnets"]
    return {
        "cluster": "shop",
        "serviceName": "web",
        "taskDefinition": "web",
        "desiredCount": 2,
        "launchType": "FARGATE",
        "networkConfiguration": {"awsvpcConfiguration": {"subnets": [each["SubnetId"] for each in subnets]}},
        "loadBalancers": [{"targetGroupArn": group["TargetGroupArn"], "containerName": "web", "containerPort": 80}],
    } | changes


def test_tasks_start_pass_their_checks_and_drain_before_the_service_goes(inline):
    ecs, view, arguments = inline.aws("ecs"), Ecs(inline), request(inline)
    ecs.create_service(**arguments)
    assert ([task["lastStatus"] for task in view.tasks("web")], view.serving()) == (["PENDING"] * 2, {})
    inline.settle()
    assert view.serving() == {"web": 2}
    assert view.services()["web"]["deployments"][0]["rolloutState"] == "COMPLETED"

    ecs.delete_service(**WEB, force=True)
    assert [task["lastStatus"] for task in view.tasks("web", status="STOPPED")] == ["DEACTIVATING"] * 2
    with pytest.raises(ClientError, match="still Draining"):
        ecs.create_service(**arguments)
    with pytest.raises(ClientError, match="ServiceNotActiveException"):
        ecs.update_service(**WEB, desiredCount=1)
    inline.settle()
    assert ecs.describe_services(cluster="shop", services=["web"])["services"][0]["status"] == "INACTIVE"


def test_creating_a_service_again_needs_the_same_token_and_an_active_definition(inline):
    ecs, arguments = inline.aws("ecs"), request(inline, clientToken="a")
    for _ in range(2):
        ecs.create_service(**arguments)
    assert len(Ecs(inline).tasks("web")) == 2
    with pytest.raises(ClientError, match="not idempotent"):
        ecs.create_service(**arguments | {"clientToken": "b"})
    ecs.deregister_task_definition(taskDefinition="web:1")
    with pytest.raises(ClientError, match="inactive"):
        ecs.create_service(**arguments | {"serviceName": "other", "taskDefinition": "web:1"})


def test_the_circuit_breaker_stops_a_deployment_whose_image_cannot_be_pulled(inline):
    breaker = {"deploymentCircuitBreaker": {"enable": True, "rollback": False}}
    inline.aws("ecs").create_service(**request(inline, "shop:unlaunchable", deploymentConfiguration=breaker))
    inline.clock.sleep(3600)

    view = Ecs(inline)
    assert (view.services()["web"]["deployments"][0]["rolloutState"], view.tasks("web")) == ("FAILED", [])
    assert {task["stopCode"] for task in view.tasks("web", status="STOPPED")} == {"TaskFailedToStart"}


def test_a_scalable_target_pulls_the_count_into_range_even_while_suspended(inline):
    scaling = inline.aws("application-autoscaling")
    with pytest.raises(ClientError, match="doesn't exist"):
        scaling.register_scalable_target(**TARGET, MinCapacity=3, MaxCapacity=5)
    inline.aws("ecs").create_service(**request(inline))

    scaling.register_scalable_target(
        **TARGET, MinCapacity=3, MaxCapacity=5, SuspendedState={"DynamicScalingOutSuspended": True}
    )
    inline.settle()

    assert Ecs(inline).serving() == {"web": 3}


def test_a_policy_needs_its_target_keeps_its_arn_and_goes_with_the_target(inline):
    scaling = inline.aws("application-autoscaling")
    tracking = {
        "TargetValue": 5,
        "PredefinedMetricSpecification": {"PredefinedMetricType": "ECSServiceAverageCPUUtilization"},
    }
    policy = {
        "PolicyName": "a",
        "PolicyType": "TargetTrackingScaling",
        "TargetTrackingScalingPolicyConfiguration": tracking,
    }
    inline.aws("ecs").create_service(**request(inline))
    with pytest.raises(ClientError, match="ObjectNotFoundException"):
        scaling.put_scaling_policy(**TARGET, **policy)
    scaling.register_scalable_target(**TARGET, MinCapacity=1, MaxCapacity=5)

    assert len({scaling.put_scaling_policy(**TARGET, **policy)["PolicyARN"] for _ in range(2)}) == 1
    assert len(inline.aws("cloudwatch").describe_alarms()["MetricAlarms"]) == 2
    assert scaling.describe_scaling_policies(**scalable("shop", "web-2"))["ScalingPolicies"] == []

    scaling.deregister_scalable_target(**TARGET)
    assert scaling.describe_scaling_policies(ServiceNamespace="ecs")["ScalingPolicies"] == []
    assert inline.aws("cloudwatch").describe_alarms()["MetricAlarms"] == []
