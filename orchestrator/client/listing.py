"""Finds runs. Temporal narrows the search where it can; what each run's memo says always decides."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio.client import Client as Temporal
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.client.views import RUNNING, RunSummary
from runner import search_attributes
from runner.contract import PIPELINE_WORKFLOW, RUNNER_WORKFLOW


@dataclass(frozen=True)
class Filter:
    since: timedelta | None = None
    application: str | None = None
    account: str | None = None
    status: str | None = None
    left_behind: bool = False

    def admits(self, run: RunSummary) -> bool:
        return (
            (self.application is None or self.application.lower() == run.application)
            and self.account in (None, run.account)
            and self.status in (None, run.status)
            and (run.needs_attention or not self.left_behind)
        )

    def clauses(self) -> list[str]:
        clauses = [f"WorkflowType IN ('{RUNNER_WORKFLOW}', '{PIPELINE_WORKFLOW}')"]
        if self.since is not None:
            earliest = (datetime.now(UTC) - self.since).isoformat()
            clauses.append(f"(ExecutionStatus = 'Running' OR CloseTime >= '{earliest}')")
        if self.status:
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


async def find_runs(temporal: Temporal, wanted: Filter, limit: int | None) -> list[RunSummary]:
    """Lists the runs that match the filter, newest first."""

    async def matching(clauses: list[str]) -> list[RunSummary]:
        found = []
        async for run in temporal.list_workflows(" AND ".join(clauses)):
            if wanted.admits(summary := await RunSummary.of(run)):
                found.append(summary)
            if len(found) == limit:
                break
        return sorted(found, key=lambda summary: summary.started, reverse=True)

    # A query is not encrypted.
    if not temporal.data_converter.payload_codec and (narrowing := wanted.attribute_clauses()):
        try:
            return await matching(wanted.clauses() + narrowing)
        except RPCError as error:
            if error.status is not RPCStatusCode.INVALID_ARGUMENT:
                raise
    return await matching(wanted.clauses())
