from orchestrator.local.rehearsal.rehearse import FaultOptions, rehearse_on
from tests.support.pipelines import cluster, request, stage, statuses
from tests.support.shop import codes


def test_a_weighted_release_is_rehearsed_in_seconds_and_stops_an_image_that_fails_requests(idle_stack):
    query = {"type": "prometheus", "customInlineTemplate": 'PromQL:errors{group="${scope}"}'}
    metric = {
        "name": "errors",
        "query": query,
        "analysisConfigurations": {"canary": {"effectSize": {"allowedIncrease": 2}, "direction": "increase"}},
    }
    canary = {
        "amiName": "shop-2",
        "canaryConfig": {"lifetimeHours": 1, "scopes": [{"step": 15}], "metrics": [metric]},
        "deployments": {"baseline": {"account": "local", "cluster": "shop-test", "region": "us-east-1"}},
    }
    release = cluster(amiName="shop-2", account="prod", strategy="weighted", targetGroups=["orders-a"])
    watch = {"alarms": ["orders-5xx"], "minRequests": 10**6, "checks": [{"name": "a", "prometheus": "up", "max": 1}]}
    pipeline = request(
        stage("canary", "kayentaCanary", **canary),
        stage(
            "ship",
            "deploy",
            "canary",
            clusters=[release],
            shift={"percentages": ["manual", 5], "targetGroups": ["orders-a", "orders-b"]},
            watch=watch,
        ),
    )

    cloud, options = idle_stack._servers.cloud, FaultOptions(flaky_image=True)
    report = idle_stack.call(rehearse_on(idle_stack._temporal, cloud, pipeline, options))

    assert statuses(report.result) == {"canary": "SUCCEEDED", "ship": "TERMINAL"}
    assert codes(report.result.errors) == ["WATCH_FAILED"] and "at 5% of the traffic" in report.result.errors[0].message
    assert {"prod/us-east-1: target group orders-b", "prod/us-east-1: alarm orders-5xx"} <= set(report.invented)
