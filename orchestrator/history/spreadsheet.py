"""The record as CSV, for the command line and the console."""

import csv
import io
import unicodedata
from collections.abc import Iterable
from datetime import datetime

from runner.history.contract import HistoryEntry

# The row's id goes last, as it means nothing to a reader.
COLUMNS = sorted(HistoryEntry.model_fields, key=lambda name: name == "id")


def csv_text(entries: Iterable[HistoryEntry], *, headings: bool) -> str:
    """Call it page by page, with `headings` for the first, so that a year of changes need not fit in memory."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n")
    if headings:
        writer.writerow(HistoryEntry.model_fields[name].alias for name in COLUMNS)
    writer.writerows([spreadsheet_cell(getattr(entry, name)) for name in COLUMNS] for entry in entries)
    return text.getvalue()


def spreadsheet_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, which keeps it text."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, bool):
        return str(value).lower()
    given = "; ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    text = "".join(char if char.isprintable() else " " for char in given)
    return f"'{text}" if unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@")) else text
