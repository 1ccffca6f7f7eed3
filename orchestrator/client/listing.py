"""Finds runs. Temporal narrows the search where it can; what each run's memo says always decides."""

import base64
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field
from temporalio.client import Client as Temporal
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.client.acknowledging import as_acknowledged
from orchestrator.client.transport import Arguments
from orchestrator.client.views import RUNNING, RunSummary
from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT
from runner import search_attributes
from runner.contract import PIPELINE_WORKFLOW, RUNNER_WORKFLOW, Wire
from runner.stage_context import EVERY_ACCOUNT

MAX_PAGE = 500
# A longer time would reach back past the year 1.
LONGEST = timedelta(days=365_000)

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

    def clauses(self) -> list[str]:
        clauses = [f"WorkflowType IN ('{RUNNER_WORKFLOW}', '{PIPELINE_WORKFLOW}')"]
        if self.since is not None:
            earliest = (datetime.now(UTC) - max(-LONGEST, min(self.since, LONGEST))).isoformat()
            clauses.append(f"(ExecutionStatus = 'Running' OR CloseTime >= '{earliest}')")
        if self.status or self.failed:
            clauses.append(f"ExecutionStatus {'=' if self.status == RUNNING else '!='} 'Running'")
        return clauses

    def attribute_clauses(self) -> list[str]:
        wanted = {
            search_attributes.APPLICATION: self.application and self.application.lower(),
            search_attributes.ACCOUNT: self.account,
            search_attributes.STATUS: None if self.status == RUNNING else self.status,
        }
        # Pipelines have no attributes, nor have runs from before they were registered. Text that would need
        # quoting, which differs from one visibility store to the next, stays out of the query.
        return [
            f"({key} = '{value}' OR {key} IS NULL)"
            for key, value in wanted.items()
            if value and all(char.isalnum() or char in "._-" for char in value)
        ]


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


async def find_runs(temporal: Temporal, wanted: RunQuery) -> RunPage:
    """Reads one of Temporal's pages, and keeps the runs that match."""

    async def matching(clauses: list[str]) -> RunPage:
        pages = temporal.list_workflows(
            " AND ".join(clauses), page_size=wanted.limit, next_page_token=page_token(wanted.cursor)
        )
        await pages.fetch_next_page()
        found = [await as_acknowledged(temporal, await RunSummary.of(run)) for run in pages.current_page or []]
        return RunPage(runs=list(filter(wanted.admits, found)), next_cursor=to_cursor(pages.next_page_token))

    # A query is not encrypted.
    if not temporal.data_converter.payload_codec and (narrowing := wanted.attribute_clauses()):
        try:
            return await matching(wanted.clauses() + narrowing)
        except RPCError as error:
            if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                raise
    return await matching(wanted.clauses())
