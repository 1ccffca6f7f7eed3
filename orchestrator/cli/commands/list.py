import asyncio
import builtins
from typing import Annotated

import typer

from cloud_ops.core.execution import Status
from orchestrator.cli.output import JsonFlag, print_json, show, table, tell
from orchestrator.cli.times import duration
from orchestrator.client.client import Client
from orchestrator.client.views import RUNNING, RunSummary
from orchestrator.errors import Refused
from providers.durations import format_duration

STATUSES = (RUNNING, *Status)


def command(
    since: Annotated[str | None, typer.Option(help="Only what runs, or ended within this time: 30m, 12h, 2d.")] = None,
    application: Annotated[str | None, typer.Option(help="Only this application's.")] = None,
    account: Annotated[str | None, typer.Option(help="Only those in this account.")] = None,
    status: Annotated[str | None, typer.Option(help=f"One of {', '.join(STATUSES)}.")] = None,
    left_behind: Annotated[bool, typer.Option("--left-behind", help="Only what needs cleaning up after.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="At most this many.")] = 100,
    plans: Annotated[
        bool, typer.Option("--plans", help="Show plans and listings of versions too. JSON always has them.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List operations and pipelines, newest first."""
    window = duration("--since", since) if since else None
    status = status and status.upper()
    if status not in (None, *STATUSES):
        raise Refused("USAGE", f"--status takes one of {', '.join(STATUSES)}, not {status!r}.")

    async def ask() -> builtins.list[RunSummary]:
        client = await Client.connect()
        if window and window > (kept := await client.retention()):
            reach = f"Temporal keeps a run for only {format_duration(kept.total_seconds())} after it ends"
            tell(f"{reach}, so this reaches back no further. With a database, `cloudops history` does.")
        return await client.list(
            since=window, application=application, account=account, status=status, left_behind=left_behind, limit=limit
        )

    runs = asyncio.run(ask())
    if as_json:
        print_json({"operations": runs})
    elif shown := [run for run in runs if plans or run.is_change]:
        show(*table(["ID", "STATUS", "STARTED", "BY", "WHAT"], map(_row, shown)))
    else:
        show("Nothing to list.")
    if len(runs) == limit:
        tell(f"Stopped at {limit}; there may be more. Raise --limit.")


def _row(run: RunSummary) -> builtins.list[object]:
    status = f"{run.status}, left something behind" if run.needs_attention else run.status
    status += f", acknowledged by {run.acknowledged_by}" if run.acknowledged_by else ""
    return [run.operation_id, status, f"{run.started.astimezone():%m-%d %H:%M:%S}", run.actor, run.summary]
