"""Cuts rows into pages. A cursor names the last row of a page, so rows that arrive meanwhile shift nothing."""

import base64
from datetime import UTC, datetime

from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT
from runner.history.contract import HistoryEntry, HistoryPage

# Temporal refuses a payload of 2 MB, and warns well before.
MAX_PAGE_BYTES = 400 * 1024


def page_of(entries: list[HistoryEntry], limit: int) -> HistoryPage:
    """`entries` are newest first, and go past the limit if there are more."""
    kept: list[HistoryEntry] = []
    size = 0
    for entry in entries:
        if len(kept) == limit or size > MAX_PAGE_BYTES:
            position = f"{kept[-1].time.isoformat()} {kept[-1].id}"
            return HistoryPage(changes=kept, next_cursor=base64.urlsafe_b64encode(position.encode()).decode())
        kept.append(entry)
        size += len(entry.model_dump_json().encode())
    return HistoryPage(changes=kept)


def position_of(cursor: str) -> tuple[datetime, str]:
    """The time and id of the row that the cursor names."""
    try:
        time, id = base64.urlsafe_b64decode(cursor).decode().split(" ", 1)
        if id.isprintable():
            return datetime.fromisoformat(time).astimezone(UTC), id
    except (ValueError, OverflowError):
        pass
    raise Refused(INVALID_INPUT, "That is not a cursor. Pass the nextCursor of the page before.")
