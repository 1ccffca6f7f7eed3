import pytest
from temporalio import workflow

from tests.support.pipelines import run, stage, stages_of
from tests.support.runs import status
from tests.support.shop import deploy, succeeded

CANARY = {
    "amiName": "shop-1.1",
    "deployments": {"baseline": {"account": "local", "cluster": "shop-main", "region": "us-east-1"}},
    "canaryConfig": {
        "lifetimeDuration": "PT5S",
        "scopes": [{"step": 1}],
        "minSamples": 5,
        "metrics": [
            {
                "name": "latency",
                "query": {"namespace": "Shop", "metricName": "Latency"},
                "analysisConfigurations": {"canary": {"direction": "increase", "effectSize": {"allowedIncrease": 3}}},
            }
        ],
    },
}


@pytest.mark.parametrize("as_first_released", [False, True])
def test_a_canary_that_passed_says_so_under_its_own_id(local_stack, monkeypatch, as_first_released):
    if as_first_released:
        patched = workflow.patched
        monkeypatch.setattr(workflow, "patched", lambda id: id != "record-canary-status" and patched(id))
    succeeded(local_stack.run("createServerGroup", deploy()))
    result = succeeded(run(local_stack, stage("c", "kayentaCanary", **CANARY)))
    (id,) = [each["operationId"] for each in stages_of(result)["c"]["operations"].values()]
    (verdict,) = stages_of(result)["c"]["outputs"]["canaryVerdicts"]
    assert [round(value, -2) for side in ("canary", "baseline") for _, value in verdict[side]] == [100] * 10

    shown = status(local_stack, id)

    assert (shown.status, shown.needs_attention) == ("SUCCEEDED", False)
    memo = local_stack.call(local_stack.call(local_stack._temporal.get_workflow_handle(id).describe()).memo())
    assert memo["cloudops"]["status"] == (None if as_first_released else "SUCCEEDED")
