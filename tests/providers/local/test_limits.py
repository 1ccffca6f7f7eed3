from moto.autoscaling.responses import AutoScalingResponse

from tests.support.plain_aws import refusal
from tests.support.shop import codes, deploy


def test_a_batch_past_its_limit_is_refused(aws):
    def deregister(count):
        aws.elbv2.deregister_targets(TargetGroupArn=aws.target_group, Targets=[{"Id": f"i-{n}"} for n in range(count)])

    deregister(200)
    assert refusal(deregister, count=201) == "ValidationError: Targets may not exceed 200."
    assert "may not exceed 100" in refusal(aws.scaling.describe_auto_scaling_groups, MaxRecords=101)


def test_short_pages_still_add_up_to_everything(aws):
    for name in ("one", "two", "three"):
        aws.create(name, 0)
    aws.cloud.shorten_pages(2)
    pages = aws.scaling.get_paginator("describe_auto_scaling_groups").paginate(PaginationConfig={"PageSize": 100})
    assert [[each["AutoScalingGroupName"] for each in page["AutoScalingGroups"]] for page in pages] == [
        ["one", "three"],
        ["two"],
    ]
    pages = aws.ec2.get_paginator("describe_launch_templates").paginate(PaginationConfig={"PageSize": 100})
    assert [len(page["LaunchTemplates"]) for page in pages] == [2, 1]


def test_every_launch_template_is_listed(aws):
    for number in range(16):
        aws.ec2.create_launch_template(LaunchTemplateName=f"web{number}", LaunchTemplateData={"KeyName": "k"})
    assert len(aws.ec2.describe_launch_templates()["LaunchTemplates"]) == 16


def test_paging_goes_on_past_a_deleted_group(aws):
    for name in ("one", "two"):
        aws.create(name, 0)
    token = aws.scaling.describe_auto_scaling_groups(MaxRecords=1)["NextToken"]
    aws.on("delete_auto_scaling_group", "one")
    aws.settle()
    [group] = aws.scaling.describe_auto_scaling_groups(NextToken=token)["AutoScalingGroups"]
    assert group["AutoScalingGroupName"] == "two"


def test_an_action_that_moto_lacks_says_so(aws):
    assert refusal(aws.scaling.describe_account_limits).startswith(
        "LocalCloudUnsupported: The local cloud lacks autoscaling:DescribeAccountLimits"
    )


def test_a_crash_in_moto_fails_the_operation_at_once(inline, monkeypatch):
    monkeypatch.setattr(AutoScalingResponse, "describe_auto_scaling_groups", lambda self: {}["oops"])
    result = inline.run("createServerGroup", deploy())
    assert codes(result.errors) == ["CLOUD_REFUSED"]
    assert "crashed on autoscaling:DescribeAutoScalingGroups: KeyError" in result.errors[0].message
    assert [call.outcome for call in inline.cloud.calls] == ["ok", "LocalCloudCrashed"]
