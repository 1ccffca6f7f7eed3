"""The record's rows, and the query for a page of them."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from runner.contract import Wire

READ_WORKFLOW = "ReadHistory"
RECORD_FREEZE_WORKFLOW = "RecordFreeze"
# Of a RecordFreeze, for when there is no database to read.
ENTRY_MEMO = "entry"
MAX_PAGE = 500
NO_DATABASE = "NO_DATABASE"

Text = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("should be within the years 1 to 9999 in UTC") from None


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class EntryKind(StrEnum):
    CHANGE = "change"
    # A change that was asked for with --break-glass.
    BREAK_GLASS = "break-glass"
    FREEZE = "freeze"
    UNFREEZE = "unfreeze"
    PAUSE = "pause"
    CONTINUE = "continue"


class HistoryEntry(Wire):
    """One row: a freeze, a pause, a continue, or what one operation did to one service in one region."""

    id: str
    # When it ended.
    time: datetime
    kind: EntryKind = EntryKind.CHANGE
    service: str | None = None
    account: str
    region: str | None = None
    operation_type: str | None = None
    status: str
    # The code of the first error.
    error: str | None = None
    # As the request spelt it, whether or not it came to run.
    image_asked: str | None = None
    # Of the service's enabled groups. Several images are joined by commas, and the size is their desired capacity.
    image_before: str | None = None
    image_after: str | None = None
    size_before: int | None = None
    size_after: int | None = None
    actor: str
    verified: bool = False
    approved_by: str | None = None
    denied_by: str | None = None
    # Of that decision: whether `cloudops serve` vouched for the name, and who typed it if that was someone else.
    decision_verified: bool | None = None
    decision_submitted_by: str | None = None
    reason: str | None = None
    break_glass: str | None = None
    skipped_stages: list[str] = []
    left_behind: list[str] = []
    # The end of a freeze.
    until: datetime | None = None
    operation_id: str | None = None
    pipeline_id: str | None = None
    # What the approver, or the one who denied it, gave as their reason.
    decision_reason: str | None = None
    # Where a deploy came from, as its request said.
    build: int | None = None
    commit: str | None = None
    link: str | None = None


class FreezeRecording(BaseModel):
    """The argument of the workflow that records and announces what is not the end of an operation."""

    # None for what is only announced.
    entry: HistoryEntry | None
    store: bool
    # Empty for what has been announced already.
    announcement: str = ""
    # Announced in its place, where it is about a run that is under way.
    lines: list[str] = []
    operation_id: str = ""


class HistoryQuery(Wire):
    model_config = ConfigDict(extra="forbid")

    service: Text | None = None
    # None for every account. An empty list matches nothing.
    accounts: Annotated[list[Text], Field(max_length=1000)] | None = None
    # From `since`, up to but not including `until`.
    since: Moment | None = None
    until: Moment | None = None
    # Any part of the name of who asked.
    by: Text | None = None
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 100
    # The `next_cursor` of the page before, which had the same filters.
    cursor: Annotated[str, Field(max_length=10_000)] | None = None


class HistoryPage(Wire):
    # Newest first.
    changes: list[HistoryEntry] = []
    # None on the last page.
    next_cursor: str | None = None
    # Set when there is no database and Temporal was read: it has forgotten whatever ended before this.
    reaches_back_to: datetime | None = None
