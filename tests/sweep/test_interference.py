"""A seeded sample of the interference sweep. `make proof` runs far more of it, on every scenario."""

import pytest

from tests.sweep import jobs
from tests.sweep.interference.sweep import InterferenceSweep, Trial


@pytest.mark.parametrize("scenario", ["aws-createServerGroup-elastic-redblack", "aws-rollbackCluster-elastic"])
def test_it_stays_safe_and_truthful_whatever_others_do(cloud, scenario):
    sweep = InterferenceSweep(cloud, jobs.scenario_named(scenario))
    assert sweep.judge(sweep.reference) == []
    trials = sweep.sample(8, scenario) + sweep.sample_of_two(4, scenario)
    assert [problem for trial in trials for problem in sweep.check(trial)] == []


@pytest.mark.parametrize(
    ("scenario", "group", "during"),
    [
        ("ecs-deployService-definition", "order-api", "ecs:RunTask"),
        ("aws-rollbackService-twin-left", "plain-ec2", "cloudwatch:DeleteAlarms"),
    ],
)
def test_a_service_that_is_emptied_before_its_turn_or_during_a_clean_up_is_no_success(cloud, scenario, group, during):
    sweep = InterferenceSweep(cloud, jobs.scenario_named(scenario))
    moment = [each.what for each in sweep.reference.moments].index(during)

    run = sweep.run(Trial("empty", group, moment, outage=during))

    assert ([each.code for each in run.result.errors], sweep.judge(run)) == (["CHANGED_MEANWHILE"], [])


def test_a_deploy_in_place_on_ecs_has_trials(cloud):
    assert InterferenceSweep(cloud, jobs.scenario_named("ecs-deployService-in-place")).trials()


@pytest.mark.parametrize(
    ("scenario", "change", "group", "during", "code"),
    [
        ("aws-rollbackService-twin-left", "detach", "plain-ec2", "cloudwatch:DeleteAlarms", "CHANGED_MEANWHILE"),
        ("ecs-rollbackService-twin-left", "starve", "plain-ecs", "cloudwatch:DeleteAlarms", "NO_TRAFFIC"),
        ("aws-enableServerGroup-elastic", "sicken", "shop-main-v001", "autoscaling:CreateOrUpdateTags", "UNHEALTHY"),
    ],
)
def test_a_service_that_stops_serving_during_the_closing_work_is_no_success(
    cloud, scenario, change, group, during, code
):
    sweep = InterferenceSweep(cloud, jobs.scenario_named(scenario))
    moment = [each.what for each in sweep.reference.moments].index(during)

    run = sweep.run(Trial(change, group, moment, outage=during))

    assert ([each.code for each in run.result.errors], sweep.judge(run)) == ([code], [])
