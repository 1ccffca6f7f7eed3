import pytest

from tests.support.plain_aws import refusal


def test_a_name_in_use_is_refused_until_its_group_is_quite_gone(aws):
    again = aws.arguments()
    aws.scaling.create_auto_scaling_group(**again)
    aws.settle()
    assert refusal(aws.scaling.create_auto_scaling_group, **again).startswith("AlreadyExists")
    assert aws.running() == 2
    aws.on("delete_auto_scaling_group", ForceDelete=True)
    assert "pending delete" in refusal(aws.scaling.create_auto_scaling_group, **again)
    aws.settle()
    aws.scaling.create_auto_scaling_group(**again)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"MinSize": 11}, "Max bound"),
        ({"DesiredCapacity": 11}, "must be between"),
        ({"AutoScalingGroupName": "a:b"}, "no colon"),
        ({"TargetGroupARNs": ["arn:gone"]}, "may not be valid"),
        ({"LoadBalancerNames": ["gone"]}, "may not be valid"),
        ({"LaunchTemplate": {"LaunchTemplateName": "gone"}}, "specified launch template"),
        ({"VPCZoneIdentifier": "subnet-0"}, "subnet-0"),
        ({"Tags": [{"Key": "aws:x", "Value": ""}]}, "reserved"),
    ],
)
def test_a_refused_create_leaves_nothing(aws, wrong, said):
    answer = refusal(aws.create, **wrong)
    assert answer.startswith("ValidationError") and said in answer
    assert (aws.scaling.describe_auto_scaling_groups()["AutoScalingGroups"], aws.running()) == ([], 0)


def test_deleting_is_slow_needs_force_and_takes_protected_instances_too(aws):
    aws.create(NewInstancesProtectedFromScaleIn=True)
    assert refusal(aws.on, call="delete_auto_scaling_group").startswith("ResourceInUse")
    aws.on("suspend_processes")
    aws.on("delete_auto_scaling_group", ForceDelete=True)
    assert (aws.group()["Status"], aws.targets()) == ("Delete in progress", ["draining"] * 2)
    assert "pending delete" in refusal(aws.on, call="update_auto_scaling_group", MinSize=0)
    aws.settle()
    assert (aws.group(), aws.targets(), aws.running()) == (None, [], 0)


def test_deletion_protection_is_obeyed(aws):
    aws.create(DeletionProtection="prevent-force-deletion")
    assert "protection" in refusal(aws.on, call="delete_auto_scaling_group", ForceDelete=True)


@pytest.mark.parametrize(
    "call",
    ["delete_auto_scaling_group", "suspend_processes", "resume_processes", "describe_load_balancer_target_groups"],
)
def test_a_missing_group_is_not_found(aws, call):
    assert refusal(aws.on, call=call).startswith("ValidationError: AutoScalingGroup name not found")


def test_fields_come_back_as_they_were_sent(aws):
    sent = {"MaxInstanceLifetime": 86400, "DefaultInstanceWarmup": 30, "DefaultCooldown": 0, "CapacityRebalance": True}
    aws.create(size=0, **sent)
    assert aws.group().items() >= (sent | {"HealthCheckGracePeriod": 0}).items()
    aws.on("update_auto_scaling_group", TerminationPolicies=["OldestInstance"])
    assert aws.group().items() >= (sent | {"TerminationPolicies": ["OldestInstance"]}).items()


def test_a_bound_sent_alone_moves_the_desired_size(aws):
    aws.create(size=3)
    aws.on("update_auto_scaling_group", MaxSize=2)
    assert aws.group()["DesiredCapacity"] == 2
    assert "must be between" in refusal(aws.on, call="set_desired_capacity", DesiredCapacity=3)


def test_metrics_are_added_and_removed(aws):
    aws.create(size=0)
    for metric in ("GroupMinSize", "GroupMaxSize"):
        aws.on("enable_metrics_collection", Metrics=[metric], Granularity="1Minute")
    assert len(aws.group()["EnabledMetrics"]) == 2
    aws.on("disable_metrics_collection", Metrics=["GroupMinSize"])
    assert [each["Metric"] for each in aws.group()["EnabledMetrics"]] == ["GroupMaxSize"]


def test_attaching_and_detaching_touch_only_the_balancer_named(aws):
    aws.create()
    aws.on("attach_load_balancers", LoadBalancerNames=["shop-classic"])
    aws.on("detach_load_balancer_target_groups", TargetGroupARNs=[aws.target_group])
    aws.settle()
    assert (aws.targets(), aws.classic()) == ([], [("InService", "N/A")] * 2)
    assert "not part of the group" in refusal(
        aws.on, call="detach_load_balancer_target_groups", TargetGroupARNs=[aws.target_group]
    )


def test_a_template_is_made_once_for_a_token(aws):
    def create(name="web", **token):
        made = aws.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData={"KeyName": "k"}, **token)
        return made["LaunchTemplate"]["LaunchTemplateId"]

    assert create(ClientToken="one") == create(ClientToken="one")
    assert "AlreadyExists" in refusal(create, ClientToken="two")
    assert refusal(create, name="other", ClientToken="one").startswith("IdempotentParameterMismatch")
