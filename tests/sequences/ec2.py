"""A service on EC2 in one region, made, read and changed with plain boto3."""

from tests.sequences import model
from tests.sequences.model import Size, Version
from tests.sequences.sight import Group, Member, Sight, targets_with_traffic
from tests.support.delivery import Sides
from tests.support.foreign_groups import security_group, subnets

IMAGES = (model.FIRST, *model.GOOD, *model.OTHER_TOOLS, model.NEVER_HEALTHY, model.NOISY, "flaky")


class Ec2Site:
    def __init__(self, inline, service, region):
        self.service, self.region = service, region
        self.ec2, self.autoscaling = inline.aws("ec2", region), inline.aws("autoscaling", region)
        self.sides = Sides(inline, "aws", region)
        self.amis = self._register_images()
        self.images = {ami: image for image, ami in self.amis.items()}
        self.fixed = {"SecurityGroupIds": [security_group(inline, region=region)["GroupId"]], "UserData": "aGVsbG8="}
        self.ec2.create_launch_template(LaunchTemplateName=service.name, LaunchTemplateData=self._data(model.ORIGINAL))
        self.autoscaling.create_auto_scaling_group(
            AutoScalingGroupName=service.first_group,
            MinSize=service.size.min,
            DesiredCapacity=service.size.desired,
            MaxSize=service.size.max,
            LaunchTemplate={"LaunchTemplateName": service.name, "Version": "1"},
            VPCZoneIdentifier=",".join(subnets(inline, region)),
            TargetGroupARNs=[self.sides.blue] * service.balanced,
            HealthCheckGracePeriod=77,
            Tags=[{"Key": key, "Value": value} for key, value in service.tags.items()],
        )

    def _register_images(self):
        known = {each["Name"]: each["ImageId"] for each in self.ec2.describe_images(Owners=["self"])["Images"]}
        names = {image: self.address(image) for image in IMAGES}
        return {
            image: known.get(name) or self.ec2.register_image(Name=name)["ImageId"] for image, name in names.items()
        }

    def address(self, image):
        return f"shop-{image}"

    def publish(self, image):
        """Returns the name by which to deploy it."""
        return self.address(image)

    def look(self):
        groups = self.autoscaling.describe_auto_scaling_groups()["AutoScalingGroups"]
        homes = {
            each["InstanceId"]: group["AutoScalingGroupName"]
            for group in groups
            for each in group["Instances"]
            if each["LifecycleState"] == "InService"
        }
        enabled = [self._group(each) for each in groups if self._is_enabled(each)]
        if self.service.balanced:
            serving = targets_with_traffic(self.sides.elbv2, self.sides.listener)
        else:
            serving = set(homes)
        # A kept group's idle instances matter to nobody, and describing them is most of what a look costs.
        wanted = [id for id, home in homes.items() if id in serving or home in {each.name for each in enabled}]
        reservations = self.ec2.describe_instances(InstanceIds=wanted)["Reservations"] if wanted else []
        instances = {each["InstanceId"]: each for reservation in reservations for each in reservation["Instances"]}
        members = [Member(id, homes[id], self._version(each), id in serving) for id, each in instances.items()]
        return Sight(enabled, members)

    def sources(self):
        listed = self.ec2.describe_launch_templates()["LaunchTemplates"]
        return {f"the launch template {each['LaunchTemplateName']}" for each in listed}

    def _is_enabled(self, group):
        return "Status" not in group and "AddToLoadBalancer" not in self._suspended(group)

    def _suspended(self, group):
        return tuple(each["ProcessName"] for each in group["SuspendedProcesses"])

    def _group(self, group):
        template = group["LaunchTemplate"]
        [version] = self.ec2.describe_launch_template_versions(
            LaunchTemplateId=template["LaunchTemplateId"], Versions=[template["Version"]]
        )["LaunchTemplateVersions"]
        data = version["LaunchTemplateData"]
        fixed = {key: data.get(key) for key in self.fixed}
        fixed |= {key: group.get(key) for key in ("HealthCheckGracePeriod", "HealthCheckType", "TerminationPolicies")}
        fixed["protected instances"] = sum(each["ProtectedFromScaleIn"] for each in group["Instances"])
        size = Size(group["MinSize"], group["DesiredCapacity"], group["MaxSize"])
        return Group(group["AutoScalingGroupName"], size, self._version(data), self._suspended(group), fixed)

    def _version(self, described):
        return Version(self.images[described["ImageId"]], described["InstanceType"])

    def _data(self, version):
        return self.fixed | {"ImageId": self.amis[version.image], "InstanceType": version.setting}

    def set_desired(self, name, desired):
        self.autoscaling.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=desired)

    def put(self, name, version, reuse):
        """Deploys as another tool would. Returns whether that took a new template version."""
        [group] = self.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]
        template = {"LaunchTemplateId": group["LaunchTemplate"]["LaunchTemplateId"]}
        existing = self.ec2.describe_launch_template_versions(**template)["LaunchTemplateVersions"] if reuse else []
        alike = [each for each in existing if self._version(each["LaunchTemplateData"]) == version]
        if alike:
            chosen = alike[-1]
        else:
            chosen = self.ec2.create_launch_template_version(**template, LaunchTemplateData=self._data(version))[
                "LaunchTemplateVersion"
            ]
        self.autoscaling.update_auto_scaling_group(
            AutoScalingGroupName=name, LaunchTemplate=template | {"Version": str(chosen["VersionNumber"])}
        )
        for each in group["Instances"]:
            self.autoscaling.terminate_instance_in_auto_scaling_group(
                InstanceId=each["InstanceId"], ShouldDecrementDesiredCapacity=False
            )
        return not alike
