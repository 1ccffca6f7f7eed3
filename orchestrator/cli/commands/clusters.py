import asyncio
from typing import Annotated

import typer

from orchestrator.cli.clusters import cluster_lines
from orchestrator.cli.output import JsonFlag, print_json, show, tell
from orchestrator.cli.results import notice_line
from orchestrator.client.client import Client
from runner.contract import Deployed


def command(
    application: Annotated[str | None, typer.Argument(help="Only this application.")] = None,
    account: Annotated[str | None, typer.Option(help="Only this account.")] = None,
    region: Annotated[str | None, typer.Option(help="Only this region.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what is deployed: groups, images, sizes, health, and who holds each cluster's lock. It only reads."""

    async def ask() -> Deployed:
        return await (await Client.connect()).clusters(application, account=account, region=region)

    deployed = asyncio.run(ask())
    if as_json:
        print_json(deployed)
    else:
        show(*cluster_lines(deployed))
        tell(*(notice_line("warning", warning) for warning in deployed.warnings))
        tell(*(notice_line("error", error) for error in deployed.errors))
    raise typer.Exit(1 if deployed.errors else 0)
