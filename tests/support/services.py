"""Four services made with boto3 alone, as Terraform or a person would, and plain reads of what they run."""

import base64
from dataclasses import dataclass, field
from functools import partial

from moto.ecs.models import ecs_backends

from orchestrator.local.testing import LocalStack
from providers.local.patches.ecs_one_off_tasks import one_off_tasks
from providers.local.seed import ACCOUNT_ID
from tests.support import shop
from tests.support.cli import eventually
from tests.support.foreign_groups import image_id, security_group, subnets, template_data
from tests.support.provider_ecs import Ecs, address

EAST, OTHER = "us-east-1", "us-east-2"
LOG_GROUP = "/ecs/services"


def started_tasks(region=EAST):
    """Every one-off task that the cloud has ever started."""
    return one_off_tasks(ecs_backends[ACCOUNT_ID][region])


def _target_group(stack, name, region):
    return stack.aws("elbv2", region).describe_target_groups(Names=[name])["TargetGroups"][0]["TargetGroupArn"]


def _healthy_targets(stack, name, region):
    rows = stack.aws("elbv2", region).describe_target_health(TargetGroupArn=_target_group(stack, name, region))
    return {
        row["Target"]["Id"] for row in rows["TargetHealthDescriptions"] if row["TargetHealth"]["State"] == "healthy"
    }


def _without(description, *keys):
    return {key: value for key, value in description.items() if key not in keys}


@dataclass(frozen=True)
class Service:
    name: str
    # Its first group.
    group: str
    # In place of the seeded one, for reading what serves.
    target_group: str | None = field(default=None, kw_only=True)

    def __str__(self):
        return self.name

    def stage(self, **fields):
        return {"account": "local", "service": self.name} | fields

    def deploy(self, version, **fields):
        return self.stage(image=self.image(version), **fields)


class Ec2Service(Service):
    def image(self, version):
        return f"shop-{version}"

    def make(self, stack, region=EAST, size=2, tags=None):
        data = {
            "ImageId": image_id(stack, "shop-1.0", region),
            "InstanceType": "m5.large",
            "SecurityGroupIds": [security_group(stack, region=region)["GroupId"]],
            "UserData": base64.b64encode(b"export PASSWORD=hunter2").decode(),
            "MetadataOptions": {"HttpTokens": "required"},
        }
        stack.aws("ec2", region).create_launch_template(LaunchTemplateName=self.name, LaunchTemplateData=data)
        stack.aws("autoscaling", region).create_auto_scaling_group(
            AutoScalingGroupName=self.group,
            MinSize=1,
            MaxSize=size,
            DesiredCapacity=size,
            LaunchTemplate={"LaunchTemplateName": self.name, "Version": "1"},
            VPCZoneIdentifier=",".join(sorted(subnets(stack, region))),
            TargetGroupARNs=[_target_group(stack, "shop-main", region)],
            HealthCheckGracePeriod=77,
            Tags=[
                {"Key": key, "Value": value, "PropagateAtLaunch": True}
                for key, value in ({"team": "payments"} | (tags or {})).items()
            ],
        )
        if isinstance(stack, LocalStack):

            def healthy():
                members = {each["InstanceId"] for each in shop.groups(stack, region)[self.group]["Instances"]}
                return members & _healthy_targets(stack, "shop-main", region)

            eventually(lambda: len(healthy()) == size)
        return self

    def groups(self, stack, region=EAST):
        return {name: each for name, each in shop.groups(stack, region).items() if name.startswith(self.name)}

    def serving(self, stack, region=EAST):
        """The version on each instance that takes traffic."""
        ec2, healthy = stack.aws("ec2", region), _healthy_targets(stack, self.target_group or "shop-main", region)
        members = {each["InstanceId"] for group in self.groups(stack, region).values() for each in group["Instances"]}
        names = {each["ImageId"]: each["Name"] for each in ec2.describe_images(Owners=["self"])["Images"]}
        found = ec2.describe_instances(InstanceIds=sorted(healthy & members)) if healthy & members else {}
        images = [each["ImageId"] for holder in found.get("Reservations", []) for each in holder["Instances"]]
        return sorted(names[image].removeprefix("shop-") for image in images)

    def settings(self, stack, region=EAST):
        """All that its one enabled group has, but for the image and what names or dates it."""
        [group] = [each for each in self.groups(stack, region).values() if not each["SuspendedProcesses"]]
        naming = ("AutoScalingGroupName", "AutoScalingGroupARN", "CreatedTime", "Instances", "LaunchTemplate", "Tags")
        return _without(group, *naming) | {
            "tags": {tag["Key"]: tag["Value"] for tag in group["Tags"] if not tag["Key"].startswith("cloudops:")},
            "template": _without(template_data(stack, group["AutoScalingGroupName"], region), "ImageId"),
        }


@dataclass(frozen=True)
class EcsService(Service):
    sidecar: bool = False

    def image(self, version):
        return f"example.com/{self.name}:{version}"

    def make(self, stack, region=EAST, size=2, tags=None, image=None):
        ecs, logs = stack.aws("ecs", region), stack.aws("logs", region)
        if not logs.describe_log_groups(logGroupNamePrefix=LOG_GROUP)["logGroups"]:
            logs.create_log_group(logGroupName=LOG_GROUP)
        options = {"awslogs-group": LOG_GROUP, "awslogs-region": region, "awslogs-stream-prefix": "ecs"}
        main = {
            "name": "web",
            "image": image or self.image("1.0"),
            "portMappings": [{"containerPort": 8080, "hostPort": 8080, "protocol": "tcp"}],
            "environment": [{"name": "PASSWORD", "value": "hunter2"}],
            "logConfiguration": {"logDriver": "awslogs", "options": options},
        }
        definition = ecs.register_task_definition(
            family=f"{self.name}-family",
            networkMode="awsvpc",
            requiresCompatibilities=["FARGATE"],
            cpu="256",
            memory="512",
            executionRoleArn="arn:aws:iam::123456789012:role/pulls",
            containerDefinitions=[{"name": "agent", "image": "example.com/agent:7"}] * self.sidecar + [main],
        )
        network = {
            "subnets": sorted(subnets(stack, region)),
            "securityGroups": [security_group(stack, region=region)["GroupId"]],
            "assignPublicIp": "DISABLED",
        }
        balancer = {"targetGroupArn": _target_group(stack, "shop-ecs", region), "containerName": "web"}
        ecs.create_service(
            cluster="shop",
            serviceName=self.group,
            taskDefinition=definition["taskDefinition"]["taskDefinitionArn"],
            desiredCount=size,
            launchType="FARGATE",
            networkConfiguration={"awsvpcConfiguration": network},
            loadBalancers=[balancer | {"containerPort": 8080}],
            healthCheckGracePeriodSeconds=77,
            tags=[{"key": key, "value": value} for key, value in ({"team": "payments"} | (tags or {})).items()],
        )
        # On a wall clock, a deploy that came at once could find the first version still unfinished.
        if isinstance(stack, LocalStack):
            describe = partial(ecs.describe_services, cluster="shop", services=[self.group])
            eventually(lambda: describe()["services"][0]["deployments"][0]["rolloutState"] == "COMPLETED")
        return self

    def groups(self, stack, region=EAST):
        return {name: each for name, each in Ecs(stack).services(region).items() if name.startswith(self.name)}

    def serving(self, stack, region=EAST):
        """The version in each task that takes traffic."""
        healthy = _healthy_targets(stack, self.target_group or "shop-ecs", region)
        tasks = [task for name in self.groups(stack, region) for task in Ecs(stack).tasks(name, region)]
        images = [task["containers"][-1]["image"] for task in tasks if address(task) in healthy]
        return sorted(image.rpartition(":")[2] for image in images)

    def settings(self, stack, region=EAST):
        """All that its one running service has, but for the image and what names or dates it."""
        [service] = [each for each in self.groups(stack, region).values() if each["desiredCount"]]
        described = stack.aws("ecs", region).describe_task_definition(taskDefinition=service["taskDefinition"])
        definition = _without(described["taskDefinition"], "taskDefinitionArn", "revision", "registeredAt")
        del definition["containerDefinitions"][-1]["image"]
        naming = ("serviceName", "serviceArn", "createdAt", "taskDefinition", "deployments", "events", "tags")
        return _without(service, *naming, "currentServiceRevisions") | {
            "tags": {tag["key"]: tag["value"] for tag in service["tags"] if not tag["key"].startswith("cloudops:")},
            "definition": definition,
        }


NUMBERED_EC2 = Ec2Service("web-store", "web-store-v007")
PLAIN_EC2 = Ec2Service("user-api", "user-api")
NUMBERED_ECS = EcsService("cart-main", "cart-main-v007")
PLAIN_ECS = EcsService("order-api", "order-api", sidecar=True)
SERVICES = [NUMBERED_EC2, PLAIN_EC2, NUMBERED_ECS, PLAIN_ECS]
