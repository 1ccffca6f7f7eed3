"""All of one deploy's AWS calls when AWS is as slow as it really is, beside a polling script."""

import asyncio
import random
import statistics

from providers.attempts import Attempt
from providers.steps import Location
from tests.benchmarks.harness import Figure, spread
from tests.benchmarks.slow_deploy import IN_PLACE, ON_EC2, ON_ECS, deploy_once, made, reaction, slow_down
from tests.support.inline import INLINE_SETTINGS
from tests.support.services import PLAIN_ECS

RUNS = 9
SCRIPT_POLL_SECONDS = 10


def script_calls(cloud, kind):
    """The least that a deploy can be. It polls the new group and its targets, and then one thing until the end."""
    inline, _ = made(cloud, kind)
    slow_down(cloud)
    sessions = cloud.sessions(INLINE_SETTINGS.accounts, INLINE_SETTINGS.timing, in_process=True)
    aws = sessions.open(Location(account="local", region="us-east-1"), Attempt())
    first = len(cloud.calls)
    start = {IN_PLACE: start_in_place, ON_ECS: start_on_ecs, ON_EC2: start_on_ec2}[kind]
    target_group, launched, disable, is_over = start(aws)

    def states():
        rows = aws.elbv2.describe_target_health(TargetGroupArn=target_group)["TargetHealthDescriptions"]
        return [row["TargetHealth"]["State"] for row in rows]

    def has_taken_over(count, found):
        # In place, ECS begins to drain the old tasks as soon as the new ones are healthy.
        return (count, found) == (3, ["healthy"] * 6) or "draining" in found

    while not has_taken_over(launched(), states()):
        inline.clock.sleep(SCRIPT_POLL_SECONDS)
    disable()
    while not (is_over() if is_over else states() == ["healthy"] * 3):
        inline.clock.sleep(SCRIPT_POLL_SECONDS)
    return len(cloud.calls) - first


def _service(aws, name):
    return aws.ecs.describe_services(cluster="shop", services=[name])["services"][0]


def _register_copy(aws, service):
    definition = aws.ecs.describe_task_definition(taskDefinition=service["taskDefinition"])["taskDefinition"]
    kept = {key: definition[key] for key in ("containerDefinitions", "networkMode", "cpu", "memory")}
    aws.ecs.register_task_definition(family="new", requiresCompatibilities=["FARGATE"], **kept)


def start_in_place(aws):
    def deployment():
        return next(each for each in _service(aws, PLAIN_ECS.group)["deployments"] if each["status"] == "PRIMARY")

    _register_copy(aws, old := _service(aws, PLAIN_ECS.group))
    aws.ecs.update_service(cluster="shop", service=PLAIN_ECS.group, taskDefinition="new")
    return (
        old["loadBalancers"][0]["targetGroupArn"],
        lambda: _service(aws, PLAIN_ECS.group)["runningCount"] - old["runningCount"],
        lambda: None,
        lambda: deployment()["rolloutState"] == "COMPLETED",
    )


def start_on_ec2(aws):
    def describe(name):
        return aws.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"][0]

    old = describe("shop-main-v000")
    template = old["LaunchTemplate"]["LaunchTemplateId"]
    [version] = aws.ec2.describe_launch_template_versions(LaunchTemplateId=template)["LaunchTemplateVersions"]
    aws.ec2.create_launch_template(LaunchTemplateName="new", LaunchTemplateData=version["LaunchTemplateData"])
    same = {key: old[key] for key in ("MinSize", "MaxSize", "DesiredCapacity", "VPCZoneIdentifier", "TargetGroupARNs")}
    aws.autoscaling.create_auto_scaling_group(
        AutoScalingGroupName="new", LaunchTemplate={"LaunchTemplateName": "new"}, **same
    )

    def disable():
        aws.autoscaling.suspend_processes(AutoScalingGroupName="shop-main-v000")
        targets = [{"Id": each["InstanceId"]} for each in old["Instances"]]
        aws.elbv2.deregister_targets(TargetGroupArn=old["TargetGroupARNs"][0], Targets=targets)

    return old["TargetGroupARNs"][0], lambda: len(describe("new")["Instances"]), disable, None


def start_on_ecs(aws):
    _register_copy(aws, old := _service(aws, "shop-ecs-v000"))
    same = {key: old[key] for key in ("desiredCount", "launchType", "loadBalancers", "networkConfiguration")}
    aws.ecs.create_service(cluster="shop", serviceName="new", taskDefinition="new", **same)

    def disable():
        aws.ecs.update_service(cluster="shop", service="shop-ecs-v000", desiredCount=0)

    return old["loadBalancers"][0]["targetGroupArn"], lambda: _service(aws, "new")["runningCount"], disable, None


def _figures(cloud, kind):
    source = random.Random(1)
    runs = {jitter: deploy_once(cloud, kind, jitter) for jitter in [source.uniform(0, 15) for _ in range(RUNS)]}
    calls, script = [len(each) for each in runs.values()], script_calls(cloud, kind)
    title, fewer = f"All calls of a nine-minute {kind}", statistics.median(calls) < script
    figures = [Figure(title, spread(calls, ".0f"), f"a script: {script}", "fewer", fewer)]
    if kind != IN_PLACE:
        delays = [reaction(each, jitter) for jitter, each in runs.items()]
        title = "Its last target healthy to the next write, in seconds"
        figures.append(Figure(title, spread(delays, ".1f"), "", "at most 2", statistics.median(delays) <= 2))
    return figures


async def measure(cloud):
    # The in-process runtime starts an event loop of its own.
    return [each for kind in (IN_PLACE, ON_ECS, ON_EC2) for each in await asyncio.to_thread(_figures, cloud, kind)]
