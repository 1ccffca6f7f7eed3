from tests.support import shop
from tests.support.foreign_groups import hand_made, template_data, versions


def test_a_token_makes_one_version_and_its_user_data_launches(inline):
    hand_made(inline, "web", template="web", version="$Latest")
    data = template_data(inline, "web") | {"UserData": "c2VjcmV0"}
    for _ in range(2):
        inline.aws("ec2").create_launch_template_version(
            LaunchTemplateName="web", ClientToken="once", LaunchTemplateData=data
        )
    inline.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName="web", MinSize=3, MaxSize=3)
    assert (versions(inline, "web"), len(shop.groups(inline)["web"]["Instances"])) == ([1, 2], 3)


def test_a_templates_own_tags_are_not_in_its_data(inline):
    ec2, tags = inline.aws("ec2"), [{"Key": "team", "Value": "shop"}]
    ec2.create_launch_template(
        LaunchTemplateName="web",
        LaunchTemplateData={"InstanceType": "m5.large"},
        TagSpecifications=[{"ResourceType": "launch-template", "Tags": tags}],
    )
    [version] = ec2.describe_launch_template_versions(LaunchTemplateName="web")["LaunchTemplateVersions"]
    assert version["LaunchTemplateData"] == {"InstanceType": "m5.large"}
    assert ec2.describe_launch_templates()["LaunchTemplates"][0]["Tags"] == tags


def test_a_group_has_a_template_or_a_launch_configuration_and_never_both(inline):
    hand_made(inline, "other", template="new", size=0)
    hand_made(inline, "web", configuration="old", size=0)
    for key, value in (("LaunchTemplate", {"LaunchTemplateName": "new"}), ("LaunchConfigurationName", "old")):
        inline.aws("autoscaling").update_auto_scaling_group(AutoScalingGroupName="web", **{key: value})
        assert {"LaunchTemplate", "LaunchConfigurationName"} & set(shop.groups(inline)["web"]) == {key}
