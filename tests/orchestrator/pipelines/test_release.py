"""docs/examples/release.yaml, with its canary and its soak cut to seconds."""

import subprocess
from pathlib import Path

import pytest

from orchestrator import OperationRequest
from orchestrator.cli.pipelines import build_pipeline
from tests.support.cli import eventually, process, timed, with_settings
from tests.support.pipelines import cluster, ended, resumed, stages_of, start, statuses, web_server
from tests.support.shop import codes, groups, serving, succeeded, templates

EXAMPLE = Path(__file__).parents[3] / "docs/examples/release.yaml"
REGIONS = ("us-east-2", "us-east-1")
QUICK_CANARY = {"lifetimeDuration": "PT5S", "beginCanaryAnalysisAfterMins": 0, "scopes": [{"step": 1}], "minSamples": 5}


@pytest.fixture
def smoke_tests():
    with web_server(lambda _: (200, {"state": server.state}, {"Location": "/run/1"})) as server:
        server.state = "passed"
        yield server


def release(smoke_tests, **canary):
    request = build_pipeline(str(EXAMPLE), [f"smokeTests={smoke_tests.url}", "soakSeconds=0.1"], None, None, None)
    request.pipeline["stages"][2]["canaryConfig"] |= QUICK_CANARY | canary
    return request


def arrange(stack, image="shop-1.1"):
    """Production runs shop-1.0 in both regions, and staging runs `image`."""
    for region in REGIONS if image != "shop-1.1" else ():
        stack.aws("ec2", region).register_image(Name=image)
    bags = [cluster(region, amiName="shop-1.0") for region in REGIONS]
    bags.append(cluster("us-east-2", amiName=image, stack="staging", targetGroups=[]))
    requests = [OperationRequest(operation_type="createServerGroup", stage_context=bag) for bag in bags]
    for id in [stack.call(stack.client.start(each)) for each in requests]:
        succeeded(ended(stack, id))


def assert_cloud(stack, east2, east1):
    """Which version serves in each region, with nothing else there but the ones before it and staging."""
    for region, version in zip(REGIONS, (east2, east1), strict=True):
        expected = [f"shop-main-v00{n}" for n in range(version + 1)] + ["shop-staging-v000"] * (region == "us-east-2")
        assert serving(stack, region) == {f"shop-main-v00{version}": 2}
        assert sorted(groups(stack, region)) == [name[:-13] for name in templates(stack, region)] == expected


def test_it_succeeds_though_every_worker_is_lost_twice(idle_stack, smoke_tests, tmp_path):
    stack, smoke_tests.state = idle_stack, "running"
    with stack._worker():
        arrange(stack)
        id = start(stack, release(smoke_tests))
        eventually(lambda: len(smoke_tests.received) > 1)
    smoke_tests.state = "passed"
    # The canary makes two groups, so the third is production's.
    held = stack.faults.hold("autoscaling:CreateAutoScalingGroup", call=3)
    env = with_settings(stack.environment, tmp_path, timed(heartbeat_seconds=4))
    with process("worker", env=env, stderr=subprocess.DEVNULL):
        held.wait()
    held.release()
    with stack._worker():
        result = succeeded(ended(stack, id))

    assert set(statuses(result).values()) == {"SUCCEEDED"}
    assert [each.body for each in smoke_tests.received if each.method == "POST"] == [b'{"image": "shop-1.1"}']
    assert_cloud(stack, 1, 1)


@pytest.mark.parametrize(("image", "classification"), [("shop-slow", "High"), ("shop-silent", "Nodata")])
def test_a_bad_canary_stops_it_before_any_region_changes(local_stack, smoke_tests, image, classification):
    arrange(local_stack, image)
    result = ended(local_stack, start(local_stack, release(smoke_tests)))

    assert (result.exit_code, codes(result.errors), statuses(result)["east2"]) == (1, ["CANARY_FAILED"], "NOT_STARTED")
    verdicts = stages_of(result)["canary"]["outputs"]["canaryVerdicts"]
    assert {each["name"]: each["classification"] for each in verdicts} == dict.fromkeys(
        ["latency", "cpu"], classification
    )
    assert not any(change.name.startswith("shop-main-v") for change in result.changes)
    assert_cloud(local_stack, 0, 0)


def test_resuming_finishes_the_second_region_without_redeploying_the_first(local_stack, smoke_tests):
    arrange(local_stack)
    local_stack.faults.refuse("autoscaling:CreateAutoScalingGroup", call=4)
    failed = ended(local_stack, start(local_stack, release(smoke_tests)))
    assert (failed.status, statuses(failed)["east1"]) == ("FAILED", "TERMINAL")
    assert_cloud(local_stack, 1, 0)
    local_stack.faults.clear()

    result = succeeded(resumed(local_stack, failed.operation_id))

    assert {change.region for change in result.changes} == {"us-east-1"}
    before, after = (stages_of(each)["east1"]["operations"]["1-us-east-1"]["operationId"] for each in (failed, result))
    assert before != after
    assert len(smoke_tests.received) == 2
    assert_cloud(local_stack, 1, 1)


def test_the_canary_is_torn_down_even_if_the_pipeline_is_terminated(local_stack, smoke_tests):
    arrange(local_stack)
    id = start(local_stack, release(smoke_tests, beginCanaryAnalysisAfterMins=600))
    eventually(lambda: len(serving(local_stack, "us-east-2")) == 3)
    local_stack.call(local_stack._temporal.get_workflow_handle(id).terminate())

    eventually(lambda: len(templates(local_stack, "us-east-2")) == 2)
    eventually(lambda: not local_stack.call(local_stack.client.list(status="RUNNING")))
    assert_cloud(local_stack, 0, 0)
