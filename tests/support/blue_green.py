"""An ECS service that declares its own blue/green, canary or linear strategy, made and read with plain boto3."""

from providers.local.ecs_seed import BALANCING_ROLE
from providers.local.seed import ACCOUNT_ID
from tests.support.delivery import Sides
from tests.support.foreign_groups import subnets
from tests.support.provider_ecs import address

BLUE_GREEN = {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 10}
CANARY = BLUE_GREEN | {"strategy": "CANARY", "canaryConfiguration": {"canaryPercent": 5, "canaryBakeTimeInMinutes": 10}}
LINEAR = BLUE_GREEN | {"strategy": "LINEAR", "linearConfiguration": {"stepPercent": 40, "stepBakeTimeInMinutes": 6}}
ROLE = f"arn:aws:iam::{ACCOUNT_ID}:role/{BALANCING_ROLE}"


def pausing(configuration, *stages, **timeout):
    hook = {"targetType": "PAUSE", "lifecycleStages": list(stages), "timeoutConfiguration": timeout}
    return configuration | {"lifecycleHooks": [hook]}


class BlueGreenService:
    """It starts on version 1.0, in the blue one of `sides`."""

    def __init__(self, stack, configuration=CANARY, name="checkout", region="us-east-1", size=2, **advanced):
        self.stack, self.name, self.ecs = stack, name, stack.aws("ecs", region)
        sides = self.sides = Sides(stack, "ecs", region)
        sides.weigh(1, 0)
        rules = sides.elbv2.describe_rules(ListenerArn=sides.listener)["Rules"]
        rule = next(each["RuleArn"] for each in rules if each["IsDefault"])
        advanced = {"alternateTargetGroupArn": sides.green, "productionListenerRule": rule, "roleArn": ROLE} | advanced
        mapping = {"targetGroupArn": sides.blue, "containerName": "web", "containerPort": 8080}
        self.ecs.create_service(
            cluster="shop",
            serviceName=name,
            taskDefinition=self.register("1.0"),
            desiredCount=size,
            launchType="FARGATE",
            networkConfiguration={"awsvpcConfiguration": {"subnets": sorted(subnets(stack, region))}},
            loadBalancers=[mapping | {"advancedConfiguration": advanced}],
            deploymentConfiguration=configuration,
        )

    def image(self, version):
        return f"example.com/{self.name}:{version}"

    def stage(self, **fields):
        return {"account": "local", "service": self.name} | fields

    def deploy(self, version, **fields):
        return self.stage(image=self.image(version), **fields)

    def register(self, version):
        web = {"name": "web", "image": self.image(version), "portMappings": [{"containerPort": 8080}]}
        made = self.ecs.register_task_definition(
            family=self.name, networkMode="awsvpc", cpu="256", memory="512", containerDefinitions=[web]
        )
        return made["taskDefinition"]["taskDefinitionArn"]

    def update(self, **changes):
        self.ecs.update_service(cluster="shop", service=self.name, **changes)

    def another_tool_deploys(self, version):
        self.update(taskDefinition=self.register(version))

    def described(self):
        return self.ecs.describe_services(cluster="shop", services=[self.name])["services"][0]

    def deployments(self):
        """Oldest first, without the one that made the service."""
        listed = self.ecs.list_service_deployments(cluster="shop", service=self.name)["serviceDeployments"]
        arns = [each["serviceDeploymentArn"] for each in listed]
        described = self.ecs.describe_service_deployments(serviceDeploymentArns=arns)["serviceDeployments"]
        return sorted(described, key=lambda each: each["createdAt"])[1:]

    def statuses(self):
        return [each["status"] for each in self.deployments()]

    def running(self):
        """The version in each task, by its address."""
        arns = self.ecs.list_tasks(cluster="shop", serviceName=self.name)["taskArns"]
        tasks = self.ecs.describe_tasks(cluster="shop", tasks=arns)["tasks"] if arns else []
        return {address(task): task["containers"][0]["image"].rpartition(":")[2] for task in tasks}

    def serving(self):
        """The version in each task that takes traffic."""
        sides, running = self.sides, self.running()
        rows = [
            row
            for arn, share in zip((sides.blue, sides.green), sides.split(), strict=True)
            for row in sides.elbv2.describe_target_health(TargetGroupArn=arn)["TargetHealthDescriptions"]
            if share and row["TargetHealth"]["State"] == "healthy"
        ]
        return sorted(running[row["Target"]["Id"]] for row in rows)
