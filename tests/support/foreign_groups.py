"""Auto scaling groups as Spinnaker, Terraform or a person would make them, and plain reads of launch settings."""

from tests.support import shop


def image_id(stack, name, region="us-east-1"):
    return stack.aws("ec2", region).describe_images(Filters=[{"Name": "name", "Values": [name]}])["Images"][0][
        "ImageId"
    ]


def security_group(stack, name="shop", region="us-east-1"):
    filters = [{"Name": "group-name", "Values": [name]}]
    return stack.aws("ec2", region).describe_security_groups(Filters=filters)["SecurityGroups"][0]


def subnets(stack, region="us-east-1"):
    filters = [{"Name": "vpc-id", "Values": [security_group(stack, region=region)["VpcId"]]}]
    found = stack.aws("ec2", region).describe_subnets(Filters=filters)["Subnets"]
    return [each["SubnetId"] for each in sorted(found, key=lambda each: each["AvailabilityZone"])]


def hand_made(stack, name, template=None, configuration=None, version="1", data=None, size=2, **settings):
    """In target group shop-main, on shop-1.0. Its template or launch configuration is made unless it exists."""
    autoscaling, groups = stack.aws("autoscaling"), [security_group(stack)["GroupId"]]
    data = {"ImageId": image_id(stack, "shop-1.0"), "InstanceType": "m5.large"} | (data or {})
    if configuration:
        if not autoscaling.describe_launch_configurations(LaunchConfigurationNames=[configuration])[
            "LaunchConfigurations"
        ]:
            autoscaling.create_launch_configuration(
                LaunchConfigurationName=configuration, SecurityGroups=groups, **data
            )
        source = {"LaunchConfigurationName": configuration}
    else:
        if template not in shop.templates(stack):
            data["SecurityGroupIds"] = groups
            stack.aws("ec2").create_launch_template(LaunchTemplateName=template, LaunchTemplateData=data)
        source = {"LaunchTemplate": {"LaunchTemplateName": template, "Version": version}}
    arn = stack.aws("elbv2").describe_target_groups(Names=["shop-main"])["TargetGroups"][0]["TargetGroupArn"]
    placed = {"VPCZoneIdentifier": ",".join(subnets(stack)), "TargetGroupARNs": [arn]}
    autoscaling.create_auto_scaling_group(
        AutoScalingGroupName=name, MinSize=size, MaxSize=size, DesiredCapacity=size, **source, **placed | settings
    )
    stack.settle()


def template_data(stack, name, region="us-east-1"):
    group = shop.groups(stack, region)[name]
    named = (
        group.get("LaunchTemplate") or group["MixedInstancesPolicy"]["LaunchTemplate"]["LaunchTemplateSpecification"]
    )
    reply = stack.aws("ec2", region).describe_launch_template_versions(
        LaunchTemplateId=named["LaunchTemplateId"], Versions=[named["Version"]]
    )
    return reply["LaunchTemplateVersions"][0]["LaunchTemplateData"]


def versions(stack, template):
    reply = stack.aws("ec2").describe_launch_template_versions(LaunchTemplateName=template)
    return [each["VersionNumber"] for each in reply["LaunchTemplateVersions"]]
