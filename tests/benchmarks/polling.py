"""All of one deploy's AWS calls when AWS is as slow as it really is, beside the first release and a polling script."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from providers.attempts import Attempt
from providers.steps import Location
from tests.benchmarks import slow_deploy
from tests.benchmarks.harness import Figure, spread
from tests.support.inline import INLINE_DELAYS, INLINE_SETTINGS, Inline
from tests.upgrade.releases import RELEASES, installed

RUNS = 15
SCRIPT_POLL_SECONDS = 10


def measured(python, source):
    command = [python, "-P", slow_deploy.__file__, str(RUNS)]
    return json.loads(subprocess.check_output(command, cwd=source, env=os.environ | {"PYTHONPATH": str(source)}))


def script_calls(cloud, provider):
    """The least that a red/black can be. It polls the new group and its targets, and then the drain."""
    cloud.reset()
    inline = Inline(cloud)
    assert inline.run("createServerGroup", slow_deploy.stage_for(provider)).succeeded
    cloud.delays = replace(
        INLINE_DELAYS, boot=slow_deploy.BOOT, health_check=slow_deploy.HEALTH, drain=slow_deploy.DRAIN
    )
    sessions = cloud.sessions(INLINE_SETTINGS.accounts, INLINE_SETTINGS.timing, in_process=True)
    aws = sessions.open(Location(account="local", region="us-east-1"), Attempt())
    first = len(cloud.calls)
    target_group, launched, disable = (start_on_ec2 if provider == "EC2" else start_on_ecs)(aws)

    def states():
        rows = aws.elbv2.describe_target_health(TargetGroupArn=target_group)["TargetHealthDescriptions"]
        return [row["TargetHealth"]["State"] for row in rows]

    while (launched(), states()) != (3, ["healthy"] * 6):
        inline.clock.sleep(SCRIPT_POLL_SECONDS)
    disable()
    while states() != ["healthy"] * 3:
        inline.clock.sleep(SCRIPT_POLL_SECONDS)
    return len(cloud.calls) - first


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

    return old["TargetGroupARNs"][0], lambda: len(describe("new")["Instances"]), disable


def start_on_ecs(aws):
    def describe(name):
        return aws.ecs.describe_services(cluster="shop", services=[name])["services"][0]

    old = describe("shop-ecs-v000")
    definition = aws.ecs.describe_task_definition(taskDefinition=old["taskDefinition"])["taskDefinition"]
    kept = {key: definition[key] for key in ("containerDefinitions", "networkMode", "cpu", "memory")}
    aws.ecs.register_task_definition(family="new", requiresCompatibilities=["FARGATE"], **kept)
    same = {key: old[key] for key in ("desiredCount", "launchType", "loadBalancers", "networkConfiguration")}
    aws.ecs.create_service(cluster="shop", serviceName="new", taskDefinition="new", **same)

    def disable():
        aws.ecs.update_service(cluster="shop", service="shop-ecs-v000", desiredCount=0)

    return old["loadBalancers"][0]["targetGroupArn"], lambda: describe("new")["runningCount"], disable


async def measure(cloud):
    release = installed(RELEASES[1])
    ours, first = measured(sys.executable, Path(__file__).parents[2]), measured(release.python[0], release.source)
    figures = []
    for provider in slow_deploy.EXAMPLES:
        calls, before = ([len(run["calls"]) for run in each[provider]] for each in (ours, first))
        ratios = [old / new for old, new in zip(before, calls, strict=True)]
        # The in-process runtime starts an event loop of its own.
        script = await asyncio.to_thread(script_calls, cloud, provider)
        delays, delays_before = ([run["reaction"] for run in each[provider]] for each in (ours, first))
        figures += [
            Figure(
                f"All AWS calls of a nine-minute red/black on {provider}",
                f"{spread(calls, '.0f')}; {spread(ratios, '.1f')} times fewer",
                f"first release: {spread(before, '.0f')}",
                "4x fewer",
                statistics.median(ratios) >= 4,
            ),
            Figure("The same", spread(calls, ".0f"), f"a script: {script}", "fewer", statistics.median(calls) < script),
            Figure(
                "Its last target healthy to the next write, in seconds",
                spread(delays, ".1f"),
                f"first release: {spread(delays_before, '.1f')}",
                "at most 2",
                statistics.median(delays) <= 2,
            ),
        ]
    return figures
