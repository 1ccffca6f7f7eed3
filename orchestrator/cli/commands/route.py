import asyncio
from pathlib import Path
from typing import Annotated

import typer

from cloud_ops.core.registry import installed_operations
from orchestrator.cli import requests
from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.client.client import Client
from runner.clouddriver.live_rules import LiveRules
from runner.clouddriver.router import route
from runner.contract import OperationRequest
from runner.questions import Route


def command(
    type: requests.TypeArgument = None,
    file: requests.FileOption = None,
    settings: requests.SetOption = None,
    atomic: Annotated[bool, typer.Option("--atomic", help="Ask as `cloudops serve` would.")] = False,
    rules: Annotated[Path | None, typer.Option(help="Try this rules file, and ask no worker.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say which engine a request would go to, and why. Exits 1 if that engine would refuse it."""
    request = requests.build_request(type, file, settings, atomic=atomic)
    answer = route(request, installed_operations(), LiveRules(rules)) if rules else asyncio.run(_ask_worker(request))
    if as_json:
        print_json(answer)
    else:
        show(f"{answer.engine}, since {answer.reason}.")
        show(*(f"  {each.rule} -> {each.engine}: {each.mismatch or 'every condition holds'}" for each in answer.rules))
        show(*(f"warning: {each.message}" for each in answer.warnings))
        show(*(f"refused: {each.message}" for each in answer.errors))
    raise typer.Exit(1 if answer.errors else 0)


async def _ask_worker(request: OperationRequest) -> Route:
    return await (await Client.connect()).route(request)
