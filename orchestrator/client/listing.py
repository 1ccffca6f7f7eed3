"""A listing of runs: what is asked for, and its pages."""

import base64
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from orchestrator.client.transport import Arguments
from orchestrator.client.views import RunSummary
from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT
from runner.contract import Wire
from runner.stage_context import EVERY_ACCOUNT

MAX_PAGE = 500

PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE)]
Cursor = Annotated[str | None, Field(max_length=10_000, description="The `nextCursor` of the page before.")]


class RunQuery(Arguments):
    since: Annotated[timedelta | None, Field(description="Leaves out what ended longer ago, as in PT12H.")] = None
    application: str | None = None
    account: str | None = None
    status: str | None = None
    failed: Annotated[bool, Field(description="Only what ended as FAILED or WORKFLOW_FAILED.")] = False
    left_behind: bool = False
    limit: PageSize = 100
    cursor: Cursor = None

    def admits(self, run: RunSummary) -> bool:
        return (
            (self.application is None or self.application.lower() == run.application)
            and (self.account is None or not {self.account, EVERY_ACCOUNT}.isdisjoint(run.accounts))
            and (run.failed or not self.failed)
            and self.status in (None, run.status)
            and (run.needs_attention or not self.left_behind)
        )


class RunPage(Wire):
    # What is running, then what ended most recently.
    runs: list[RunSummary]
    # None on the last page.
    next_cursor: str | None = None


def to_cursor(token: bytes | None) -> str | None:
    return base64.urlsafe_b64encode(token).decode() if token else None


def page_token(cursor: str | None) -> bytes | None:
    try:
        return base64.b64decode(cursor, altchars=b"-_", validate=True) if cursor else None
    except ValueError:
        raise Refused(INVALID_INPUT, "The cursor is not one that a page gave. Start from the first page.") from None
