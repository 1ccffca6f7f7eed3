"""Every shift compares the new side's errors with the old side's, with no `watch` given."""

from dataclasses import replace

import pytest

from providers.routes import metric_dimensions
from tests.support.delivery import Sides, once, shares_written, watching
from tests.support.inline import INLINE_DELAYS
from tests.support.providers import V0, V1
from tests.support.shop import codes, succeeded, writes

METRICS = "cloudwatch:GetMetricData"


@pytest.fixture
def sides(ec2):
    ec2.given({})
    return Sides(ec2.stack)


def shift(sides, percentages=(5,), pause="1m", **fields):
    return sides.weighted(percentages, pause, **fields)


def went_back(provider, sides, result):
    assert (codes(result.errors), result.left_behind) == (["WATCH_FAILED"], [])
    assert (sides.split(), provider.sizes()) == ((100, 0), {V0: (2, 2, 4)})
    return result.errors[0].message


def test_an_image_that_fails_requests_is_taken_back_at_the_first_step_and_both_sides_are_reported(provider):
    provider.given({})
    sides = Sides(provider.stack, provider.cloud_provider)

    result = provider.create(image="flaky", **shift(sides, [5, 25]))

    message = went_back(provider, sides, result)
    assert "at 5% of the traffic: the new version failed 50.0% of its requests" in message and "old one 0.0%" in message
    [report] = result.output["watches"]
    [errors] = report["errors"]
    assert not report["passed"] and (errors["old"]["errors"], errors["new"]["points"][-1][1]) == (0, 0.5)
    assert (errors["old"]["targetGroup"], errors["new"]["targetGroup"]) == tuple(sides.names)


def test_a_good_image_passes_with_its_counts(ec2, sides):
    result = succeeded(ec2.create(image="1.1", **shift(sides)))

    [errors] = result.output["watches"][0]["errors"]
    assert errors["enough"] and errors["new"]["requests"] > 1000 and not result.warnings
    assert (sides.split(), ec2.enabled()) == ((0, 100), [V1])


@pytest.mark.parametrize(("percentages", "written"), [([5], [0, 5, 0, None]), ([], [0, 100, 0, None])])
def test_counts_that_come_after_a_step_is_over_are_waited_for(ec2, sides, percentages, written):
    ec2.stack.clock.sleep(120)
    ec2.stack.cloud.delays = replace(INLINE_DELAYS, metric=150, weight=10)

    went_back(ec2, sides, ec2.create(image="flaky", **shift(sides, percentages, pause="2m"), stageTimeoutMs=60_000))

    assert shares_written(ec2.stack.steps, sides.green) == written


def test_it_can_be_turned_off_and_then_needs_no_metrics(ec2, sides):
    ec2.stack.faults.refuse(METRICS)

    succeeded(ec2.create(image="flaky", **shift(sides, compare_errors=False)))

    assert (sides.split(), ec2.enabled()) == ((0, 100), [V1])


def test_a_role_that_may_not_read_the_metrics_is_refused_before_any_write(ec2, sides):
    ec2.stack.faults.refuse(METRICS)
    before = len(ec2.stack.cloud.calls)

    result = ec2.create(image="1.1", **shift(sides))

    assert codes(result.errors) == ["ACCESS_DENIED"] and "shift.compareErrors" in result.errors[0].message
    assert not writes(ec2.stack.cloud.calls[before:])


def test_metrics_that_stop_being_readable_are_no_pass(ec2, sides):
    outage = once(watching("5%"), lambda: ec2.stack.faults.outage(3600, METRICS))

    result = ec2.stack.run("createServerGroup", ec2.deploy(image="1.1", **shift(sides)), outage)

    assert "counts of errors cannot be read" in went_back(ec2, sides, result)


def test_a_release_with_too_few_requests_ships_and_says_so(ec2, sides):
    for metric in ("RequestCount", "HTTPCode_Target_2XX_Count"):
        ec2.stack.cloud.set_metric("AWS/ApplicationELB", metric, 2, **metric_dimensions(sides.green, sides.balancer))

    result = succeeded(ec2.create(image="1.1", **shift(sides)))

    assert codes(result.warnings) == ["ERRORS_NOT_COMPARED"] and "too few requests" in result.warnings[0].message
    assert not result.output["watches"][0]["errors"][0]["enough"]
