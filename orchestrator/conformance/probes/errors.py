"""What AWS's errors say, and what it does with a call that is made twice."""

from collections.abc import Callable

from orchestrator.conformance.probe import expect, expect_error, probe
from orchestrator.conformance.sandbox import Sandbox
from providers.aws.client.errors import Kind


@probe(
    "Our error table recognizes each service's way of saying that something is missing.", source="The API references"
)
def missing_resources(sandbox: Sandbox) -> str:
    aws, name, cluster = sandbox.aws, f"{sandbox.name}-absent", sandbox.ecs_cluster
    calls: list[Callable[[], object]] = [
        lambda: aws.autoscaling.update_auto_scaling_group(AutoScalingGroupName=name, MinSize=0),
        lambda: aws.autoscaling.suspend_processes(AutoScalingGroupName=name, ScalingProcesses=["Launch"]),
        lambda: aws.autoscaling.delete_auto_scaling_group(AutoScalingGroupName=name),
        lambda: aws.ec2.describe_launch_templates(LaunchTemplateNames=[name]),
        lambda: aws.elbv2.describe_target_groups(Names=[name]),
        lambda: aws.ecs.update_service(cluster=cluster, service=name, desiredCount=0),
        lambda: aws.ecs.describe_task_definition(taskDefinition=name),
    ]
    return " ".join(expect_error(Kind.MISSING, call) for call in calls)


@probe("Creating a group a second time is refused as a duplicate.", source="Auto Scaling API, CreateAutoScalingGroup")
def group_created_twice(sandbox: Sandbox) -> str:
    sandbox.group("twice", 0)
    request = sandbox.group_request("twice", 0)
    return expect_error(Kind.DUPLICATE, lambda: sandbox.aws.autoscaling.create_auto_scaling_group(**request))


@probe("A client token makes one launch template, and one version of it.", source="EC2 API, Ensuring idempotency")
def template_tokens(sandbox: Sandbox) -> str:
    ec2 = sandbox.aws.ec2
    request = sandbox.template_request("token") | {"ClientToken": f"{sandbox.name}-template"}
    made = {ec2.create_launch_template(**request)["LaunchTemplate"]["LaunchTemplateId"] for _ in range(2)}
    expect(len(made) == 1, "Two templates were made.")
    version = {
        "LaunchTemplateId": made.pop(),
        "ClientToken": f"{sandbox.name}-version",
        "LaunchTemplateData": request["LaunchTemplateData"],
    }
    replies = [sandbox.until("the template", lambda: ec2.create_launch_template_version(**version)) for _ in range(2)]
    numbers = [reply["LaunchTemplateVersion"]["VersionNumber"] for reply in replies]
    expect(numbers == [2, 2], f"The two calls gave versions {numbers}.")
    return "Each repeat gave what the first call had made."


@probe("A client token makes one ECS service, and another token is refused.", source="ECS API, Ensuring idempotency")
def service_tokens(sandbox: Sandbox) -> str:
    ecs = sandbox.aws.ecs
    request = sandbox.service_request("token", 0) | {"clientToken": f"{sandbox.name}-first"}
    replies = [sandbox.until("ECS to accept the service", lambda: ecs.create_service(**request)) for _ in range(2)]
    expect(len({reply["service"]["createdAt"] for reply in replies}) == 1, "The repeat made the service anew.")
    other = request | {"clientToken": f"{sandbox.name}-second", "desiredCount": 1}
    return expect_error(Kind.DUPLICATE, lambda: ecs.create_service(**other))


@probe("A client token starts one task, so a migration runs once.", source="ECS API, Ensuring idempotency")
def task_tokens(sandbox: Sandbox) -> str:
    request = sandbox.task_request() | {"clientToken": f"{sandbox.name}-task"}
    tasks = [[task["taskArn"] for task in sandbox.aws.ecs.run_task(**request)["tasks"]] for _ in range(2)]
    expect(len(tasks[0]) == 1 and tasks[0] == tasks[1], f"The two calls gave {tasks}.")
    return "The repeat gave the same task."


@probe("A target group that a listener uses cannot be deleted.", source="Elastic Load Balancing API, DeleteTargetGroup")
def target_group_in_use(sandbox: Sandbox) -> str:
    arn = sandbox.target_group("used")
    return expect_error(Kind.BUSY, lambda: sandbox.aws.elbv2.delete_target_group(TargetGroupArn=arn))
