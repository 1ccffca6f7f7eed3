import asyncio
from typing import Any, NamedTuple

import typer

from cloud_ops.operations.service.outputs import VersionsOutput
from orchestrator.cli.clusters import cluster_lines
from orchestrator.cli.follow import follow
from orchestrator.cli.output import JsonFlag, print_json, show, tell
from orchestrator.cli.results import result_lines
from orchestrator.cli.versions import list_versions, version_lines
from orchestrator.client.client import Client
from runner.contract import OperationRequest

ON_EC2 = {"account": "local", "service": "shop-main"}
ON_ECS = {"account": "local", "service": "orders"}


class Act(NamedTuple):
    story: str
    operation_type: str
    # For createServerGroup, what it changes of the example.
    fields: dict[str, Any]
    # The error that it should end with, and the one image that should then be serving.
    error: str | None
    survivor: str


ACTS = (
    Act("Deploy the first version.", "createServerGroup", {"amiName": "shop-1.0"}, None, "shop-1.0"),
    Act(
        "Red/black: v001 turns healthy, and only then is v000 drained.",
        "deployService",
        ON_EC2 | {"image": "shop-1.1"},
        None,
        "shop-1.1",
    ),
    Act(
        "An image that never turns healthy: it is undone while v001 serves.",
        "deployService",
        ON_EC2 | {"image": "shop-unhealthy", "stageTimeoutMs": 5000},
        "UNHEALTHY",
        "shop-1.1",
    ),
    Act(
        "A plain ECS service, as Terraform would make it, with one target group and no alarm. A canary of an image "
        "that is healthy but fails half its requests is caught at 5% of the traffic.",
        "deployService",
        ON_ECS | {"image": "example.com/orders:42-flaky", "shift": {"percentages": [5, 25]}},
        "WATCH_FAILED",
        "example.com/orders:41",
    ),
    Act(
        "The same canary of a good image. The service keeps its name, and its temporary twin goes.",
        "deployService",
        ON_ECS | {"image": "example.com/orders:43", "shift": {"percentages": [5, 25], "pause": "2s"}},
        None,
        "example.com/orders:43",
    ),
    Act("Roll it back.", "rollbackService", ON_ECS, None, "example.com/orders:41"),
    Act(
        "Roll it back again, as a second person might: nothing changes.",
        "rollbackService",
        ON_ECS,
        "ALREADY_ROLLED_BACK",
        "example.com/orders:41",
    ),
)


def command(as_json: JsonFlag = False) -> None:
    """Start everything locally, deploy and roll back on EC2 and on ECS, and stop. It needs no AWS account."""
    raise typer.Exit(asyncio.run(_demo(as_json)))


async def _demo(as_json: bool) -> int:
    from cloud_ops.operations.spinnaker.ec2.create_server_group import CreateServerGroup
    from orchestrator import telemetry
    from orchestrator.local.stack import running_stack
    from providers.local.ecs_seed import add_plain_service

    telemetry.keep_quiet()
    narrate = tell if as_json else show
    narrate("Starting a Temporal dev server, a local cloud and a worker. Nothing here reaches AWS.")
    acts: list[dict[str, Any]] = []
    async with running_stack() as stack:
        client = Client(stack.temporal)
        await asyncio.to_thread(add_plain_service, stack.cloud.client, "orders", "example.com/orders:41")
        for number, act in enumerate(ACTS, start=1):
            narrate("", f"{number}. {act.story}")
            example = CreateServerGroup.example if act.operation_type == "createServerGroup" else {}
            context, before = example | act.fields, stack.cloud.requests()
            id = await client.start(
                OperationRequest(operation_type=act.operation_type, stage_context=context, actor="demo"),
                id=f"demo-{number}",
            )
            result = await follow(client, id, cancel_on_signal=True)
            requests = stack.cloud.requests() - before
            deployed = await client.clusters(context.get("service", "shop"))
            narrate(*(f"   {line}" for line in [*result_lines(result), "", *cluster_lines(deployed)]))
            if number > 1:
                narrate("", f"   Of {requests.total:.0f} simulated requests meanwhile, {requests.failed:.0f} failed.")
            serving = [group.image_name or group.image for group in deployed.server_groups if group.serving]
            error = result.errors[0].code if result.errors else None
            expected = (error, serving) == (act.error, [act.survivor]) and not (result.left_behind or requests.dropped)
            acts.append({"result": result, "serverGroups": deployed.server_groups, "asExpected": expected})
            if not expected:
                break
        versions = await list_versions(client, ON_ECS)
        narrate("", *version_lines(VersionsOutput.model_validate(versions.output)))
    went_well = all(act["asExpected"] for act in acts)
    narrate("", "Try it yourself with `cloudops dev`." if went_well else "The demo did not go as it should have.")
    if as_json:
        print_json({"deploys": acts})
    return 0 if went_well else 1
