from orchestrator.local.rehearsal.rehearse import FaultOptions, rehearse_on
from tests.support.definitions import written
from tests.support.pipelines import request, stage, statuses
from tests.support.services import PLAIN_ECS


def test_the_services_that_a_pipeline_names_are_invented(idle_stack):
    orders, users = {"account": "prod", "service": "order-api"}, {"account": "prod", "service": "users"}
    release = {
        "taskDefinition": written(PLAIN_ECS),
        "setEnv": {"waitTime": "5"},
        "before": [{"command": ["./migrate"]}],
    }
    pipeline = request(
        stage("ship", "deployService", **orders, **release, watch={"alarms": ["orders-5xx"]}, build=7),
        stage("restart", "restartService", "ship", **orders),
        stage("ec2", "deployService", "restart", **users, image="users-2"),
    )

    cloud, options = idle_stack._servers.cloud, FaultOptions()
    report = idle_stack.call(rehearse_on(idle_stack._temporal, cloud, pipeline, options))

    assert list(statuses(report.result).values()) == ["SUCCEEDED"] * 3, report.result.errors
    assert {"prod/us-east-1: service order-api", "prod/us-east-1: service users"} <= set(report.invented)


def test_a_release_of_several_services_is_promoted_and_rolled_back(idle_stack):
    shop = {"services": ["worker", {"service": "web", "watch": {"duration": "1h"}}]}
    pipeline = request(
        stage("staging", "deployService", account="staging", **shop, image="ghcr.io/acme/shop:42"),
        stage("prod", "promoteService", "staging", account="prod", fromAccount="staging", **shop),
        stage("back", "rollbackService", "prod", account="prod", services=["worker", "web"]),
        stage("alone", "promoteService", account="prod", fromAccount="qa", service="users"),
    )

    report = idle_stack.call(rehearse_on(idle_stack._temporal, idle_stack._servers.cloud, pipeline, FaultOptions()))

    assert list(statuses(report.result).values()) == ["SUCCEEDED"] * 4, report.result.errors
    promoted = {each["refId"]: each["outputs"] for each in report.result.output["stages"]}
    images = {each["regions"][0]["image"].partition("@")[0] for each in promoted["prod"]["services"]}
    assert (images, promoted["alone"]["regions"][0]["imageName"]) == ({"ghcr.io/acme/shop:42"}, "rehearsal-new")
