from collections import Counter

from tests.support.plain_aws import refusal


def test_instances_are_pending_then_initial_then_healthy(aws):
    aws.create(settled=False)
    assert (aws.members("LifecycleState"), aws.targets()) == (["Pending"] * 2, [])
    aws.wait("boot")
    assert (aws.members("LifecycleState"), aws.targets()) == (["InService"] * 2, ["initial"] * 2)
    aws.wait("health_check")
    assert aws.targets() == ["healthy"] * 2


def test_zones_stay_balanced_as_a_group_grows_and_shrinks(aws):
    aws.create(size=6)
    assert Counter(aws.members("AvailabilityZone")) == {"us-east-1a": 3, "us-east-1b": 3}
    aws.on("set_desired_capacity", DesiredCapacity=2)
    assert aws.targets().count("draining") == aws.members("LifecycleState").count("Terminating") == 4
    aws.settle()
    assert (sorted(aws.members("AvailabilityZone")), aws.running()) == (["us-east-1a", "us-east-1b"], 2)


def test_a_failed_launch_shows_only_in_the_activities_and_is_tried_again(aws):
    aws.create(image="shop-unlaunchable")
    aws.wait("relaunch")
    activities = aws.on("describe_scaling_activities")["Activities"]
    assert [each["StatusCode"] for each in activities] == ["Failed", "Failed"]
    assert "cannot be launched" in activities[0]["StatusMessage"]
    assert aws.members() == []


def test_a_group_cannot_launch_from_a_deleted_template(aws):
    aws.create(size=0)
    aws.ec2.delete_launch_template(LaunchTemplateName="web")
    aws.on("set_desired_capacity", DesiredCapacity=1)
    assert "does not exist" in aws.on("describe_scaling_activities")["Activities"][0]["StatusMessage"]


def test_nothing_launches_or_terminates_while_that_is_suspended(aws):
    aws.create()
    for process, size, held in (("Launch", 3, 2), ("Terminate", 1, 3)):
        aws.on("suspend_processes", ScalingProcesses=[process])
        aws.on("set_desired_capacity", DesiredCapacity=size)
        aws.settle()
        assert len(aws.members()) == held
        aws.on("resume_processes", ScalingProcesses=[process])
        aws.settle()
        assert len(aws.members()) == size
    assert "Invalid scaling process" in refusal(aws.on, call="suspend_processes", ScalingProcesses=["Lunch"])


def test_instances_launched_while_add_to_load_balancer_is_suspended_stay_out(aws):
    aws.create()
    aws.on("suspend_processes", ScalingProcesses=["AddToLoadBalancer"])
    aws.on("set_desired_capacity", DesiredCapacity=4)
    aws.settle()
    aws.on("resume_processes")
    aws.on("set_desired_capacity", DesiredCapacity=5)
    aws.settle()
    assert aws.targets() == ["healthy"] * 3


def test_protected_instances_are_not_scaled_in_until_their_protection_ends(aws):
    aws.create(NewInstancesProtectedFromScaleIn=True)
    aws.on("set_desired_capacity", DesiredCapacity=0)
    aws.settle()
    first, second = aws.members()
    aws.on("set_instance_protection", InstanceIds=[first], ProtectedFromScaleIn=False)
    aws.settle()
    assert aws.members() == [second]
    assert "not part of" in refusal(
        aws.on, call="set_instance_protection", InstanceIds=[first], ProtectedFromScaleIn=True
    )


def test_capacity_counts_weights(aws):
    overrides = [{"InstanceType": "m5.large", "WeightedCapacity": "3"}]
    template = {"LaunchTemplateSpecification": aws.template("web"), "Overrides": overrides}
    aws.create(size=7, MixedInstancesPolicy={"LaunchTemplate": template})
    assert (aws.members("WeightedCapacity"), aws.members("InstanceType")) == (["3"] * 3, ["m5.large"] * 3)
    aws.on("update_auto_scaling_group", DesiredCapacity=4)
    aws.settle()
    group = aws.group()
    assert (len(group["Instances"]), "LaunchTemplate" in group) == (2, False)
    assert group["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"] == overrides


def test_a_killed_or_unhealthy_instance_is_replaced_and_registered(aws):
    aws.create()
    killed, ill = aws.members()
    aws.ec2.terminate_instances(InstanceIds=[killed])
    aws.scaling.set_instance_health(InstanceId=ill, HealthStatus="Unhealthy")
    aws.settle()
    assert not {killed, ill} & set(aws.members())
    assert (aws.targets(), aws.running()) == (["healthy"] * 2, 2)


def test_with_elb_health_checks_failing_instances_are_replaced_after_the_grace_period(aws):
    aws.create(image="shop-unhealthy", HealthCheckType="ELB", HealthCheckGracePeriod=100)
    first = aws.members()
    aws.inline.clock.sleep(100)
    assert len(set(first) & set(aws.members())) == 1
    aws.wait("relaunch")
    assert len(aws.members()) == 2
    assert not set(first) & set(aws.members())


def test_an_instance_reports_the_template_version_that_launched_it(aws):
    aws.create(size=1)
    data = aws.ec2.describe_launch_template_versions(LaunchTemplateName="web")["LaunchTemplateVersions"][0][
        "LaunchTemplateData"
    ]
    aws.ec2.create_launch_template_version(LaunchTemplateName="web", LaunchTemplateData=data)
    aws.on("update_auto_scaling_group", LaunchTemplate={"LaunchTemplateName": "web", "Version": "2"}, DesiredCapacity=2)
    assert [each["Version"] for each in aws.members("LaunchTemplate")] == ["1", "2"]
