import asyncio

from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.cli.requests import IdArgument, ReasonOption
from orchestrator.client.client import Client
from runner.holds import Steered, hold_lines


def command(id: IdArgument, reason: ReasonOption = None, as_json: JsonFlag = False) -> None:
    """Hold a release at its step until `cloudops continue`. Its watch goes on."""

    async def pause() -> Steered:
        return await (await Client.connect()).pause(id, reason=reason)

    answer = asyncio.run(pause())
    if as_json:
        print_json(answer)
    else:
        show(*hold_lines(answer.holds))
