"""An attempt that may have been replaced makes no call, and a write with no answer is not forgotten."""

import time

import pytest
from temporalio.client import AsyncActivityHandle
from temporalio.service import RPCError, RPCStatusCode

from providers.lease import Instant, Lease
from tests.support.cli import eventually, timed
from tests.support.runs import cancel, start, status, wait
from tests.support.shop import codes, deploy, groups, size, succeeded, target, templates
from tests.sweep.paused_worker import overtake


def test_a_paused_worker_that_was_overtaken_writes_nothing_when_it_wakes(idle_stack, tmp_path):
    result, problems = overtake(idle_stack, tmp_path)

    assert problems == []
    (warning,) = result.warnings
    assert warning.code == "WRITE_UNANSWERED"
    assert "shop-main-v000 in local/us-east-1: instances: registered -> out of its load balancers" in warning.message


def test_a_worker_whose_heartbeats_do_not_reach_temporal_does_not_write(local_stack, monkeypatch):
    async def unreachable(*_, **__):
        raise RPCError("unreachable", RPCStatusCode.UNAVAILABLE, b"")

    with monkeypatch.context() as partition:
        partition.setattr(AsyncActivityHandle, "heartbeat", unreachable)
        id = start(local_stack, "createServerGroup", deploy())
        activity = eventually(lambda: (now := status(local_stack, id).activity) and now.attempt > 1 and now)
        assert "another worker may have taken over" in activity.last_error
        assert [call for call in local_stack.calls if call.write] == []

    assert succeeded(wait(local_stack, id)).warnings == []


@pytest.mark.parametrize("clock", ["monotonic", "wall"])
def test_a_lease_lapses_by_either_clock(clock):
    lease, now = Lease(600), Instant.now()
    assert lease.lapsed
    lease.renew(now)
    assert not lease.lapsed
    lease.renew(now._replace(**{clock: getattr(now, clock) - 600}))
    assert lease.lapsed


def test_the_next_resize_waits_for_one_that_may_still_land(idle_stack):
    cloud = idle_stack._servers.cloud
    with idle_stack._worker(timed(late_write_seconds=0.6)):
        succeeded(idle_stack.run("createServerGroup", deploy()))
        cloud.delays = type(cloud.delays)(late_write=3)
        idle_stack.faults.inject("late_write", "autoscaling:UpdateAutoScalingGroup")
        first = idle_stack.run("resizeServerGroup", target("shop-main-v000", capacity={"desired": 3}))
        succeeded(idle_stack.run("resizeServerGroup", target("shop-main-v000", capacity={"desired": 4})))

    (late,) = [call for call in idle_stack.calls if call.outcome == "late_write"]
    eventually(lambda: time.time() > late.at.timestamp() + 3)
    assert size(groups(idle_stack)["shop-main-v000"]) == (2, 4, 4)
    assert codes(succeeded(first).warnings) == ["WRITE_UNANSWERED"]


def test_a_cancel_between_attempts_still_hears_of_the_unanswered_one(idle_stack):
    with idle_stack._worker(timed(first_retry_seconds=60, max_retry_seconds=60)):
        idle_stack.faults.inject("late_write", "ec2:CreateLaunchTemplate")
        id = start(idle_stack, "createServerGroup", deploy())
        eventually(lambda: (activity := status(idle_stack, id).activity) and activity.last_error)
        result = cancel(idle_stack, id)

    assert (result.status, codes(result.warnings), templates(idle_stack)) == ("CANCELLED", ["WRITE_UNANSWERED"], [])
