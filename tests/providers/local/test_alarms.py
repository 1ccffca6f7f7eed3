import pytest

from tests.support.plain_aws import refusal


@pytest.fixture
def cloudwatch(inline):
    return inline.aws("cloudwatch")


def put_alarm(cloudwatch, name="errors", **more):
    settings = {"Namespace": "Shop", "MetricName": name, "Statistic": "Sum", "Period": 60, "EvaluationPeriods": 1}
    settings |= {"Threshold": 10, "ComparisonOperator": "GreaterThanThreshold"}
    cloudwatch.put_metric_alarm(AlarmName=name, **settings | more)


def state(cloudwatch, name="errors"):
    reply = cloudwatch.describe_alarms(AlarmNames=[name], AlarmTypes=["MetricAlarm", "CompositeAlarm"])
    [alarm] = reply["MetricAlarms"] + reply["CompositeAlarms"]
    return alarm["StateValue"]


def test_an_alarm_follows_its_metric_and_keeps_a_history(inline, cloudwatch):
    put_alarm(cloudwatch, EvaluationPeriods=3, DatapointsToAlarm=2)
    seen = [state(cloudwatch)]
    for value in (1, 50, 50, 1, 1):
        inline.cloud.set_metric("Shop", "errors", value)
        inline.clock.sleep(60.1)
        seen.append(state(cloudwatch))
    assert seen == ["INSUFFICIENT_DATA", "OK", "OK", "ALARM", "ALARM", "OK"]

    put_alarm(cloudwatch, Threshold=20)
    assert state(cloudwatch) == "OK"
    cloudwatch.delete_alarms(AlarmNames=["errors"])
    items = cloudwatch.describe_alarm_history(AlarmName="errors", HistoryItemType="StateUpdate")["AlarmHistoryItems"]
    assert [each["HistorySummary"].split()[-1] for each in items] == ["OK", "ALARM", "OK"]
    assert (
        cloudwatch.describe_alarm_history(StartDate=inline.clock.now(), AlarmName="errors")["AlarmHistoryItems"] == []
    )


@pytest.mark.parametrize(
    ("treatment", "expected"),
    [("missing", "INSUFFICIENT_DATA"), ("notBreaching", "OK"), ("breaching", "ALARM"), ("ignore", "ALARM")],
)
def test_when_the_data_stops_the_alarm_does_as_it_was_told(inline, cloudwatch, treatment, expected):
    put_alarm(cloudwatch, TreatMissingData=treatment)
    cloudwatch.put_metric_data(Namespace="Shop", MetricData=[{"MetricName": "errors", "Value": 11}])
    inline.clock.sleep(60)
    assert state(cloudwatch) == "ALARM"
    inline.clock.sleep(120)
    assert state(cloudwatch) == expected


def test_a_composite_alarm_follows_its_children_and_a_state_set_by_hand_does_not_last(inline, cloudwatch):
    for name in ("errors", "slow one"):
        put_alarm(cloudwatch, name, TreatMissingData="notBreaching")
    cloudwatch.put_composite_alarm(AlarmName="bad", AlarmRule='(ALARM(errors) OR FALSE) AND NOT ALARM("slow one")')
    assert (state(cloudwatch, "bad"), cloudwatch.describe_alarms()["CompositeAlarms"]) == ("OK", [])
    cloudwatch.set_alarm_state(AlarmName="errors", StateValue="ALARM", StateReason="a test")
    assert state(cloudwatch, "bad") == "ALARM"
    inline.clock.sleep(60)
    assert (state(cloudwatch), state(cloudwatch, "bad")) == ("OK", "OK")
    assert "do not exist" in refusal(cloudwatch.put_composite_alarm, AlarmName="odd", AlarmRule="OK(nobody)")
    assert "not a valid" in refusal(cloudwatch.put_composite_alarm, AlarmName="odd", AlarmRule="OK(errors) AND")


def test_an_alarm_drives_its_policy_each_minute_unless_that_is_suspended_or_cooling_down(aws, cloudwatch):
    aws.create(size=8, MinSize=2)
    policy = {"PolicyName": "down", "AdjustmentType": "ChangeInCapacity", "ScalingAdjustment": -1, "Cooldown": 90}
    put_alarm(cloudwatch, AlarmActions=[aws.on("put_scaling_policy", **policy)["PolicyARN"]])
    aws.cloud.hold_alarm("errors")
    sizes = []
    for _ in range(5):
        sizes.append(aws.group()["DesiredCapacity"])
        aws.wait("alarm")
    assert sizes == [7, 7, 6, 6, 5]
    aws.on("suspend_processes", ScalingProcesses=["AlarmNotification"])
    aws.inline.clock.sleep(600)
    assert aws.group()["DesiredCapacity"] == 5
    aws.on("resume_processes")
    aws.inline.clock.sleep(600)
    assert len(aws.members()) == 2


def test_target_tracking_sizes_the_group_in_proportion(aws):
    aws.create()
    tracking = {
        "PredefinedMetricSpecification": {"PredefinedMetricType": "ASGAverageCPUUtilization"},
        "TargetValue": 40,
    }
    aws.on(
        "put_scaling_policy", PolicyName="cpu", PolicyType="TargetTrackingScaling", TargetTrackingConfiguration=tracking
    )
    aws.cloud.set_metric("AWS/EC2", "CPUUtilization", 80, AutoScalingGroupName="web")
    aws.inline.clock.sleep(181)
    assert aws.group()["DesiredCapacity"] == 4
