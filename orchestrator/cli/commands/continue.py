import asyncio
from typing import Annotated

import typer

from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.cli.requests import IdArgument, ReasonOption
from orchestrator.client.client import Client
from runner.holds import Steered


def command(
    id: IdArgument,
    all: Annotated[bool, typer.Option("--all", help="Skip the remaining steps, but not the final watch.")] = False,
    hold: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The hold that is meant, as `cloudops status` shows it.")
    ] = None,
    reason: ReasonOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Let a release go on from a manual step or a pause."""

    async def go_on() -> Steered:
        return await (await Client.connect()).continue_(id, all=all, hold=hold, reason=reason)

    answer = asyncio.run(go_on())
    if as_json:
        print_json(answer)
    else:
        show(*answer.lines)
