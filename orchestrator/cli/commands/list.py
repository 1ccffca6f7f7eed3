import asyncio
import builtins
import re
from datetime import timedelta
from typing import Annotated

import typer

from cloud_ops.execution import Status
from orchestrator.cli.output import JsonFlag, print_json, show, table, tell
from orchestrator.client.client import Client
from orchestrator.client.views import RUNNING, RunSummary
from orchestrator.errors import Refused

STATUSES = (RUNNING, *Status)
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


def duration(text: str) -> timedelta:
    if not re.fullmatch(r"([0-9]{1,4}[smhdw]){1,5}", text):
        raise Refused("USAGE", f"--since takes a time such as 30m, 12h or 2d, not {text!r}.")
    return timedelta(seconds=sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", text)))


def command(
    since: Annotated[str | None, typer.Option(help="Only what runs, or ended within this time: 30m, 12h, 2d.")] = None,
    application: Annotated[str | None, typer.Option(help="Only this application's.")] = None,
    account: Annotated[str | None, typer.Option(help="Only those in this account.")] = None,
    status: Annotated[str | None, typer.Option(help=f"One of {', '.join(STATUSES)}.")] = None,
    left_behind: Annotated[bool, typer.Option("--left-behind", help="Only what needs cleaning up after.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 100,
    as_json: JsonFlag = False,
) -> None:
    """List operations and pipelines, newest first."""
    window = duration(since) if since else None
    status = status and status.upper()
    if status not in (None, *STATUSES):
        raise Refused("USAGE", f"--status takes one of {', '.join(STATUSES)}, not {status!r}.")

    async def ask() -> builtins.list[RunSummary]:
        return await (await Client.connect()).list(
            since=window, application=application, account=account, status=status, left_behind=left_behind, limit=limit
        )

    runs = asyncio.run(ask())
    if as_json:
        print_json({"operations": runs})
    elif runs:
        show(*table(["ID", "STATUS", "STARTED", "BY", "WHAT"], map(_row, runs)))
    else:
        show("Nothing to list.")
    if len(runs) == limit:
        tell(f"Stopped at {limit}; there may be more. Raise --limit.")


def _row(run: RunSummary) -> builtins.list[object]:
    status = f"{run.status}, left something behind" if run.needs_attention else run.status
    return [run.operation_id, status, f"{run.started.astimezone():%m-%d %H:%M:%S}", run.actor, run.summary]
