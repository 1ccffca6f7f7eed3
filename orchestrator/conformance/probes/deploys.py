"""Whole operations, through the engine. Each is judged by what the target group then shows."""

from typing import Any

from orchestrator.conformance.probe import expect, probe
from orchestrator.conformance.probes.alarms import quiet_alarm
from orchestrator.conformance.sandbox import INSTANCE_TYPE, PORT, TAG, USER_DATA, Sandbox
from providers.server_groups import target_group_name
from runner.contract import OperationRequest

WATCH_POLLS = 10


def _release_and_go_back(sandbox: Sandbox, stack: str, target_group: str, launch: dict[str, Any]) -> str:
    cluster, provider = f"{sandbox.name}-{stack}", launch["cloudProvider"]
    place = {"account": sandbox.account, "region": sandbox.aws.region, "cloudProvider": provider}
    timings = []

    def run(operation_type: str, stage_context: dict[str, Any], *, force: bool = False) -> set[str]:
        start = sandbox.clock.now()
        request = OperationRequest(operation_type=operation_type, stage_context=place | stage_context, force=force)
        result = sandbox.operate(request)
        sandbox.raise_if_stopping()
        expect(
            result.succeeded, f"{operation_type} ended {result.status}: {' '.join(e.message for e in result.errors)}"
        )
        expect(not result.left_behind, f"{operation_type} left something behind: {result.left_behind}")
        timings.append(f"{operation_type} {sandbox.seconds_since(start):.0f} s")
        return {target for target, state in sandbox.target_states(target_group).items() if state == "healthy"}

    deploy = launch | {
        "application": sandbox.name,
        "stack": stack,
        "strategy": "redblack",
        "capacity": {"min": 1, "desired": 1, "max": 2},
        "subnetIds": sandbox.subnets,
        "securityGroups": [sandbox.security_group],
        "targetGroups": [target_group_name(target_group)],
        "tags": {TAG: sandbox.name},
    }
    first = run("createServerGroup", deploy)
    expect(len(first) == 1, f"After the first deploy, {len(first)} targets were healthy.")
    watch = {"duration": WATCH_POLLS * sandbox.timing.poll_seconds, "alarms": [quiet_alarm(sandbox, stack)]}
    second = run("createServerGroup", deploy | {"watch": watch})
    expect(len(second) == 1 and second != first, "After the second deploy, the new group did not serve alone.")
    restored = run("rollbackCluster", {"cluster": cluster})
    expect(len(restored) == 1 and restored != second, "After the rollback, the first group did not serve alone.")
    run("destroyServerGroup", {"serverGroupName": f"{cluster}-v001"})
    left = run("destroyServerGroup", {"serverGroupName": f"{cluster}-v000"}, force=True)
    expect(not left, "After both groups were destroyed, a target was still healthy.")
    return ", ".join(timings) + "."


@probe("A deploy, a watched deploy, a rollback and a destroy work on EC2.", source="This product")
def ec2_release(sandbox: Sandbox) -> str:
    launch = {
        "cloudProvider": "aws",
        "amiName": sandbox.image,
        "instanceType": INSTANCE_TYPE,
        "base64UserData": USER_DATA,
    }
    return _release_and_go_back(sandbox, "ec2", sandbox.target_group("ec2"), launch)


@probe("A deploy, a watched deploy, a rollback and a destroy work on ECS.", source="This product")
def ecs_release(sandbox: Sandbox) -> str:
    launch = {
        "cloudProvider": "ecs",
        "ecsClusterName": sandbox.ecs_cluster,
        "launchType": "FARGATE",
        "dockerImageAddress": sandbox.container_image,
        "computeUnits": 256,
        "reservedMemory": 512,
        "containerPort": PORT,
        "associatePublicIpAddress": True,
    }
    return _release_and_go_back(sandbox, "ecs", sandbox.target_group("ecs", "ip"), launch)
