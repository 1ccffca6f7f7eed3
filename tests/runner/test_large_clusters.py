"""No payload, and no history, grows with the fleet unchecked."""

import random

import pytest

from providers.aws.ec2 import auto_scaling_groups
from providers.aws.elb import registrations
from runner.steps import packing, runtime
from tests.support.runs import history
from tests.support.shop import codes, deploy, groups, serving, succeeded, target


def crowd(monkeypatch, name, count):
    """Makes reads of the group show this many more instances, all on standby."""
    source, parse = random.Random(1), auto_scaling_groups.parse_group
    state = {"AvailabilityZone": "us-east-1a", "LifecycleState": "Standby", "HealthStatus": "Healthy"}
    template = {"LaunchTemplateName": f"{name}-0123456789ab", "Version": "1"}
    extra = [
        {"InstanceId": f"i-{source.getrandbits(68):017x}", "LaunchTemplate": template} | state for _ in range(count)
    ]

    def parse_crowded(raw):
        return parse({**raw, "Instances": raw["Instances"] + extra} if raw["AutoScalingGroupName"] == name else raw)

    monkeypatch.setattr(auto_scaling_groups, "parse_group", parse_crowded)


@pytest.mark.parametrize("local_bytes", [runtime.MAX_LOCAL_RESULT_BYTES, 0], ids=["local reads", "regular reads"])
def test_a_listing_past_temporals_limit_is_carried(local_stack, monkeypatch, local_bytes):
    succeeded(local_stack.run("createServerGroup", deploy()))
    crowd(monkeypatch, "shop-main-v000", 15_000)
    monkeypatch.setattr(runtime, "MAX_LOCAL_RESULT_BYTES", local_bytes)

    refused = local_stack.run("disableServerGroup", target("shop-main-v000"))

    # The guard has read the group, and sent it on to have its health read.
    assert codes(refused.errors) == ["TRAFFIC_GUARD"]
    assert max(event.ByteSize() for event in history(local_stack, refused.operation_id).events) < 400_000


def test_a_listing_too_large_even_when_packed_fails_the_run_and_frees_the_lock(local_stack, monkeypatch):
    succeeded(local_stack.run("createServerGroup", deploy()))
    with monkeypatch.context() as crowded:
        crowd(crowded, "shop-main-v000", 1000)
        crowded.setattr(packing, "MAX_PAYLOAD_BYTES", 5000)
        assert codes(local_stack.run("createServerGroup", deploy()).errors) == ["TOO_LARGE"]

    succeeded(local_stack.run("resizeServerGroup", target("shop-main-v000", capacity={"max": 5})))


def test_a_run_whose_history_is_nearly_full_undoes_itself(local_stack, monkeypatch):
    first = succeeded(local_stack.run("createServerGroup", deploy()))
    monkeypatch.setattr(runtime, "MAX_HISTORY_EVENTS", len(history(local_stack, first.operation_id).events) * 2 // 3)

    result = local_stack.run("createServerGroup", deploy())

    assert (codes(result.errors), result.left_behind, bool(result.rolled_back)) == (["TOO_LARGE"], [], True)
    assert (list(groups(local_stack)), serving(local_stack)) == (["shop-main-v000"], {"shop-main-v000": 2})


def test_a_write_of_many_calls_goes_on_from_the_one_that_was_throttled(inline, monkeypatch):
    succeeded(inline.run("createServerGroup", deploy(capacity={"min": 4, "desired": 4, "max": 4})))
    monkeypatch.setattr(registrations, "TARGETS_PER_CALL", 1)
    for call in range(3, 1000, 3):
        inline.faults.inject("throttle", "elasticloadbalancing:DeregisterTargets", call=call)

    succeeded(inline.run("createServerGroup", deploy()))

    assert serving(inline) == {"shop-main-v001": 2}
