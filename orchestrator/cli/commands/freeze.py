import asyncio
from typing import Annotated

import typer

from orchestrator.cli.checking import from_flags
from orchestrator.cli.output import JsonFlag, print_json, show, table
from orchestrator.cli.times import duration
from orchestrator.client.client import Client
from orchestrator.errors import Refused
from runner.approvals.wording import moment
from runner.policy.contract import Freeze, FreezeRequest


def command(
    account: Annotated[str | None, typer.Argument(metavar="[ACCOUNT]", help="Without it, list what is frozen.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why. Whoever is refused is told this.")] = None,
    length: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 4h; by default, until lifted.")
    ] = None,
    service: Annotated[str | None, typer.Option(metavar="NAME", help="Only this service.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Refuse changes to an account or a service. Rolling back and scaling up still pass."""
    if account is None and (reason, length, service) == (None, None, None):
        _list(as_json)
        return
    if account is None or reason is None:
        raise Refused("USAGE", "Name the account and say why: `cloudops freeze ACCOUNT --reason TEXT`.")
    seconds = None if length is None else duration("--for", length).total_seconds()
    flags = {"account": "ACCOUNT", "seconds": "--for, in seconds"}
    request = from_flags(FreezeRequest, flags, account=account, service=service, reason=reason, seconds=seconds)

    async def send() -> Freeze:
        return await (await Client.connect()).freeze(request)

    freeze = asyncio.run(send())
    if as_json:
        print_json(freeze)
    else:
        show(freeze.sentence())


def _list(as_json: bool) -> None:
    async def ask() -> list[Freeze]:
        return await (await Client.connect()).freezes()

    freezes = asyncio.run(ask())
    if as_json:
        print_json({"freezes": freezes})
    elif freezes:
        rows = ([each.account, each.service, moment(each.until) or "no end", each.by, each.reason] for each in freezes)
        show(*table(["ACCOUNT", "SERVICE", "UNTIL", "BY", "REASON"], rows))
    else:
        show("Nothing is frozen.")
