"""Deploys of plain ECS services through Temporal and a worker: one beside `ecs-deploy`, and many beside few."""

import sys
from itertools import cycle

from orchestrator import OperationRequest
from tests.benchmarks.calls import parts
from tests.benchmarks.harness import INSTANT, Figure, bench, by_tool, times_as_long
from tests.support.cli import CLOUDOPS, eventually
from tests.support.releases import WEB, release
from tests.support.services import EAST, EcsService
from tests.support.shop import succeeded

RUNS = 7
FEW, MANY = 2, 20
# For a poll that is repeated, and a read that is made again because it has grown old.
SLACK = 1.25
ECS_DEPLOY = [sys.executable, "-c", "from ecs_deploy.cli import ecs; ecs()"]


def ours(service):
    return [*CLOUDOPS, "deploy", service.name, "--image", service.image("2"), "--region", EAST, "--ecs-cluster", "shop"]


def theirs(service):
    return [*ECS_DEPLOY, "deploy", "shop", service.name, "--tag", "2"]


async def beside_ecs_deploy(cloud):
    """Both tools poll, so the cloud keeps its own short delays."""
    async with bench(cloud, cloud.default_delays) as run:
        with run.worker(), run.serve() as served:
            tools = [(ours, {}), (ours, served), (theirs, {})]
            # One more of each than is counted, to warm the caches.
            names = [f"app{number:02}" for number in range(len(tools) * (RUNS + 1))]
            services, seconds = [EcsService(name, name).make(run.inspector) for name in names], []
            eventually(lambda: services[-1].serving(run.inspector) == ["1.0"] * 2)
            for service, (command, env) in zip(services, cycle(tools)):
                seconds.append(await run.whole_process(command(service), env))
                eventually(lambda service=service: service.serving(run.inspector) == ["2"] * 2)
    direct, through_serve, baseline = by_tool(seconds, tools)
    return [
        times_as_long("A plain ECS deploy, whole process", direct, baseline, "ecs-deploy", 0.8),
        times_as_long("The same, through `serve`", through_serve, baseline, "ecs-deploy", 0.8),
    ]


async def many_beside_few(cloud):
    async def cost(count):
        services, first = parts(run.inspector, count, f"shop{count}"), len(cloud.calls)
        stage = release(*services, image=WEB.image("2"))
        id = await run.client.start(OperationRequest(operation_type="deployService", stage_context=stage))
        succeeded(await run.client.wait(id))
        calls = sum(not call.action.startswith("sts:") for call in cloud.calls[first:])
        assert [each.serving(run.inspector) for each in services] == [["2"]] * count
        events = (await run.temporal.get_workflow_handle(id).fetch_history()).events
        return {"calls": calls, "events": len(events), "KiB": sum(each.ByteSize() for each in events) / 1024}

    async with bench(cloud, INSTANT) as run:
        with run.worker():
            few, more, many = await cost(FEW), await cost(FEW + 1), await cost(MANY)
    figures = []
    for unit, title in {"calls": "AWS calls", "events": "events in its history", "KiB": "its history in KiB"}.items():
        # A ratio of the totals would not do: only the services before the last are confirmed a second time.
        third, later = more[unit] - few[unit], (many[unit] - few[unit]) / (MANY - FEW)
        ours = f"{many[unit]:.0f}; {later:.0f} for each further service"
        baseline = f"{FEW} services: {few[unit]:.0f}; {third:.0f} for a third"
        figures.append(
            Figure(f"A release of {MANY} services: {title}", ours, baseline, "linear", later <= SLACK * third)
        )
    return figures
