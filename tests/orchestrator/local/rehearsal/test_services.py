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
