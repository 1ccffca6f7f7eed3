"""Every registered operation's example, on its fixture. `-k TYPE` picks one; `make proof` sweeps far more."""

import pytest

from tests.scenarios import EXAMPLE, scenarios
from tests.sweep import jobs
from tests.sweep.fault_sweep import ALWAYS_STALE, DENIED, FaultSweep


@pytest.mark.parametrize("scenario", [each for each in scenarios() if each.name == EXAMPLE], ids=str)
def test_it_runs_as_planned_and_declared_and_survives_a_lost_reply_at_every_write(cloud, scenario):
    sweep = FaultSweep(cloud, scenario)
    assert sweep.judge(sweep.reference) == []
    assert sweep.check_plan() == []

    writes = [number for number, call in enumerate(sweep.reference.calls, start=1) if call.write]
    assert [problem for number in writes for problem in sweep.check((number, "lost_reply"))] == []


@pytest.mark.parametrize(
    ("scenario", "action", "kinds"),
    [
        ("aws-rollbackService-in-place", "TerminateInstanceInAutoScalingGroup", ("late_write", ALWAYS_STALE)),
        ("aws-rollbackService-in-place", "PutParameter", (DENIED,)),
    ],
)
def test_a_change_in_place_finishes_despite_a_fault_in_its_last_writes(cloud, scenario, action, kinds):
    sweep = FaultSweep(cloud, jobs.scenario_named(scenario))
    last = max(number for number, call in enumerate(sweep.reference.calls, start=1) if call.action.endswith(action))
    run = sweep.run(*((last, kind) for kind in kinds))
    assert (run.result.status, sweep.judge(run)) == ("SUCCEEDED", [])


def test_a_stale_minimum_does_not_make_a_change_in_place_launch_more(cloud):
    sweep = FaultSweep(cloud, jobs.scenario_named("aws-deployService-in-place"))
    actions = [call.action for call in sweep.reference.calls]
    read_before_terminating = actions.index("autoscaling:TerminateInstanceInAutoScalingGroup")
    assert sweep.check((read_before_terminating, "stale_read")) == []


def test_a_cancelled_rollback_names_the_twin_that_it_had_begun_to_remove(cloud):
    sweep = FaultSweep(cloud, jobs.scenario_named("ecs-rollbackService-twin-left"))
    given_back = [call.action for call in sweep.reference.calls].index("elasticloadbalancing:ModifyListener") + 1

    run = sweep.run((given_back + 1, "cancel"))

    assert any("temporary twin" in each.detail for each in run.result.left_behind)
    assert sweep.judge(run) == []


def test_a_promotion_says_why_the_sources_record_cannot_be_read(cloud):
    sweep = FaultSweep(cloud, jobs.scenario_named("aws-promoteService"))
    calls = enumerate(sweep.reference.calls, start=1)
    read = next(number for number, call in calls if (call.action, call.region) == ("ssm:GetParameters", "us-east-2"))

    run = sweep.run((read, "denied_once"))

    assert [each.code for each in run.result.errors] == ["NOT_SERVED", "ACCESS_DENIED"]
