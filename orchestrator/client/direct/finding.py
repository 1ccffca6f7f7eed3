"""Finds runs. Temporal narrows the search where it can; what each run's memo says always decides."""

from datetime import UTC, datetime, timedelta

from temporalio.client import Client as Temporal
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.client.direct.acknowledging import as_acknowledged
from orchestrator.client.listing import RunPage, RunQuery, page_token, to_cursor
from orchestrator.client.views import RUNNING, RunSummary
from runner import search_attributes
from runner.contract import PIPELINE_WORKFLOW, RUNNER_WORKFLOW

# A longer time would reach back past the year 1.
LONGEST = timedelta(days=365_000)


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
    if not temporal.data_converter.payload_codec and (narrowing := _attribute_clauses(wanted)):
        try:
            return await matching(_clauses(wanted) + narrowing)
        except RPCError as error:
            if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                raise
    return await matching(_clauses(wanted))


def _clauses(wanted: RunQuery) -> list[str]:
    clauses = [f"WorkflowType IN ('{RUNNER_WORKFLOW}', '{PIPELINE_WORKFLOW}')"]
    if wanted.since is not None:
        earliest = (datetime.now(UTC) - max(-LONGEST, min(wanted.since, LONGEST))).isoformat()
        clauses.append(f"(ExecutionStatus = 'Running' OR CloseTime >= '{earliest}')")
    if wanted.status or wanted.failed:
        clauses.append(f"ExecutionStatus {'=' if wanted.status == RUNNING else '!='} 'Running'")
    return clauses


def _attribute_clauses(wanted: RunQuery) -> list[str]:
    values = {
        search_attributes.APPLICATION: wanted.application and wanted.application.lower(),
        search_attributes.ACCOUNT: wanted.account,
        search_attributes.STATUS: None if wanted.status == RUNNING else wanted.status,
    }
    # Pipelines have no attributes, nor have runs from before they were registered. Text that would need
    # quoting, which differs from one visibility store to the next, stays out of the query.
    return [
        f"({key} = '{value}' OR {key} IS NULL)"
        for key, value in values.items()
        if value and all(char.isalnum() or char in "._-" for char in value)
    ]
