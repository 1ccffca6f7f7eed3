"""A seeded sample of the interference sweep. `make proof` runs far more of it, on every scenario."""

import pytest

from tests.sweep import jobs
from tests.sweep.interference.sweep import InterferenceSweep


@pytest.mark.parametrize("scenario", ["aws-createServerGroup-elastic-redblack", "aws-rollbackCluster-elastic"])
def test_it_stays_safe_and_truthful_whatever_others_do(cloud, scenario):
    sweep = InterferenceSweep(cloud, jobs.scenario_named(scenario))
    assert sweep.judge(sweep.reference) == []
    trials = sweep.sample(8, scenario) + sweep.sample_of_two(4, scenario)
    assert [problem for trial in trials for problem in sweep.check(trial)] == []


def test_a_deploy_in_place_on_ecs_has_trials(cloud):
    assert InterferenceSweep(cloud, jobs.scenario_named("ecs-deployService-in-place")).trials()
