"""One red/black of three instances, as a whole process, beside a bare boto3 script and Ansible."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from orchestrator.local.conda import cache_directory
from tests.benchmarks.harness import Figure, bench, timed
from tests.support.cli import CLOUDOPS
from tests.support.fleet import deploy_to
from tests.support.shop import groups

HERE = Path(__file__).parent
RUNS, ANSIBLE_RUNS = 7, 3
THREE = {"min": 3, "desired": 3, "max": 3}
FIFTY = {"min": 50, "desired": 50, "max": 50}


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
    ours, boto3, ansible = (statistics.median(seconds for seconds, _ in each[1:]) for each in samples.values())
    calls = {tool: each[-1][1] for tool, each in samples.items()}
    return [
        Figure(
            "Red/black, whole process",
            f"{ours:.2f} s ({ours / boto3:.2f}x)",
            f"boto3 script: {boto3:.2f} s",
            "at most 1.5x",
            ours <= 1.5 * boto3,
        ),
        Figure(
            "The same", f"{ansible / ours:.1f}x faster", f"Ansible: {ansible:.1f} s", "at least 5x", ansible >= 5 * ours
        ),
        Figure(
            "AWS calls for it",
            f"{calls['ours']}; {calls_at_fifty} at 50 instances",
            f"Ansible: {calls['ansible']}; boto3 script: {calls['boto3']}",
            "at most 22",
            max(calls["ours"], calls_at_fifty) <= 22,
        ),
    ]
