import asyncio
from datetime import UTC, datetime
from typing import Annotated

import typer

from cloud_ops.operations.service.outputs import VersionsOutput
from orchestrator.cli.checking import from_flags
from orchestrator.cli.output import JsonFlag, print_json, show, table, tell
from orchestrator.cli.times import point_in_time
from orchestrator.cli.versions import list_versions
from orchestrator.client.client import Client
from orchestrator.client.history_pages import history_pages
from orchestrator.errors import Refused
from orchestrator.history.entries import image_change, source_of, transition, unshipped_image
from orchestrator.history.spreadsheet import csv_text
from providers.versions import ANOTHER_TOOL
from runner.approvals.wording import moment
from runner.history.contract import HistoryEntry, HistoryPage, HistoryQuery
from runner.identity import asker

USUAL_LIMIT = 100
HEADINGS = ["TIME", "WHAT", "SERVICE", "WHERE", "STATUS", "IMAGE", "SIZE", "BY", "APPROVED BY", "NOTES"]


def command(
    service: Annotated[str | None, typer.Argument(metavar="[SERVICE]", help="Only this service.")] = None,
    account: Annotated[str | None, typer.Option(help="Only this account's.")] = None,
    since: Annotated[str | None, typer.Option(metavar="T", help="From a date, a time, or this long ago: 90d.")] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="Up to a time, or to the end of a date.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only what was asked for by a name with this in it.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many: 100, or with --csv all.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every column, for a spreadsheet.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List changes and freezes, newest first: who asked, who approved, and what it did."""
    if as_csv and as_json:
        raise Refused("USAGE", "Choose one of --csv and --json.")
    query = from_flags(
        HistoryQuery,
        {"service": "SERVICE", "accounts": "--account"},
        service=service,
        accounts=None if account is None else [account],
        since=None if since is None else point_in_time("--since", since),
        until=None if until is None else point_in_time("--until", until, end_of_day=True),
        by=by,
    )
    if query.since and query.until and query.since >= query.until:
        raise Refused("USAGE", "--since must be earlier than --until.")
    last = asyncio.run(_print_csv(query, limit) if as_csv else _print(query, limit or USUAL_LIMIT, as_json))
    if last.next_cursor:
        tell(f"Stopped at {limit or USUAL_LIMIT}; there are more. Raise --limit.")
    if last.reaches_back_to:
        tell(
            f"There is no history database, so this reaches back only to {moment(last.reaches_back_to)}, "
            "as far as Temporal keeps runs. To keep more, add [history] to the worker's settings."
        )


async def _print(query: HistoryQuery, limit: int, as_json: bool) -> HistoryPage:
    client = await Client.connect()
    pages = [page async for page in history_pages(client, query, limit)]
    whole = pages[-1].model_copy(update={"changes": [entry for page in pages for entry in page.changes]})
    if as_json:
        print_json(whole)
    else:
        rows = [(entry.time, _row(entry)) for entry in whole.changes] + await _by_other_tools(client, query, whole)
        rows.sort(key=lambda each: each[0], reverse=True)
        show(*table(HEADINGS, (row for _, row in rows)) if rows else ["Nothing to list."])
    return whole


async def _by_other_tools(
    client: Client, query: HistoryQuery, page: HistoryPage
) -> list[tuple[datetime, list[object]]]:
    """What the service's versions show of other tools' changes, since the first of ours that is listed."""
    changes = [each for each in page.changes if each.image_before or each.image_after]
    if not (query.service and changes) or query.by or not await client.has_worker():
        return []
    rows: list[tuple[datetime, list[object]]] = []
    for account in sorted({each.account for each in changes}):
        result = await list_versions(client, {"service": changes[0].service, "account": account})
        if not result.succeeded:
            command = f"cloudops versions {changes[0].service}"
            tell(f"Other tools' changes in {account} are not listed. `{command}` says: {result.errors[0].message}")
        for each in VersionsOutput.model_validate(result.output).versions if result.succeeded else []:
            for time, by, what in ((each.at, each.by, "deploy"), (each.returned_at, each.returned_by, "rollback")):
                if time and by == ANOTHER_TOOL and changes[-1].time < time < (query.until or datetime.now(UTC)):
                    where, image = f"{account}/{each.region}", each.images[0].image_name
                    row: list[object] = [
                        _time(time),
                        what,
                        changes[0].service,
                        where,
                        each.status,
                        image,
                        None,
                        by,
                        None,
                        f"version {each.id}",
                    ]
                    rows.append((time, row))
    return rows


def _time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"


async def _print_csv(query: HistoryQuery, limit: int | None) -> HistoryPage:
    last = HistoryPage()
    async for page in history_pages(await Client.connect(), query, limit):
        print(csv_text(page.changes, headings=not last.next_cursor), end="", flush=True)
        last = page
    return last


def _row(entry: HistoryEntry) -> list[object]:
    notes = {
        "BREAK-GLASS: ": entry.break_glass,
        "asked for ": unshipped_image(entry),
        "from ": source_of(entry),
        "denied by ": entry.denied_by,
        "decision typed by ": entry.decision_submitted_by,
        "decided because: ": entry.decision_reason,
        "skipped ": ", ".join(entry.skipped_stages),
        "until ": moment(entry.until),
        "left behind: ": len(entry.left_behind),
        "": entry.reason,
    }
    return [
        _time(entry.time),
        entry.operation_type or entry.kind,
        entry.service,
        "/".join(filter(None, (entry.account, entry.region))),
        f"{entry.status} ({entry.error})" if entry.error else entry.status,
        image_change(entry),
        transition(entry.size_before, entry.size_after),
        asker(entry.actor, entry.verified),
        entry.approved_by and asker(entry.approved_by, bool(entry.decision_verified)),
        "; ".join(f"{label}{value}" for label, value in notes.items() if value) or None,
    ]
