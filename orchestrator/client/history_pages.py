"""Reads more of the history than fits on one page."""

from collections.abc import AsyncIterator

from orchestrator.client.client import Client
from runner.history.contract import MAX_PAGE, HistoryPage, HistoryQuery


async def history_pages(client: Client, query: HistoryQuery, limit: int | None = None) -> AsyncIterator[HistoryPage]:
    """Yields page after page, up to `limit` rows in all. Unless that was every row, the last one has a cursor."""
    count = 0
    while True:
        size = MAX_PAGE if limit is None else min(MAX_PAGE, limit - count)
        page = await client.history(query.model_copy(update={"limit": size}))
        yield page
        count, query = count + len(page.changes), query.model_copy(update={"cursor": page.next_cursor})
        if page.next_cursor is None or count == limit:
            return
