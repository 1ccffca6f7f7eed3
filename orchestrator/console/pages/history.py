"""The record of changes: a page of it, or all of it as CSV."""

from collections.abc import AsyncIterator
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starlette.responses import Response, StreamingResponse

from orchestrator.client.calls import history
from orchestrator.client.history_pages import history_pages
from orchestrator.console.forms import Form
from orchestrator.console.page_request import PageRequest, page
from orchestrator.errors import Refused
from orchestrator.history.spreadsheet import csv_text
from providers.outcomes import INVALID_INPUT
from runner.history.contract import HistoryQuery

PAGE_SIZE = 50
FILTERS = ("service", "account", "by", "since", "until", "zone")
# Without it, Excel does not take the file for UTF-8.
BYTE_ORDER_MARK = "\ufeff"


class BadDay(Refused):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(INVALID_INPUT, message)
        self.field = field


@page("/history")
async def history_page(page_request: PageRequest) -> Response:
    filters, listed = {name: page_request.query.get(name) for name in FILTERS}, None
    try:
        query = _query(page_request).model_copy(update={"limit": PAGE_SIZE})
    except BadDay as mistake:
        page_request.return_to("/history", Form(page_request.query, {mistake.field: str(mistake)}), **filters)
    else:
        listed = await page_request.read("History", history.history, query)
    return await page_request.show(
        "history.html",
        every=15,
        listed=listed,
        filters=filters,
        is_filtered=any(value for name, value in filters.items() if name != "zone"),
        accounts=[*page_request.caller.roles()],
    )


@page("/history.csv")
async def history_csv(page_request: PageRequest) -> Response:
    """If a later page cannot be read the download breaks off, so that a part cannot pass for the whole."""
    pages = history_pages(page_request.client, _query(page_request))
    first = await anext(pages)

    async def parts() -> AsyncIterator[str]:
        yield BYTE_ORDER_MARK + csv_text(first.changes, headings=True)
        async for each in pages:
            yield csv_text(each.changes, headings=False)

    name = f"history-since-{first.reaches_back_to:%Y-%m-%d}" if first.reaches_back_to else "history"
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(parts(), media_type="text/csv", headers=headers)


def _query(page_request: PageRequest) -> HistoryQuery:
    given = page_request.query
    since, until = _start_of_day(given, "since"), _start_of_day(given, "until", days_later=1)
    if since and until and since >= until:
        raise BadDay("until", "This is before the first day.")
    return HistoryQuery(
        service=given.get("service"),
        accounts=[given["account"]] if "account" in given else None,
        by=given.get("by"),
        since=since,
        until=until,
        cursor=given.get("cursor"),
    )


def _start_of_day(given: dict[str, str], name: str, days_later: int = 0) -> datetime | None:
    """In the viewer's time zone, which the form sends."""
    if name not in given:
        return None
    try:
        day = date.fromisoformat(given[name]) + timedelta(days=days_later)
        return datetime.combine(day, time(), ZoneInfo(given.get("zone", "UTC"))).astimezone(UTC)
    except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
        raise BadDay(name, "Give a date such as 2026-07-01, in a time zone such as Europe/Berlin.") from None
