import asyncio

from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.cli.requests import IdArgument, ReasonOption
from orchestrator.client.client import Client


def command(id: IdArgument, reason: ReasonOption = None, as_json: JsonFlag = False) -> None:
    """Say that what a run left behind has been dealt with, so that `list --left-behind` stops showing it."""

    async def acknowledge() -> None:
        await (await Client.connect()).acknowledge(id, reason=reason)

    asyncio.run(acknowledge())
    if as_json:
        print_json({"operationId": id, "acknowledged": True})
    else:
        show(f"Acknowledged what {id} left behind.")
