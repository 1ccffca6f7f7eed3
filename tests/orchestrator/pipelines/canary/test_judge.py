import random

import pytest
from pydantic import ValidationError

from orchestrator.pipelines.canary.config import Analysis, CanaryConfig, Metric
from orchestrator.pipelines.canary.judge import Verdict, classify, judge_metric, score
from orchestrator.pipelines.canary.statistics import shift_interval

QUERY = {"namespace": "Shop", "metricName": "Latency"}


def noise(seed, level=100, count=60):
    generator = random.Random(seed)
    return [generator.gauss(level, level / 10) for _ in range(count)]


def judged(canary, baseline, **analysis):
    metric = Metric.model_validate({"name": "m", "query": QUERY, "analysisConfigurations": {"canary": analysis}})
    return judge_metric(metric, canary, baseline, periods=60, min_samples=20)


def test_the_interval_is_made_of_pairwise_differences():
    first, second = noise(1, 120, 21), noise(2, 100, 21)
    differences = sorted(x - y for x in first for y in second)

    # Mann-Whitney's U has mean 220.5 and deviation 39.75 here, so 95% leaves out 142 differences at each end.
    lower, estimate, upper = shift_interval(first, second, 0.95)
    assert (lower, upper) == pytest.approx((differences[142], differences[-143]))
    assert differences[219] < estimate < differences[221]


@pytest.mark.parametrize(
    ("canary", "baseline", "analysis", "classification", "critical"),
    [
        (noise(1), noise(2), {}, "Pass", False),
        (noise(1, 130), noise(2), {"critical": True}, "High", True),
        (noise(1, 130), noise(2), {"critical": True, "effectSize": {"criticalIncrease": 2}}, "High", False),
        (noise(1, 130), noise(2), {"effectSize": {"allowedIncrease": 1.5}}, "Pass", False),
        (noise(1, 300), noise(2), {"effectSize": {"allowedIncrease": 5}}, "Pass", False),
        (noise(1, 300), noise(2), {"direction": "decrease"}, "Pass", False),
        (noise(1, 70), noise(2), {"effectSize": {"measure": "cles", "allowedDecrease": 0.2}}, "Low", False),
        ([10.0] * 30, [0.0] * 30, {}, "High", False),
        ([3.0] * 60, [], {"nanStrategy": "replace"}, "High", False),
        ([1.0] * 4, [1.0], {"nanStrategy": "replace"}, "Pass", False),
        (noise(1, count=19), noise(2), {"critical": True}, "Nodata", True),
        ([], [], {"nanStrategy": "replace"}, "Nodata", False),
        ([], noise(2), {"nanStrategy": "replace", "direction": "increase"}, "Nodata", False),
    ],
)
def test_verdicts(canary, baseline, analysis, classification, critical):
    verdict = judged(canary, baseline, **analysis)

    assert (verdict.classification, verdict.critical) == (classification, critical)


def test_the_tail_rule_catches_what_ranks_miss():
    canary, baseline = noise(2, count=48) + noise(3, 10_000, 12), noise(2)

    assert classify(canary, baseline, Analysis())[0] == "Pass"
    assert judged(canary, baseline).classification == "High"


def test_more_errors_are_high_even_when_most_periods_have_none():
    assert classify([0.0] * 130 + [2.0] * 70, [0.0] * 185 + [2.0] * 15, Analysis())[0] == "High"
    assert classify([0.0] * 183 + [2.0] * 17, [0.0] * 185 + [2.0] * 15, Analysis())[0] == "Pass"


def test_equal_versions_rarely_fail():
    generator = random.Random(0)
    draws = [lambda: generator.lognormvariate(0, 1), lambda: float(generator.random() < 0.05)]
    verdicts = [judged(*([draw() for _ in range(30)] for _ in "ab")) for draw in draws for _ in range(60)]

    assert sum(each.classification != "Pass" for each in verdicts) <= 3


@pytest.mark.parametrize(
    ("groups", "weights", "expected"),
    [
        ({"a": "Pass High Low"}, {}, 33.33),
        ({"a": "Pass Pass", "b": "High"}, {"a": 75}, 75),
        ({"a": "High Low Pass", "b": "High"}, {"a": 15, "b": 85}, 5),
        ({"a": "Pass Pass", "b": "Nodata"}, {}, 50),
        ({"a": "Pass", "b": "unscored"}, {}, 100),
        ({"a": "unscored"}, {}, 0),
        ({"a": "Pass Pass Pass critical"}, {}, 0),
    ],
)
def test_scores(groups, weights, expected):
    special = {
        "unscored": {"classification": "Nodata", "scored": False},
        "critical": {"classification": "High", "critical": True},
    }
    verdicts = [
        Verdict(name="m", reason="", groups=[group], **special.get(word, {"classification": word}))
        for group, words in groups.items()
        for word in words.split()
    ]

    assert score(verdicts, weights) == expected


def config(**fields):
    return CanaryConfig.model_validate(
        {"metrics": [{"name": "m", "query": QUERY}], "lifetimeDuration": "PT1H"} | fields
    )


def test_windows_grow_or_slide_and_reach_the_end():
    assert list(config(canaryAnalysisIntervalMins="25").windows()) == [(0, 1500), (0, 3000), (0, 3600)]
    assert list(config(canaryAnalysisIntervalMins=30, lookbackMins=20).windows()) == [(600, 1800), (2400, 3600)]


@pytest.mark.parametrize(
    "fields",
    [{"lifetimeDuration": "PT5M"}, {"scopes": [{"step": 45}]}, {"scoreThresholds": {"pass": 0}}, {"lookbackMins": 5}],
)
def test_a_canary_that_could_prove_nothing_is_refused(fields):
    with pytest.raises(ValidationError):
        config(**fields)
