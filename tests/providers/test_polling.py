"""A long wait spends few calls, and still sees what it must."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.benchmarks.polling import script_calls
from tests.benchmarks.slow_deploy import (
    BOOT,
    DRAIN,
    HEALTH,
    ON_EC2,
    ON_ECS,
    AtAWorkersPace,
    deploy_once,
    reaction,
    stage_for,
)
from tests.support.inline import INLINE_DELAYS
from tests.support.shop import codes, groups, serving, succeeded


@pytest.fixture
def slow(inline):
    """A cluster that serves, in a cloud that from now on takes minutes."""
    succeeded(inline.run("createServerGroup", stage_for(ON_EC2)))
    inline.cloud.delays = replace(INLINE_DELAYS, boot=BOOT, health_check=HEALTH, drain=DRAIN)
    inline.runtime_class = AtAWorkersPace
    return inline


def once_after(inline, seconds, act):
    at, pending = inline.clock.now() + timedelta(seconds=seconds), [act]
    sleep = inline.clock.sleep

    def sleep_then_act(seconds):
        sleep(seconds)
        if pending and inline.clock.now() >= at:
            pending.pop()()

    inline.clock.sleep = sleep_then_act


@pytest.mark.parametrize(("kind", "late"), [(ON_EC2, 3.5), (ON_ECS, (BOOT + HEALTH) / 15 + 1)])
def test_a_nine_minute_red_black_makes_fewer_calls_than_a_script_and_soon_reacts(cloud, kind, late):
    calls = deploy_once(cloud, kind)

    assert len(calls) < script_calls(cloud, kind), Counter(call.action for call in calls)
    assert reaction(calls, jitter=0) < late


@pytest.mark.parametrize("denied", [False, True])
def test_the_end_of_a_drain_is_not_overslept(slow, denied):
    if denied:
        slow.faults.refuse("elasticloadbalancing:DescribeTargetGroupAttributes")
    start = slow.clock.now()

    succeeded(slow.run("createServerGroup", stage_for(ON_EC2)))

    assert (slow.clock.now() - start).total_seconds() < BOOT + HEALTH + DRAIN + (35 if denied else 15)
    assert serving(slow) == {"shop-main-v001": 3}


@pytest.mark.parametrize("seconds", [BOOT / 2, BOOT + HEALTH / 2], ids=["booting", "being checked"])
def test_a_change_that_no_glance_shows_still_stops_the_deploy(slow, seconds):
    disable = {"AutoScalingGroupName": "shop-main-v001", "ScalingProcesses": ["AddToLoadBalancer"]}
    once_after(slow, seconds, lambda: slow.aws("autoscaling").suspend_processes(**disable))

    result = slow.run("createServerGroup", stage_for(ON_EC2))

    assert codes(result.errors) == ["CHANGED_MEANWHILE"]
    assert serving(slow) == {"shop-main-v000": 3} and list(groups(slow)) == ["shop-main-v000"]


def test_a_rest_never_passes_the_deadline(slow):
    start = slow.clock.now()
    failed_at = []

    def note_the_undo(runtime, step):
        if runtime.undo_deadline and not failed_at:
            failed_at.append(slow.clock.now())

    result = slow.run("createServerGroup", stage_for(ON_EC2) | {"stageTimeoutMs": 100_000}, note_the_undo)

    assert codes(result.errors) == ["UNHEALTHY"]
    assert 100 <= (failed_at[0] - start).total_seconds() < 108
