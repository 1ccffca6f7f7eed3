import asyncio
from typing import Annotated

import typer

from orchestrator.cli.checking import from_flags
from orchestrator.cli.output import JsonFlag, print_json, show
from orchestrator.client.client import Client
from runner.policy.contract import UnfreezeRequest, Unfrozen


def command(
    account: Annotated[str, typer.Argument(help="Its name in cloudops.toml.")],
    service: Annotated[str | None, typer.Option(metavar="NAME", help="Only this service's freezes.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why, for the record.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Lift the freezes that people have set in an account. A scheduled freeze stays."""
    request = from_flags(UnfreezeRequest, {"account": "ACCOUNT"}, account=account, service=service, reason=reason)

    async def send() -> Unfrozen:
        return await (await Client.connect()).unfreeze(request)

    unfrozen = asyncio.run(send())
    if as_json:
        print_json(unfrozen)
        return
    lifted = [f"Lifted the freeze of {each.subject} ({each.reason})." for each in unfrozen.lifted]
    show(*lifted or ["There was no such freeze to lift."])
    show(*(f"Still in force: {each.sentence()}" for each in unfrozen.remaining))
