"""A kayentaCanary whose metrics are in a real Prometheus, written as Kayenta exports them."""

import pytest

from orchestrator.local.settings import LOCAL_SETTINGS
from orchestrator.pipelines.validation import validate
from tests.support.pipelines import request, run, stage, stages_of
from tests.support.prometheus import with_prometheus
from tests.support.shop import codes, deploy, groups, succeeded

EXPORTED = {
    "by resource type": {"metricName": "latency", "resourceType": "aws_ec2_instance", "groupByFields": ["path"]},
    "by named filter": {"metricName": "latency", "customFilterTemplate": "own", "labelBindings": ['path="/"']},
    "whole": {"customInlineTemplate": 'PromQL:latency{asg_groupName="$\\{scope}",path="${page}"}'},
    "not a number": {"customInlineTemplate": 'PromQL:0 * avg(latency{asg_groupName="${scope}"}) / 0'},
}


def canary(queries):
    config = {
        "lifetimeDuration": "PT5S",
        "scopes": [{"step": 1, "extendedScopeParams": {"page": "/"}}],
        "minSamples": 5,
        "templates": {"own": 'asg_groupName="${scope}",zone=~"${location}."'},
        "metrics": [
            {"name": name, "query": {"type": "prometheus", "serviceType": "prometheus"} | query}
            for name, query in queries.items()
        ],
    }
    baseline = {"account": "local", "cluster": "shop-main", "region": "us-east-1"}
    return stage("c", "kayentaCanary", amiName="shop-1.1", deployments={"baseline": baseline}, canaryConfig=config)


def test_each_series_gets_a_verdict_and_a_bad_query_makes_no_group(idle_stack, prometheus):
    with idle_stack._worker(with_prometheus(LOCAL_SETTINGS, prometheus)):
        succeeded(idle_stack.run("createServerGroup", deploy()))
        refused = run(idle_stack, canary({"bad": {"customInlineTemplate": 'PromQL:avg(a{b="${scope}"}'}}))
        result = run(idle_stack, canary(EXPORTED))

    assert (codes(refused.errors), refused.changes) == (["INVALID_INPUT"], [])
    assert codes(result.errors) == ["CANARY_FAILED"]
    assert {each["name"]: each["classification"] for each in stages_of(result)["c"]["outputs"]["canaryVerdicts"]} == {
        'by resource type {path="/"}': "Pass",
        'by resource type {path="/pay"}': "High",
        "by named filter": "Pass",
        'whole {path="/", zone="us-east-1a"}': "Pass",
        "not a number": "Nodata",
    }
    assert list(groups(idle_stack)) == ["shop-main-v000"]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"customInlineTemplate": "PromQL:avg(latency)"}, "could never fail"),
        ({"metricName": "latency"}, "needs a template"),
        ({"metricName": "latency", "customFilterTemplate": "mine"}, "templates has no 'mine'"),
        ({"metricName": "latency", "customFilter": "a=b"}, "customFilter is not supported"),
        ({"customInlineTemplate": 'PromQL:a{b="$\\{scop}"}'}, "$scop has no value"),
    ],
)
def test_a_query_that_cannot_be_built_is_refused(query, words):
    assert words in " ".join(error.message for error in validate(request(canary({"m": query}))).errors)
