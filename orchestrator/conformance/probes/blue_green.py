"""ECS's own canary strategy: its pauses, its weights and its rollback, and then the product on it."""

from dataclasses import dataclass
from typing import Any

from orchestrator.conformance.operations import Operations
from orchestrator.conformance.probe import expect, expect_error, probe
from orchestrator.conformance.sandbox import Inconclusive, Sandbox
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.deployments import list_deployments
from providers.aws.ecs.stages import UNFINISHED, ReadEcsStage
from providers.aws.elb.weights import read_weights
from providers.stages import Stage
from providers.steps import Location

# The name that AWS's guide gives it. No probe makes a role.
ROLE = "ecsInfrastructureRoleForLoadBalancers"
CANARY = {"strategy": "CANARY", "canaryConfiguration": {"canaryPercent": 10, "canaryBakeTimeInMinutes": 1}}


@dataclass
class Canary:
    sandbox: Sandbox
    name: str
    rule: str
    target_groups: list[str]

    @classmethod
    def make(cls, sandbox: Sandbox, label: str) -> "Canary":
        aws, role = sandbox.aws, None
        with ignoring(Kind.MISSING):
            role = aws.client("iam").get_role(RoleName=ROLE)["Role"]["Arn"]
        if role is None:
            raise Inconclusive(f"It needs the role {ROLE}, with AmazonECSInfrastructureRolePolicyForLoadBalancers.")
        pair = [sandbox.target_group(f"{label}-{side}", "ip", listening=False) for side in "ab"]
        weights = [{"TargetGroupArn": arn, "Weight": weight} for arn, weight in zip(pair, (100, 0), strict=True)]
        listener = sandbox.listen({"Type": "forward", "ForwardConfig": {"TargetGroups": weights}})
        rule = sandbox.until("the rule", lambda: aws.elbv2.describe_rules(ListenerArn=listener)["Rules"])[0]["RuleArn"]
        request = sandbox.service_request(label, 1, pair[0])
        advanced = {"alternateTargetGroupArn": pair[1], "productionListenerRule": rule, "roleArn": role}
        request["loadBalancers"][0]["advancedConfiguration"] = advanced
        request["deploymentConfiguration"] = CANARY | {"bakeTimeInMinutes": 1}
        sandbox.until("ECS to accept the service", lambda: aws.ecs.create_service(**request))
        service = cls(sandbox, request["serviceName"], rule, pair)
        expect((status := service.ended().status) == "SUCCESSFUL", f"Its first deployment was {status}.")
        return service

    def update(self, **changes: Any) -> None:
        self.sandbox.aws.ecs.update_service(cluster=self.sandbox.ecs_cluster, service=self.name, **changes)

    def stage(self) -> Stage | None:
        aws = self.sandbox.aws
        listed = list_deployments(aws, self.sandbox.ecs_cluster, self.name, None)
        at = Location(account=self.sandbox.account, region=aws.region)
        return ReadEcsStage(at=at, deployment=listed[-1]["serviceDeploymentArn"], rules=[]).run(aws) if listed else None

    def ended(self) -> Stage:
        return self.sandbox.until(
            "the deployment to end",
            lambda: stage if (stage := self.stage()) and stage.status not in UNFINISHED else None,
        )

    def paused(self, but_not_at: list[str]) -> Stage:
        return self.sandbox.until(
            "a pause", lambda: stage if (stage := self.stage()) and stage.pauses not in ([], but_not_at) else None
        )

    def shares(self) -> dict[str, int]:
        """Of the target groups that get traffic."""
        weights = read_weights(self.sandbox.aws, [self.rule])[self.rule]
        return {arn: round(100 * weight / sum(weights.values())) for arn, weight in weights.items() if weight}


@probe(
    "A canary pauses before each step, starts in the idle target group, and a stop puts weights and revision back.",
    source="ECS guide, Pause lifecycle hooks, and Stopping Amazon ECS service deployments",
)
def ecs_canary_stops(sandbox: Sandbox) -> str:
    ecs, service = sandbox.aws.ecs, Canary.make(sandbox, "stop")
    [live] = before = service.shares()
    [idle] = set(service.target_groups) - {live}
    hook = {"targetType": "PAUSE", "lifecycleStages": ["PRE_PRODUCTION_TRAFFIC_SHIFT"]}
    definition = ecs.describe_task_definition(taskDefinition=sandbox.task_definition)["taskDefinition"]
    keys = ("family", "networkMode", "requiresCompatibilities", "cpu", "memory", "containerDefinitions")
    copy: Any = {key: value for key, value in definition.items() if key in keys}
    service.update(
        taskDefinition=ecs.register_task_definition(**copy, tags=sandbox.ecs_tags)["taskDefinition"][
            "taskDefinitionArn"
        ],
        deploymentConfiguration=CANARY | {"bakeTimeInMinutes": 1, "lifecycleHooks": [hook]},
    )
    first = service.paused([])
    expect(service.shares() == before, "Traffic had moved before the first pause.")
    expect(sandbox.healthy_targets(idle), "The new task was not healthy in the idle target group.")
    answer: Any = {"serviceDeploymentArn": first.deployment, "hookId": first.pauses[0], "action": "CONTINUE"}
    ecs.continue_service_deployment(**answer)
    service.paused(first.pauses)
    expect(service.shares() == {live: 90, idle: 10}, f"The second pause had {sorted(service.shares().values())}.")
    expect_error(Kind.REFUSED, lambda: ecs.continue_service_deployment(**answer))
    began = sandbox.clock.now()
    ecs.stop_service_deployment(serviceDeploymentArn=first.deployment, stopType="ROLLBACK")
    sandbox.until("the weights to go back", lambda: service.shares() == before)
    seconds = sandbox.seconds_since(began)
    expect((status := service.ended().status) == "ROLLBACK_SUCCESSFUL", f"It ended as {status}.")
    [described] = ecs.describe_services(cluster=sandbox.ecs_cluster, services=[service.name])["services"]
    expect(described["taskDefinition"] == sandbox.task_definition, "The service kept the revision that was stopped.")
    return f"The weights were back {seconds:.0f}s after the stop."


@probe("A deploy and its rollback follow a service's own canary strategy.", source="This product")
def ecs_canary_release(sandbox: Sandbox) -> str:
    service, operations = Canary.make(sandbox, "canary"), Operations(sandbox, "ecs")
    for operation_type, fields in (("deployService", {"image": sandbox.next_container_image}), ("rollbackService", {})):
        before = service.shares()
        operations.succeed(operation_type, {"service": service.name} | fields)
        expect(service.shares() != before, f"The target groups did not swap in {operation_type}.")
    return operations.timings
