import asyncio

from orchestrator.cli.output import JsonFlag, print_json, show, table
from orchestrator.client.calls.identity import Whoami
from orchestrator.client.client import Client


def command(as_json: JsonFlag = False) -> None:
    """Say whose name your changes carry, and what you may do in each account."""

    async def ask() -> Whoami:
        return await (await Client.connect()).whoami()

    report(asyncio.run(ask()), as_json)


def report(whoami: Whoami, as_json: bool) -> None:
    if as_json:
        print_json(whoami)
        return
    who = whoami.identity
    show(f"Signed in as {who.name}." if who.verified else f"{who.name}, unverified: nobody vouches for the name.")
    if who.groups:
        show(f"Groups: {', '.join(who.groups)}")
    if whoami.roles is None:
        show("You are using Temporal's own credentials, which makes you an administrator.")
    elif whoami.roles:
        show(*table(["ACCOUNT", "ROLES"], ([account, ", ".join(roles)] for account, roles in whoami.roles.items())))
    else:
        show("No account's policy lets you see it.")
