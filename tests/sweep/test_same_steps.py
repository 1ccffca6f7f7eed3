"""The sweep's runtime stands in for Temporal's, so the two must take an operation through the same steps."""

import math
from contextlib import nullcontext

import pytest

from cloud_ops.core.context import Context
from cloud_ops.core.moment import Moment
from orchestrator.local.settings import LOCAL_TIMING
from providers.local.clock import Delays, VirtualClock
from tests.histories.scenarios import ClockFrom
from tests.sweep import jobs
from tests.sweep.fault_sweep import FaultSweep


@pytest.mark.parametrize(
    ("scenario", "last_write"),
    [(jobs.RED_BLACK, "elasticloadbalancing:DeregisterTargets"), ("ecs-resizeServerGroup", "ecs:UpdateService")],
)
def test_whole_retried_and_undone(idle_stack, monkeypatch, scenario, last_write):
    # A read is reused only while it is fresh, which on the wall clock depends on the machine's load.
    monkeypatch.setattr("cloud_ops.core.context.Moment", lambda _, now: Moment(math.inf, now))
    cloud = idle_stack._servers.cloud
    sweep = FaultSweep(cloud, jobs.scenario_named(scenario))
    perform, steps = Context._perform, []

    def performing(context, step):
        steps.append(step.activity_name)
        return perform(context, step)

    def taken(run, arm):
        cloud.restore(sweep._snapshot)
        cloud.clock, cloud.delays = VirtualClock(sweep._time), sweep._delays
        if run == idle_stack.run:
            cloud.clock, cloud.delays = ClockFrom(cloud.clock.now()), Delays()
        arm()
        steps.clear()
        result = run(sweep.scenario.operation_type, sweep.stage_context)
        return result.status, list(steps), [each.type for each in result.changes + result.rolled_back]

    monkeypatch.setattr(Context, "_perform", performing)
    # Whether a read is reused depends on how quickly the steps follow each other.
    monkeypatch.setattr(Moment, "reusing_reads", lambda moment: nullcontext())
    faults = {
        "SUCCEEDED": lambda: cloud.faults.inject("lost_reply", last_write),
        "FAILED": lambda: cloud.faults.refuse(last_write, times=1),
    }
    with idle_stack._worker(sweep.inline.settings.model_copy(update={"timing": LOCAL_TIMING})):
        for status, arm in faults.items():
            inline = taken(sweep.inline.run, arm)
            assert (inline[0], bool(inline[1])) == (status, True)
            assert taken(idle_stack.run, arm) == inline
