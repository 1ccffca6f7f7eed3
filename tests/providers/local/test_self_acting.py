"""What the local cloud's groups do with no call: retry, check, hold and fire."""

from dataclasses import replace
from datetime import timedelta

import pytest

from providers.local.unknowns import Unknowns
from tests.support.plain_aws import refusal

LAUNCHING, TERMINATING = "autoscaling:EC2_INSTANCE_LAUNCHING", "autoscaling:EC2_INSTANCE_TERMINATING"


def hooks(**transitions):
    listed = [{"LifecycleHookName": name, "LifecycleTransition": each} for name, each in transitions.items()]
    return {"LifecycleHookSpecificationList": listed}


def statuses(aws):
    return [each["StatusCode"] for each in aws.on("describe_scaling_activities")["Activities"]]


def test_a_launch_that_fails_in_one_zone_is_tried_in_another(aws):
    aws.cloud.fail_launches("us-east-1a")
    aws.create(size=4, settled=False)
    assert (len(aws.members()), sorted(statuses(aws))) == (2, ["Failed", "PreInService", "PreInService"])
    aws.wait("zone_retry")
    aws.settle()
    assert (aws.members("AvailabilityZone"), statuses(aws).count("Successful")) == (["us-east-1b"] * 4, 4)


def test_a_day_of_failed_launches_has_aws_suspend_launch(aws):
    aws.cloud.delays = replace(aws.cloud.delays, relaunch=3600)
    aws.create(image="shop-unlaunchable")
    aws.inline.clock.sleep(23 * 3600)
    assert aws.group()["SuspendedProcesses"] == []
    aws.inline.clock.sleep(2 * 3600)
    [suspension] = aws.group()["SuspendedProcesses"]
    assert suspension == {"ProcessName": "Launch", "SuspensionReason": "Administrative suspension"}


def test_an_instance_that_falls_ill_long_after_its_launch_is_replaced(aws):
    aws.create(HealthCheckType="ELB")
    aws.inline.clock.sleep(86400)
    ill, sound = aws.members()
    aws.cloud.fail_health_checks(ill)
    aws.settle()
    assert (ill in aws.members(), sound in aws.members(), aws.targets()) == (False, True, ["healthy"] * 2)


def test_a_stopped_instance_is_replaced_whatever_the_health_check_type(aws):
    aws.create(size=1, HealthCheckGracePeriod=600)
    before = aws.members()
    aws.ec2.stop_instances(InstanceIds=before)
    aws.settle()
    assert (aws.members() != before, aws.targets()) == (True, ["healthy"])


@pytest.mark.parametrize(("marks", "status"), [(True, "Unhealthy"), (False, "Healthy")])
def test_whether_a_deregistered_instance_is_marked_is_a_setting_and_a_mark_stays(aws, marks, status):
    aws.cloud.unknowns = Unknowns(marks_deregistered=marks, marks_initial=False)
    aws.create(HealthCheckType="ELB")
    before = aws.members()
    targets = {"TargetGroupArn": aws.target_group, "Targets": [{"Id": each} for each in before]}
    aws.on("suspend_processes", ScalingProcesses=["Terminate"])
    for change in (aws.elbv2.deregister_targets, aws.elbv2.register_targets):
        change(**targets)
        aws.settle()
        assert aws.members("HealthStatus") == [status] * 2
    aws.on("resume_processes")
    aws.settle()
    assert len(set(before) & set(aws.members())) == (0 if marks else 2)


def test_hooks_hold_an_instance_on_its_way_in_and_after_it_has_drained(aws):
    aws.create(size=1, settled=False, **hooks(warm=LAUNCHING, ship=TERMINATING))
    [instance] = aws.members()
    aws.wait("boot")
    assert (aws.members("LifecycleState"), aws.targets()) == (["Pending:Wait"], [])
    aws.wait("hook")
    aws.on("set_desired_capacity", DesiredCapacity=0)
    aws.wait("drain")
    assert (aws.members("LifecycleState"), aws.targets()) == (["Terminating:Wait"], [])
    aws.wait("hook")
    aws.settle()
    assert (aws.members(), aws.cloud.completed_hooks()) == ([], [("warm", instance), ("ship", instance)])


def test_a_launch_hook_is_abandoned_at_its_timeout_unless_someone_completes_it(aws):
    aws.create(**hooks(unanswered=LAUNCHING))
    answered, _ = aws.members()
    action = {"LifecycleHookName": "unanswered", "InstanceId": answered, "LifecycleActionResult": "CONTINUE"}
    aws.on("complete_lifecycle_action", **action)
    assert "No active Lifecycle Action" in refusal(aws.on, call="complete_lifecycle_action", **action)
    aws.inline.clock.sleep(3600)
    assert (aws.members(), sorted(statuses(aws))) == ([answered], ["Cancelled", "Successful", "Successful"])


def test_a_forced_deletion_runs_no_hook(aws):
    aws.create(**hooks(ship=TERMINATING))
    aws.on("delete_auto_scaling_group", ForceDelete=True)
    aws.settle()
    assert (aws.group(), aws.running(), aws.cloud.completed_hooks()) == (None, 0, [])


def test_a_schedule_fires_moves_its_start_on_and_skips_what_falls_in_a_suspension(aws):
    aws.create()
    start = aws.inline.clock.now().replace(microsecond=0) + timedelta(minutes=5)
    daily = {"ScheduledActionName": "daily", "Recurrence": f"{start.minute} {start.hour} * * *"}
    aws.on("put_scheduled_update_group_action", **daily, MinSize=3)
    aws.inline.clock.sleep(600)
    [action] = aws.on("describe_scheduled_actions")["ScheduledUpdateGroupActions"]
    assert (len(aws.members()), action["StartTime"]) == (3, start.replace(second=0) + timedelta(days=1))

    aws.on("update_auto_scaling_group", MinSize=0)
    aws.on("suspend_processes", ScalingProcesses=["ScheduledActions"])
    aws.inline.clock.sleep(86400)
    aws.on("resume_processes")
    assert aws.group()["MinSize"] == 0


def test_a_new_instance_profile_is_unknown_for_a_while(aws):
    aws.inline.aws("iam").create_instance_profile(InstanceProfileName="new")
    template = aws.template("web", IamInstanceProfile={"Name": "new"})
    assert "Invalid IAM Instance Profile name" in refusal(aws.create, LaunchTemplate=template)
    aws.wait("iam")
    aws.create(LaunchTemplate=template)
    assert len(aws.members()) == 2
