from datetime import timedelta

from tests.support.plain_aws import refusal

SIMPLE = {"PolicyName": "up", "AdjustmentType": "ChangeInCapacity", "ScalingAdjustment": 1}
TRACKING = {
    "PolicyType": "TargetTrackingScaling",
    "TargetTrackingConfiguration": {
        "TargetValue": 50,
        "PredefinedMetricSpecification": {"PredefinedMetricType": "ASGAverageCPUUtilization"},
    },
}


def alarms(aws):
    return aws.inline.aws("cloudwatch").describe_alarms()["MetricAlarms"]


def test_two_groups_each_keep_a_policy_and_a_schedule_of_the_same_name(aws):
    for name in ("old", "new"):
        aws.create(name, 0)
        aws.on("put_scaling_policy", name, **SIMPLE)
        aws.on(
            "put_scheduled_update_group_action", name, ScheduledActionName="night", Recurrence="0 0 29 2 *", MinSize=0
        )
    assert len({each["PolicyARN"] for each in aws.scaling.describe_policies()["ScalingPolicies"]}) == 2
    aws.on("delete_auto_scaling_group", "old")
    aws.settle()
    left = (
        aws.scaling.describe_policies()["ScalingPolicies"]
        + aws.scaling.describe_scheduled_actions()["ScheduledUpdateGroupActions"]
    )
    assert [each["AutoScalingGroupName"] for each in left] == ["new", "new"]


def test_a_policy_keeps_its_arn_lists_its_alarms_and_leaves_them_when_deleted(aws):
    aws.create(size=0)
    arn = aws.on("put_scaling_policy", **SIMPLE)["PolicyARN"]
    assert aws.on("put_scaling_policy", **SIMPLE | {"ScalingAdjustment": 2})["PolicyARN"] == arn
    aws.inline.aws("cloudwatch").put_metric_alarm(
        AlarmName="busy",
        AlarmActions=[arn],
        EvaluationPeriods=1,
        ComparisonOperator="GreaterThanThreshold",
        Threshold=1,
    )
    assert [each["AlarmName"] for each in aws.on("describe_policies")["ScalingPolicies"][0]["Alarms"]] == ["busy"]
    aws.on("execute_policy", PolicyName="up")
    assert aws.group()["DesiredCapacity"] == 2
    aws.on("delete_policy", PolicyName="up")
    assert [each["AlarmActions"] for each in alarms(aws)] == [[]]
    assert "not found" in refusal(aws.on, call="delete_policy", PolicyName="up")


def test_target_tracking_owns_two_alarms_and_its_metric(aws):
    aws.create(size=0)
    for _ in range(2):
        aws.on("put_scaling_policy", PolicyName="cpu", **TRACKING)
    assert len(alarms(aws)) == 2
    assert "Only one" in refusal(aws.on, call="put_scaling_policy", PolicyName="other", **TRACKING)
    aws.on("delete_auto_scaling_group")
    aws.settle()
    assert alarms(aws) == []


def test_a_schedule_may_not_start_in_the_past_or_with_another(aws):
    def put(name, days):
        aws.on(
            "put_scheduled_update_group_action", ScheduledActionName=name, StartTime=now + timedelta(days), MinSize=0
        )

    aws.create(size=0)
    now = aws.inline.clock.now()
    put("first", 1)
    assert "in the past" in refusal(put, name="second", days=-1)
    assert refusal(put, name="second", days=1).startswith("AlreadyExists")
    aws.on("delete_scheduled_action", ScheduledActionName="first")
    assert "not found" in refusal(aws.on, call="delete_scheduled_action", ScheduledActionName="first")


def test_hooks_given_at_creation_are_kept(aws):
    hook = {"LifecycleHookName": "warm", "LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING"}
    aws.create(size=0, LifecycleHookSpecificationList=[hook])
    aws.on("put_lifecycle_hook", LifecycleHookName="warm", HeartbeatTimeout=60)
    kept = hook | {"AutoScalingGroupName": "web", "HeartbeatTimeout": 60, "DefaultResult": "ABANDON"}
    assert aws.on("describe_lifecycle_hooks")["LifecycleHooks"] == [kept]
    aws.on("delete_lifecycle_hook", LifecycleHookName="warm")
    assert aws.on("describe_lifecycle_hooks")["LifecycleHooks"] == []
