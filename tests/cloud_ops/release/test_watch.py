"""`watch` on CloudWatch and on the group's health. Prometheus has tests of its own."""

from datetime import timedelta

import pytest

from providers.watch.steps import WatchRelease
from tests.support.delivery import ALARM, Sides, once, watching
from tests.support.providers import BOTH_REGIONS, V0, V1
from tests.support.shop import codes, groups, succeeded, writes

ERRORS = {
    "namespace": "AWS/ApplicationELB",
    "metricName": "HTTPCode_Target_5XX_Count",
    "statistic": "Sum",
    "dimensions": {"LoadBalancer": "$loadBalancer", "TargetGroup": "$targetGroup"},
}
LATENCY = {"namespace": "Shop", "metricName": "Latency", "dimensions": {"Group": "$group"}}


@pytest.fixture
def sides(ec2):
    ec2.given({})
    sides = Sides(ec2.stack)
    sides.add_alarm()
    return sides


def watched(provider, during=lambda: None, stage=None, **watch):
    """Deploys by red/black with this watch, and calls `during` as the watch begins."""
    stage = provider.deploy(image="1.1", watch={"duration": "3m"} | watch) | (stage or {})
    return provider.stack.run("createServerGroup", stage, once(watching(), during))


def failure(result):
    assert (result.status, codes(result.errors), result.left_behind) == ("FAILED", ["WATCH_FAILED"], [])
    return result.errors[0].message


@pytest.mark.parametrize("strategy", ["none", "redblack", "highlander", "rollingredblack", "rollingpush"])
def test_every_strategy_goes_back_from_an_image_that_fails_requests(provider, strategy):
    provider.given({})
    watch = {"alarms": [Sides(provider.stack, provider.cloud_provider).add_alarm()]}

    assert ALARM in failure(provider.create(image="flaky", strategy=strategy, watch=watch))

    assert (provider.sizes(), provider.serving()) == ({V0: (2, 2, 4)}, {V0: 2})
    assert provider.running_images(V0) == ["1.0", "1.0"]


def test_a_good_release_is_watched_for_its_duration_in_one_step_and_reports_what_was_seen(ec2, sides):
    ec2.stack.cloud.set_metric("Shop", "Latency", 80, Group=V1)
    checks = [
        {"name": "latency", "cloudwatch": LATENCY, "min": 1, "max": 200},
        {"name": "errors", "cloudwatch": ERRORS, "max": 0, "allowNoData": True},
    ]
    began = ec2.stack.clock.now()

    result = succeeded(watched(ec2, duration="2h", alarms=[ALARM], minRequests=1000, checks=checks))

    assert timedelta(hours=2) < ec2.stack.clock.now() - began < timedelta(hours=2, minutes=5)
    assert sum(map(watching(), ec2.stack.steps)) == 1
    [report] = result.output["watches"]
    latency, errors = report["checks"]
    assert (report["alarms"], latency["value"], latency["max"], errors["points"]) == ([ALARM], 80, 200, [])
    assert 1 < len(latency["points"]) <= 40


def test_a_rolling_deploy_stops_at_the_step_where_the_alarm_fires(ec2, sides):
    steps = {"strategy": "rollingredblack", "targetPercentages": [50], "delayBeforeDisableSec": 600}

    result = ec2.create(image="flaky", watch={"alarms": [ALARM]}, **steps)

    assert "beside the old groups" in failure(result)
    assert not any("Deregister" in type(step).__name__ and step.group == V0 for step in ec2.stack.steps)


def test_a_composite_alarm_trips_it(ec2, sides):
    sides.cloudwatch.put_composite_alarm(AlarmName="shop-any", AlarmRule=f"ALARM({ALARM})")

    assert "shop-any is firing" in failure(watched(ec2, lambda: ec2.stack.cloud.hold_alarm(ALARM), alarms=["shop-any"]))


def test_an_alarm_that_fired_and_cleared_while_nobody_looked_trips_it(ec2, sides):
    def blip():
        for state in ("ALARM", "OK"):
            ec2.stack.cloud.hold_alarm(ALARM, state)
            ec2.stack.clock.sleep(3600)

    assert f"the alarm {ALARM} fired at" in failure(watched(ec2, blip, alarms=[ALARM]))


def test_an_alarm_that_was_firing_is_left_out_until_it_recovers_and_the_others_still_guard(ec2, sides):
    cloud, alarms = ec2.stack.cloud, [ALARM, sides.add_alarm("other")]
    cloud.hold_alarm(ALARM)

    def fires_anew():
        cloud.hold_alarm(ALARM, "OK")
        ec2.stack.clock.sleep(1)
        cloud.hold_alarm(ALARM)

    assert f"{ALARM} fired at" in failure(watched(ec2, fires_anew, alarms=alarms))
    assert "other is firing" in failure(watched(ec2, lambda: cloud.hold_alarm("other"), alarms=alarms))
    cloud.hold_alarm("other", "OK")
    result = succeeded(watched(ec2, alarms=alarms))
    assert codes(result.warnings) == ["ALARM_ALREADY_FIRING"] and ALARM in result.warnings[0].message
    assert result.output["watches"][0]["alreadyFiring"] == [ALARM]


@pytest.mark.parametrize(("level", "words"), [(300, "was 300 at"), (0.5, "below its min of 1")])
def test_a_value_past_a_limit_trips_it_and_is_named(ec2, sides, level, words):
    ec2.stack.cloud.set_metric("Shop", "Latency", level, Group=V1)

    assert words in failure(watched(ec2, checks=[{"name": "latency", "cloudwatch": LATENCY, "min": 1, "max": 200}]))


def test_a_check_on_the_new_target_group_catches_a_weighted_release(ec2, sides):
    checks = [{"name": "errors", "cloudwatch": ERRORS, "max": 5, "allowNoData": True}]

    result = ec2.create(image="flaky", **sides.weighted(pause="5m", compare_errors=False, watch={"checks": checks}))

    assert "at 5% of the traffic: the check errors was" in failure(result)


@pytest.mark.parametrize(
    ("watch", "words"),
    [
        ({"minRequests": 10**9}, "1000000000 requests"),
        ({"checks": [{"name": "typo", "cloudwatch": LATENCY | {"dimensions": {}}, "max": 1}]}, "the check typo"),
    ],
)
def test_silence_is_not_a_pass(ec2, sides, watch, words):
    message = failure(watched(ec2, stage={"stageTimeoutMs": 60_000}, **watch))

    assert "silence is not a pass" in message and words in message


def test_the_watch_goes_on_until_enough_requests_have_come(ec2, sides):
    began = ec2.stack.clock.now()

    succeeded(watched(ec2, duration=1, minRequests=60_000))

    assert ec2.stack.clock.now() - began > timedelta(minutes=10)


@pytest.mark.parametrize("trouble", ["denied", "deleted"])
def test_a_source_that_cannot_be_read_is_not_a_pass(ec2, sides, trouble):
    def begin():
        if trouble == "deleted":
            sides.cloudwatch.delete_alarms(AlarmNames=[ALARM])
        else:
            ec2.stack.faults.refuse("cloudwatch:DescribeAlarms", times=25)

    result = watched(ec2, begin, duration=1, alarms=[ALARM])

    assert codes(result.errors)[0] == "WATCH_FAILED" and ec2.serving() == {V0: 2}
    assert ("no longer exists" if trouble == "deleted" else "cannot be read") in result.errors[0].message


def test_a_source_that_comes_back_in_time_is_borne_with(ec2, sides):
    succeeded(watched(ec2, lambda: ec2.stack.faults.refuse("cloudwatch:DescribeAlarms", times=3), alarms=[ALARM]))


def test_a_group_that_turns_unhealthy_trips_it(ec2, sides):
    def sicken():
        ec2.stack.cloud.fail_health_checks(*[each["InstanceId"] for each in groups(ec2.stack)[V1]["Instances"]])

    assert "0 of 2 healthy" in failure(watched(ec2, sicken))
    assert ec2.serving() == {V0: 2}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"watch": {"alarms": ["shop-5x"]}}, "no alarm 'shop-5x' in local/us-east-1"),
        ({"watch": {"alarms": [ALARM]}, "regions": BOTH_REGIONS}, f"no alarm '{ALARM}' in local/us-east-2"),
        ({"watch": {"alarm": [ALARM]}}, "has no key 'alarm'"),
        ({"watch": {"duration": "15 minutes"}}, "such as 15m"),
        ({"watch": {"minRequests": 1}, "targetGroups": []}, "behind no application load balancer"),
        ({"watch": {"checks": [{"name": "a", "prometheus": "up", "max": 1}]}}, "needs [prometheus]"),
        ({"watch": {"checks": [{"name": "a", "cloudwatch": LATENCY}]}}, "needs min, max or both"),
        (
            {"watch": {"checks": [{"name": "a", "cloudwatch": LATENCY | {"dimensions": {"G": "$grup"}}, "max": 1}]}},
            "$grup has no value",
        ),
        ({"watch": {"alarms": [ALARM]}, "flags": {"atomic": True}}, "can have no watch"),
    ],
)
def test_what_cannot_be_watched_is_refused_before_any_write(ec2, sides, changes, words):
    result = ec2.create(**changes)

    assert words in " ".join(error.message for error in result.errors)
    assert writes(ec2.stack.cloud.calls) == []


def test_a_plan_checks_the_sources_and_watches_nothing(ec2, sides):
    succeeded(ec2.create(flags={"plan": True}, **sides.weighted(watch={"alarms": [ALARM]})))

    assert not any(isinstance(step, WatchRelease) for step in ec2.stack.steps)
    assert codes(ec2.create(flags={"plan": True}, watch={"alarms": ["none"]}).errors) == ["INVALID_INPUT"]
