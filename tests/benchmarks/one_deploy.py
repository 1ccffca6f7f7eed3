"""One red/black of three instances and one rollback, as whole processes, beside bare boto3 scripts and Ansible."""

import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path

from orchestrator.local.conda import cache_directory
from tests.benchmarks.harness import bench, by_tool, times_as_long
from tests.support.cli import CLOUDOPS
from tests.support.fleet import deploy_to
from tests.support.shop import groups

HERE = Path(__file__).parent
RUNS, ANSIBLE_RUNS = 7, 3
# The usual case, and the dearer one: a minimum below the desired size is held up during the deploy, and put back.
THREE = {"min": 2, "desired": 3, "max": 6}


def ansible_environment():
    """Installed for this benchmark only, outside the project's own environment."""
    folder = cache_directory() / "bench-ansible"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-compile", "ansible", "boto3"], check=True)
        (folder / "installed").touch()
    return folder


def facts_of(stack, aws):
    old = groups(aws)[f"shop-{stack}-v000"]
    [image] = aws.aws("ec2").describe_images(Filters=[{"Name": "name", "Values": ["shop-1.1"]}])["Images"]
    return {
        "cluster": f"shop-{stack}",
        "image": image["ImageId"],
        "subnets": old["VPCZoneIdentifier"],
        "target_group": old["TargetGroupARNs"][0],
    }


def with_cloudops(stack, facts):
    fields = deploy_to(stack, amiName=facts["image"], capacity=THREE)
    return [*CLOUDOPS, "run", "createServerGroup", *(f"--set={k}={json.dumps(v)}" for k, v in fields.items())]


def with_boto3(stack, facts):
    return [sys.executable, HERE / "bare_boto3.py", *facts.values()]


def with_ansible(stack, facts):
    ansible = ansible_environment() / "bin"
    variables = json.dumps(facts | {"ansible_python_interpreter": str(ansible / "python")})
    return [ansible / "ansible-playbook", "-i", "localhost,", "-e", variables, HERE / "red_black.yml"]


async def red_blacks(run, tools, runs):
    """Each tool is a command and its variables. Returns each one's seconds, and each one's AWS calls."""
    # One more of each than is counted, to warm the caches.
    stacks = await run.running_clusters(len(tools) * (runs + 1), "a", capacity=THREE)
    seconds, calls = [], []
    for stack, (tool, env) in zip(stacks, cycle(tools)):
        command, first = tool(stack, facts_of(stack, run.inspector)), len(run.cloud.calls)
        seconds.append(await run.whole_process(command, env))
        calls.append(len(run.cloud.calls) - first)
        assert run.inspector.serves_alone(stack, f"shop-{stack}-v001", THREE["desired"]), command
    return by_tool(seconds, tools), calls[-len(tools) :]


async def measure(cloud):
    async with bench(cloud) as run:
        with run.worker(), run.serve() as served:
            tools = [(with_cloudops, {}), (with_cloudops, served), (with_boto3, {})]
            (direct, through_serve, boto3), calls = await red_blacks(run, tools, RUNS)
    baseline = f"boto3 script, with {calls[-1]} calls"
    return [
        times_as_long("A red/black on EC2, whole process", direct, boto3, baseline, 1.6),
        times_as_long("The same, through `serve`", through_serve, boto3, baseline, 1.3),
    ]


async def beside_ansible(cloud):
    async with bench(cloud) as run:
        with run.worker():
            (ours, ansible), calls = await red_blacks(run, [(with_cloudops, {}), (with_ansible, {})], ANSIBLE_RUNS)
    return [times_as_long("A red/black on EC2, whole process", ours, ansible, f"Ansible, with {calls[-1]} calls", 0.2)]


async def rollback(cloud):
    async with bench(cloud) as run:

        async def until_traffic_moves(stack, command, env):
            first, started = len(cloud.calls), datetime.now(UTC)
            await run.whole_process([*command, f"shop-{stack}"], env)
            assert run.inspector.serves_alone(stack, f"shop-{stack}-v000", THREE["desired"]), command
            moved = next(call.at for call in cloud.calls[first:] if call.action.endswith(":DeregisterTargets"))
            return (moved - started).total_seconds()

        with run.worker(), run.serve() as served:
            tools = [([*CLOUDOPS, "rollback"], served), ([sys.executable, HERE / "bare_rollback.py"], {})]
            stacks = await run.running_clusters(len(tools) * (RUNS + 1), "b", capacity=THREE)
            await asyncio.gather(*(run.deploy(stack, amiName="shop-1.1", capacity=THREE) for stack in stacks))
            await run.until_quiet()
            seconds = [await until_traffic_moves(stack, *tool) for stack, tool in zip(stacks, cycle(tools))]
    title = "`cloudops rollback` through `serve`, from Enter to taking the bad group out"
    return [times_as_long(title, *by_tool(seconds, tools), "boto3 script", 2)]
