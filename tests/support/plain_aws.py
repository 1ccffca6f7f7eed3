"""Makes and reads groups on the local cloud with boto3 alone, so that its tests do not lean on the product."""

import pytest
from botocore.exceptions import ClientError


def refusal(function, /, **arguments):
    """As "Code: message"."""
    with pytest.raises(ClientError) as caught:
        function(**arguments)
    return "{Code}: {Message}".format(**caught.value.response["Error"])


class PlainAws:
    def __init__(self, inline):
        self.inline, self.cloud, self.settle = inline, inline.cloud, inline.settle
        self.scaling, self.ec2, self.elb, self.elbv2 = map(inline.aws, ("autoscaling", "ec2", "elb", "elbv2"))
        self.target_group = self.elbv2.describe_target_groups(Names=["shop-main"])["TargetGroups"][0]["TargetGroupArn"]
        subnets = self.ec2.describe_subnets(Filters=[{"Name": "tag-key", "Values": ["immutable_metadata"]}])["Subnets"]
        self.subnets = ",".join(subnet["SubnetId"] for subnet in subnets)

    def wait(self, delay):
        self.inline.clock.sleep(getattr(self.cloud.delays, delay))

    def template(self, name, image="shop-1.0", **more):
        [found] = self.ec2.describe_images(Filters=[{"Name": "name", "Values": [image]}])["Images"]
        data = {"ImageId": found["ImageId"], "InstanceType": "t3.micro"} | more
        self.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)
        return {"LaunchTemplateName": name}

    def arguments(self, name="web", size=2, image="shop-1.0", **more):
        launch = (
            {}
            if {"LaunchTemplate", "MixedInstancesPolicy"} & set(more)
            else {"LaunchTemplate": self.template(name, image)}
        )
        sizes = {"MinSize": 0, "MaxSize": 10, "DesiredCapacity": size}
        placing = {"VPCZoneIdentifier": self.subnets, "TargetGroupARNs": [self.target_group]}
        return {"AutoScalingGroupName": name} | launch | sizes | placing | more

    def create(self, *arguments, settled=True, **more):
        self.scaling.create_auto_scaling_group(**self.arguments(*arguments, **more))
        if settled:
            self.settle()

    def on(self, call, name="web", **arguments):
        return getattr(self.scaling, call)(AutoScalingGroupName=name, **arguments)

    def group(self, name="web"):
        return next(
            iter(self.scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]), None
        )

    def members(self, key="InstanceId", name="web"):
        return [member[key] for member in self.group(name)["Instances"]]

    def targets(self, arn=None):
        rows = self.elbv2.describe_target_health(TargetGroupArn=arn or self.target_group)["TargetHealthDescriptions"]
        return [row["TargetHealth"]["State"] for row in rows]

    def classic(self):
        rows = self.elb.describe_instance_health(LoadBalancerName="shop-classic")["InstanceStates"]
        return [(row["State"], row["Description"]) for row in rows]

    def running(self):
        found = self.ec2.describe_instances(Filters=[{"Name": "instance-state-name", "Values": ["running"]}])
        return sum(len(reservation["Instances"]) for reservation in found["Reservations"])
