import asyncio
from typing import Any

import typer

from orchestrator.cli.follow import follow
from orchestrator.cli.output import JsonFlag, print_json, show, tell
from orchestrator.cli.results import cluster_lines, result_lines
from orchestrator.client.client import Client
from runner.contract import OperationRequest

# (what happens, the image, the status it should end in, the one group that should then be serving)
ACTS = (
    ("Deploy the first version.", "shop-1.0", "SUCCEEDED", "shop-main-v000"),
    ("Red/black: v001 turns healthy, and only then is v000 drained.", "shop-1.1", "SUCCEEDED", "shop-main-v001"),
    (
        "An image that never turns healthy: it is rolled back while v001 serves.",
        "shop-unhealthy",
        "FAILED",
        "shop-main-v001",
    ),
)
SECONDS_FOR_THE_BAD_IMAGE = 5


def command(as_json: JsonFlag = False) -> None:
    """Start everything locally, deploy three times, and stop. It needs no AWS account."""
    raise typer.Exit(asyncio.run(_demo(as_json)))


async def _demo(as_json: bool) -> int:
    from cloud_ops.ec2.operations.create_server_group import CreateServerGroup
    from orchestrator import telemetry
    from orchestrator.local.stack import running_stack

    telemetry.keep_quiet()
    narrate = tell if as_json else show
    narrate("Starting a Temporal dev server, a local cloud and a worker. Nothing here reaches AWS.")
    acts: list[dict[str, Any]] = []
    async with running_stack() as stack:
        client = Client(stack.temporal)
        for number, (story, image, status, survivor) in enumerate(ACTS, start=1):
            narrate("", f"{number}. {story}")
            patience = {"stageTimeoutMs": SECONDS_FOR_THE_BAD_IMAGE * 1000} if status == "FAILED" else {}
            context = CreateServerGroup.example | {"amiName": image} | patience
            id = await client.start(
                OperationRequest(operation_type="createServerGroup", stage_context=context), id=f"demo-{number}"
            )
            result = await follow(client, id, cancel_on_signal=True)
            deployed = await client.clusters("shop")
            narrate(*(f"   {line}" for line in [*result_lines(result), "", *cluster_lines(deployed)]))
            serving = [group.name for group in deployed.server_groups if group.healthy]
            expected = result.status == status and serving == [survivor] and not result.left_behind
            acts.append({"result": result, "serverGroups": deployed.server_groups, "asExpected": expected})
            if not expected:
                break
    went_well = all(act["asExpected"] for act in acts)
    narrate("", "Try it yourself with `cloudops dev`." if went_well else "The demo did not go as it should have.")
    if as_json:
        print_json({"deploys": acts})
    return 0 if went_well else 1
