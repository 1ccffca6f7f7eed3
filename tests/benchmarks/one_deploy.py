"""One red/black of three instances and one rollback, as whole processes, beside bare boto3 scripts and Ansible."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from orchestrator.local.conda import cache_directory
from providers.settings import Timing
from tests.benchmarks.harness import Figure, bench, spread, timed
from tests.support.cli import CLOUDOPS
from tests.support.fleet import deploy_to
from tests.support.shop import groups

HERE = Path(__file__).parent
RUNS, ANSIBLE_RUNS = 7, 3
# The usual case, and the dearer one: a minimum below the desired size is held up during the deploy, and put back.
THREE = {"min": 2, "desired": 3, "max": 6}
FIFTY = {"min": 2, "desired": 50, "max": 60}


def ansible_environment():
    """Installed for this benchmark only, outside the project's own environment."""
    folder = cache_directory() / "bench-ansible"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-compile", "ansible", "boto3"], check=True)
        (folder / "installed").touch()
    return folder


def commands(stack, aws, capacity):
    cluster = f"shop-{stack}"
    old = groups(aws)[f"{cluster}-v000"]
    [image] = aws.aws("ec2").describe_images(Filters=[{"Name": "name", "Values": ["shop-1.1"]}])["Images"]
    facts = {
        "cluster": cluster,
        "image": image["ImageId"],
        "subnets": old["VPCZoneIdentifier"],
        "target_group": old["TargetGroupARNs"][0],
    }
    fields = deploy_to(stack, amiName=image["ImageId"], capacity=capacity)
    ansible = ansible_environment() / "bin"
    variables = json.dumps(facts | {"ansible_python_interpreter": str(ansible / "python")})
    return {
        "ours": [*CLOUDOPS, "run", "createServerGroup", *(f"--set={k}={json.dumps(v)}" for k, v in fields.items())],
        "boto3": [sys.executable, HERE / "bare_boto3.py", *facts.values()],
        "ansible": [ansible / "ansible-playbook", "-i", "localhost,", "-e", variables, HERE / "red_black.yml"],
    }


async def measure(cloud):
    async with bench(cloud) as run:

        async def once(tool, stack, capacity=THREE):
            command, calls = commands(stack, run.inspector, capacity)[tool], len(cloud.calls)
            options = {"env": os.environ | run.env, "stdin": subprocess.DEVNULL, "capture_output": True}
            seconds = await timed(asyncio.to_thread(subprocess.run, command, check=True, **options))
            assert run.inspector.serves_alone(stack, f"shop-{stack}-v001", capacity["desired"]), tool
            return seconds, len(cloud.calls) - calls

        with run.worker():
            # One more of each than is counted, to warm the caches.
            order = ["ours", "boto3"] * (RUNS + 1) + ["ansible"] * (ANSIBLE_RUNS + 1)
            stacks = await run.running_clusters(len(order), "a", capacity=THREE)
            samples = {tool: [] for tool in order}
            for tool, stack in zip(order, stacks, strict=True):
                samples[tool].append(await once(tool, stack))
            [large] = await run.running_clusters(1, "large", capacity=FIFTY)
            _, calls_at_fifty = await once("ours", large, FIFTY)
    times = {tool: [seconds for seconds, _ in each[1:]] for tool, each in samples.items()}
    ours, boto3, ansible = map(statistics.median, times.values())
    ratios = [mine / theirs for mine, theirs in zip(times["ours"], times["boto3"], strict=True)]
    calls = {tool: each[-1][1] for tool, each in samples.items()}
    return [
        Figure(
            "Red/black, whole process",
            f"{ours:.2f} s; {spread(ratios, '.2f')} times as long",
            f"boto3 script: {boto3:.2f} s",
            "at most 1.3x",
            statistics.median(ratios) <= 1.3,
        ),
        Figure(
            "The same", f"{ansible / ours:.1f}x faster", f"Ansible: {ansible:.1f} s", "at least 5x", ansible >= 5 * ours
        ),
        Figure(
            "AWS calls for it",
            f"{calls['ours']}; {calls_at_fifty} at 50 instances",
            f"Ansible: {calls['ansible']}; boto3 script: {calls['boto3']}",
            "at most 26",
            max(calls["ours"], calls_at_fifty) <= 26,
        ),
    ]


async def rollback(cloud):
    async with bench(cloud) as run:

        async def until_traffic_moves(command, stack):
            first, started = len(cloud.calls), datetime.now(UTC)
            options = {"env": os.environ | run.env, "stdin": subprocess.DEVNULL, "capture_output": True}
            await asyncio.to_thread(subprocess.run, [*command, f"shop-{stack}"], check=True, **options)
            assert run.inspector.serves_alone(stack, f"shop-{stack}-v000", THREE["desired"]), command
            moved = next(call.at for call in cloud.calls[first:] if call.action.endswith(":DeregisterTargets"))
            return (moved - started).total_seconds()

        with run.worker():
            tools = [[*CLOUDOPS, "rollback"], [sys.executable, HERE / "bare_rollback.py"]]
            stacks = await run.running_clusters(2 * (RUNS + 1), "b", capacity=THREE)
            await asyncio.gather(*(run.deploy(stack, amiName="shop-1.1", capacity=THREE) for stack in stacks))
            await asyncio.sleep(Timing().stale_read_seconds)
            times = [await until_traffic_moves(tools[number % 2], stack) for number, stack in enumerate(stacks)]
    # The first of each only warms the caches.
    ours, boto3 = times[2::2], times[3::2]
    ratios = [mine / theirs for mine, theirs in zip(ours, boto3, strict=True)]
    return [
        Figure(
            "`cloudops rollback`, from Enter to taking the bad group out",
            f"{statistics.median(ours):.2f} s; {spread(ratios, '.2f')} times as long",
            f"boto3 script: {statistics.median(boto3):.2f} s",
            "at most 1.5x",
            statistics.median(ratios) <= 1.5,
        )
    ]
