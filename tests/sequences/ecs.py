"""A service on ECS in one region, made, read and changed with plain boto3."""

import hashlib
import json

from providers.local.seed import ACCOUNT_ID
from tests.sequences import model
from tests.sequences.model import Size, Version
from tests.sequences.sight import Group, Member, Sight, targets_with_traffic
from tests.support.blue_green import ROLE
from tests.support.delivery import Sides
from tests.support.foreign_groups import security_group, subnets
from tests.support.provider_ecs import address

CLUSTER = "shop"
APP = "app"
PORTS = [{"containerPort": 8080, "hostPort": 8080, "protocol": "tcp"}]
TASK = {"networkMode": "awsvpc", "requiresCompatibilities": ["FARGATE"], "cpu": "256", "memory": "512"}
# Not the defaults, so that a setting which is put back from memory shows.
DEPLOYMENT = {"minimumHealthyPercent": 50, "maximumPercent": 250}
STRATEGIES = {
    "BLUE_GREEN": {"strategy": "BLUE_GREEN", "bakeTimeInMinutes": 1},
    "CANARY": {
        "strategy": "CANARY",
        "bakeTimeInMinutes": 1,
        "canaryConfiguration": {"canaryPercent": 25, "canaryBakeTimeInMinutes": 1},
    },
}
SCALING = {"ServiceNamespace": "ecs", "ScalableDimension": "ecs:service:DesiredCount"}
SIDECAR_BUILD, NEXT_SIDECAR_BUILD = "7", "8"


def digest(build):
    return "sha256:" + hashlib.sha256(build.encode()).hexdigest()


BUILDS = {digest(each): each for each in (model.FIRST, *model.GOOD, model.NOISY, SIDECAR_BUILD, NEXT_SIDECAR_BUILD)}


def app_of(containers):
    return next(each for each in containers if each["name"] == APP)


def build_of(container):
    """From its digest where it has one, and otherwise from its tag."""
    known = container.get("imageDigest") or container["image"].partition("@")[2]
    return BUILDS[known] if known else container["image"].rpartition(":")[2]


class EcsSite:
    def __init__(self, inline, service, region, sides=None):
        self.service, self.region = service, region
        self.ecs, self.scaling = inline.aws("ecs", region), inline.aws("application-autoscaling", region)
        self.sides = sides or Sides(inline, "ecs", region)
        self.registry = f"{ACCOUNT_ID}.dkr.ecr.{region}.amazonaws.com" if service.moving_tag else "example.com"
        if service.moving_tag:
            self.ecr = inline.aws("ecr", region)
            for repository in (APP, service.sidecar):
                self.ecr.create_repository(repositoryName=repository)
            self.push(service.sidecar, SIDECAR_BUILD)
        definition = self.ecs.register_task_definition(**self.written(model.ORIGINAL))["taskDefinition"]
        self._create(inline, definition)

    def _create(self, inline, definition):
        service, region, sides = self.service, self.region, self.sides
        network = {
            "subnets": subnets(inline, region),
            "securityGroups": [security_group(inline, region=region)["GroupId"]],
        }
        front = "proxy" if service.sidecar == "proxy" else APP
        balancer = {"targetGroupArn": self.sides.blue, "containerName": front, "containerPort": 8080}
        if service.declares:
            sides.weigh(1, 0)
            [rule] = sides.elbv2.describe_rules(ListenerArn=sides.listener)["Rules"]
            balancer["advancedConfiguration"] = {
                "alternateTargetGroupArn": sides.green,
                "productionListenerRule": rule["RuleArn"],
                "roleArn": ROLE,
            }
        self.ecs.create_service(
            cluster=CLUSTER,
            serviceName=service.first_group,
            taskDefinition=definition["taskDefinitionArn"],
            desiredCount=service.size.desired,
            launchType="FARGATE",
            networkConfiguration={"awsvpcConfiguration": network},
            loadBalancers=[balancer] * service.balanced,
            deploymentConfiguration=DEPLOYMENT | STRATEGIES.get(service.declares, {}),
            tags=[{"key": key, "value": value} for key, value in service.tags.items()],
        )
        if service.has_bounds:
            bounds = {"MinCapacity": service.size.min, "MaxCapacity": service.size.max}
            self.scaling.register_scalable_target(
                ResourceId=f"service/{CLUSTER}/{service.first_group}", **SCALING, **bounds
            )

    def written(self, version):
        """A whole task definition, as a team keeps it in its repository."""
        return {"family": self.service.name, "containerDefinitions": self._containers(version), **TASK}

    def _containers(self, version):
        service = self.service
        environment = [{"name": "PASSWORD", "value": "hunter2"}, {"name": "SETTING", "value": version.setting}]
        app = {"name": APP, "image": self.publish(version.image), "environment": environment}
        if not service.balanced:
            app["healthCheck"] = {"command": ["CMD", "./healthy"]}
        if not service.sidecar:
            return [app | {"portMappings": PORTS}]
        tag = "latest" if service.moving_tag else SIDECAR_BUILD
        if service.sidecar == "proxy":
            return [{"name": "proxy", "image": f"nginx:{tag}", "portMappings": PORTS}, app]
        sidecar = {"name": service.sidecar, "image": f"{self.registry}/{service.sidecar}:{tag}"}
        return [sidecar, app | {"portMappings": PORTS * service.balanced}]

    def address(self, image):
        return f"{self.registry}/{APP}" + (f"@{digest(image)}" if self.service.moving_tag else f":{image}")

    def publish(self, image):
        """Returns the name by which to deploy it."""
        if not self.service.moving_tag:
            return self.address(image)
        self.push(APP, image)
        return f"{self.registry}/{APP}:latest"

    def push(self, repository, build):
        manifest = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json"}
        manifest["layers"] = [{"digest": digest(build), "size": 1}]
        image = {"repositoryName": repository, "imageManifest": json.dumps(manifest), "imageDigest": digest(build)}
        # Its own tag keeps the image in the repository when `latest` moves on.
        for tag in (f"build-{build}", "latest"):
            try:
                self.ecr.put_image(**image, imageTag=tag)
            except self.ecr.exceptions.ImageAlreadyExistsException:
                continue

    def look(self):
        arns = [each for each in self.ecs.list_services(cluster=CLUSTER)["serviceArns"] if self._concerns_it(each)]
        services = [
            each
            for start in range(0, len(arns), 10)
            for each in self.ecs.describe_services(cluster=CLUSTER, services=arns[start : start + 10])["services"]
            # A numbered service is disabled by being emptied.
            if each["desiredCount"] or not self.service.numbered
        ]
        arns = self.ecs.list_tasks(cluster=CLUSTER)["taskArns"]
        tasks = self.ecs.describe_tasks(cluster=CLUSTER, tasks=arns)["tasks"] if arns else []
        tasks = [each for each in tasks if each.get("group", "").startswith("service:")]
        tasks = [each for each in tasks if self._concerns_it(each["group"])]
        named = {each["taskDefinition"] for each in services} | {each["taskDefinitionArn"] for each in tasks}
        definitions = {arn: self._definition(arn) for arn in named}
        targets = targets_with_traffic(self.sides.elbv2, self.sides.listener) if self.service.balanced else None
        bounds = self.scaling.describe_scalable_targets(ServiceNamespace="ecs")["ScalableTargets"]
        bounds = {each["ResourceId"].rpartition("/")[2]: each for each in bounds}
        return Sight(
            [
                self._group(each, definitions[each["taskDefinition"]], bounds.get(each["serviceName"]))
                for each in services
            ],
            [self._member(each, definitions[each["taskDefinitionArn"]], targets) for each in tasks],
        )

    def _concerns_it(self, name):
        """All but its partner's do, so that whatever a run makes under another name shows."""
        partner = self.service.partner
        return partner.name not in name if partner else self.service.balanced or self.service.name in name

    def sources(self):
        arns = self.ecs.list_task_definitions(status="ACTIVE")["taskDefinitionArns"]
        families = {arn.rpartition("/")[2].partition(":")[0] for arn in arns}
        # A one-off task's revision stays registered if its run is stopped. No later run removes it.
        return {f"the family {each}" for each in families if not each.endswith("-task")}

    def _definition(self, arn):
        return self.ecs.describe_task_definition(taskDefinition=arn)["taskDefinition"]

    def _variables(self, definition):
        return {each["name"]: each["value"] for each in app_of(definition["containerDefinitions"])["environment"]}

    def _version(self, definition):
        image = None if self.service.moving_tag else build_of(app_of(definition["containerDefinitions"]))
        return Version(image, self._variables(definition).get("SETTING"))

    def _group(self, service, definition, target):
        desired, target = service["desiredCount"], target or {}
        size = Size(target.get("MinCapacity", desired), desired, target.get("MaxCapacity", desired))
        suspended = tuple(name for name, is_so in target.get("SuspendedState", {}).items() if is_so)
        fixed = {key: definition.get(key) for key in TASK} | {
            "deploymentConfiguration": service["deploymentConfiguration"],
            "containers": [each["name"] for each in definition["containerDefinitions"]],
            "PASSWORD": self._variables(definition).get("PASSWORD"),
        }
        return Group(service["serviceName"], size, self._version(definition), suspended, fixed)

    def _member(self, task, definition, targets):
        serving = task["healthStatus"] == "HEALTHY" if targets is None else address(task) in targets
        version = self._version(definition)._replace(image=build_of(app_of(task["containers"])))
        sidecars = tuple(build_of(each) for each in task["containers"] if each["name"] != APP)
        return Member(task["taskArn"], task["group"].removeprefix("service:"), version, serving, sidecars)

    def set_desired(self, name, desired):
        self.ecs.update_service(cluster=CLUSTER, service=name, desiredCount=desired)

    def put(self, name, version, reuse):
        """Deploys as another tool would. Returns whether that took a new revision."""
        [service] = self.ecs.describe_services(cluster=CLUSTER, services=[name])["services"]
        definition = self._definition(service["taskDefinition"])
        existing = self.ecs.list_task_definitions(familyPrefix=definition["family"]) if reuse else {}
        alike = [arn for arn in existing.get("taskDefinitionArns", []) if self._is_active(arn, version)]
        arn = alike[0] if alike else self._register(definition, version)
        self.ecs.update_service(cluster=CLUSTER, service=name, taskDefinition=arn)
        return not alike

    def _is_active(self, arn, version):
        definition = self._definition(arn)
        return definition["status"] == "ACTIVE" and self._version(definition) == version

    def _register(self, definition, version):
        variables = self._variables(definition) | {"SETTING": version.setting}
        app = app_of(definition["containerDefinitions"])
        app["image"] = self.address(version.image)
        app["environment"] = [{"name": name, "value": value} for name, value in variables.items()]
        keys = (*TASK, "family", "containerDefinitions", "executionRoleArn", "taskRoleArn")
        made = self.ecs.register_task_definition(**{key: definition[key] for key in keys if key in definition})
        return made["taskDefinition"]["taskDefinitionArn"]
