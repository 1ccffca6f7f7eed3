"""The Python client. The command line and the console are built on it."""

import asyncio
import builtins
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_fixed

from cloud_ops.operations.service.outputs import VersionsOutput
from orchestrator.actor import current_actor
from orchestrator.client.calls import approvals, freezes, history, identity, runs, workers
from orchestrator.client.calls.runs import Resumption
from orchestrator.client.listing import MAX_PAGE, RunPage, RunQuery
from orchestrator.client.runs import check_size, new_id, wait_for_worker
from orchestrator.client.transport import Empty, Transport
from orchestrator.client.views import RunStatus, RunSummary
from orchestrator.errors import NO_NAMESPACE, Unavailable
from orchestrator.pipelines.contract import PipelineRequest
from runner.approvals.contract import Approval, ApprovalSummary, Attachment, Decision
from runner.contract import ClusterQuery, Deployed, OperationRequest, WorkflowResult
from runner.history.contract import HistoryPage, HistoryQuery
from runner.holds import Continue, Pause, Steered
from runner.outcome.model import RunOutcome
from runner.policy.contract import Freeze, FreezeRequest, UnfreezeRequest, Unfrozen
from runner.questions import Route, VersionsQuery

if TYPE_CHECKING:
    from temporalio.client import Client as Temporal

# How long a wait rides out a Temporal, or a `serve`, that is restarting.
OUTAGE_SECONDS = 60
URL_VARIABLE = "CLOUDOPS_URL"


class Client:
    """Get one from `await Client.connect()`."""

    def __init__(self, temporal: "Temporal | Transport") -> None:
        if not isinstance(temporal, Transport):
            from orchestrator.client.direct.transport import TemporalTransport

            temporal = TemporalTransport(temporal)
        self._transport: Transport = temporal

    @classmethod
    async def connect(cls) -> Self:
        """Goes through `cloudops serve` if CLOUDOPS_URL is set, and otherwise to Temporal, by its own settings."""
        # Each way loads only its own library.
        if url := os.environ.get(URL_VARIABLE, "").strip():
            from orchestrator.client.http import HttpTransport

            return cls(HttpTransport(url))
        from orchestrator.connection import connect

        return cls(await connect())

    async def run(
        self, request: OperationRequest, *, id: str | None = None, retry_failed: bool = False
    ) -> WorkflowResult:
        """Starts the operation and waits for it. Every ending is a result, not an exception."""
        check_size(request)
        await self.require_worker(id)
        return await self.wait(await self.start(request, id=id, retry_failed=retry_failed))

    async def start(self, request: OperationRequest, *, id: str | None = None, retry_failed: bool = False) -> str:
        """Returns the id. The same id and request attach to the earlier run, unless it failed and `retry_failed`."""
        check_size(request)
        start = runs.StartOperation(
            request=request.model_copy(update={"actor": request.actor or current_actor()}),
            # Chosen here, so that a caller who gets no answer can be told which id to look for.
            id=new_id(request.operation_type) if id is None else id,
            retry_failed=retry_failed,
        )
        return (await self._transport.send(runs.start_operation, start)).id

    async def run_pipeline(
        self, request: PipelineRequest, *, id: str | None = None, retry_failed: bool = False
    ) -> WorkflowResult:
        """Starts the pipeline and waits for it. Its stages are in the result's `output["stages"]`."""
        request.check_size()
        await self.require_worker(id)
        return await self.wait(await self.start_pipeline(request, id=id, retry_failed=retry_failed))

    async def start_pipeline(
        self, request: PipelineRequest, *, id: str | None = None, retry_failed: bool = False
    ) -> str:
        """Returns the id. The same id and request attach to the earlier run; `retry_failed` resumes one that failed."""
        request.check_size()
        start = runs.StartPipeline(
            request=request.model_copy(update={"actor": request.actor or current_actor()}),
            id=new_id("pipeline") if id is None else id,
            retry_failed=retry_failed,
        )
        return (await self._transport.send(runs.start_pipeline, start)).id

    async def resume_pipeline(
        self,
        id: str,
        *,
        skip: Sequence[str] = (),
        rerun: Sequence[str] = (),
        outputs: dict[str, dict[str, Any]] | None = None,
        break_glass: str | None = None,
    ) -> None:
        """Runs again, under the same id, the stages that did not finish. `wait` says how that went.

        The stages in `rerun` run again though they have ended, and so do all that follow them.
        """
        resumption = Resumption(
            id=id, skip=[*skip], rerun=[*rerun], outputs=outputs or {}, break_glass=break_glass, actor=current_actor()
        )
        await self._transport.send(runs.resume_pipeline, resumption)

    async def wait(self, id: str) -> WorkflowResult:
        """Waits for the run's result, riding out each outage for up to a minute."""
        while True:
            try:
                if result := (await self._transport.send(runs.result, runs.RunId(id=id))).result:
                    return result
            except Unavailable:
                await AsyncRetrying(
                    retry=retry_if_exception(
                        lambda error: isinstance(error, Unavailable) and error.code != NO_NAMESPACE
                    ),
                    stop=stop_after_delay(OUTAGE_SECONDS),
                    wait=wait_fixed(1),
                    reraise=True,
                )(self.exists, id)
                await asyncio.sleep(1)

    async def status(self, id: str) -> RunStatus:
        return await self._transport.send(runs.status, runs.RunAttempt(id=id))

    async def outcome(self, id: str) -> RunOutcome:
        """What came of a run that has ended, over all its attempts: what serves, what stands, and what is left."""
        return await self._transport.send(runs.outcome, runs.RunAttempt(id=id))

    async def exists(self, id: str) -> bool:
        return (await self._transport.send(runs.exists, runs.RunId(id=id))).exists

    async def cancel(self, id: str) -> bool:
        """Asks the run to stop and undo itself; `wait` says how that went. False if it had already ended."""
        return (await self._transport.send(runs.cancel, runs.RunId(id=id))).cancel_requested

    async def pause(self, id: str, *, reason: str | None = None) -> Steered:
        """Holds a release before it next moves traffic. Raises `Refused` if there is nothing to hold."""
        return await self._transport.send(runs.pause, Pause(id=id, actor=current_actor(), reason=reason))

    async def continue_(
        self, id: str, *, all: bool = False, hold: int | None = None, reason: str | None = None
    ) -> Steered:
        """Lets what is held go on. `hold` is the `number` of one of the `holds` in the run's progress."""
        request = Continue(id=id, all=all, hold=hold, actor=current_actor(), reason=reason)
        return await self._transport.send(runs.continue_run, request)

    async def acknowledge(self, id: str, *, reason: str | None = None) -> None:
        """Says that what a run left behind has been dealt with, so that listings stop asking for attention."""
        given = runs.Acknowledgement(id=id, actor=current_actor(), reason=reason)
        await self._transport.send(runs.acknowledge, given)

    async def list(
        self,
        *,
        since: timedelta | None = None,
        application: str | None = None,
        account: str | None = None,
        status: str | None = None,
        left_behind: bool = False,
        limit: int | None = None,
    ) -> builtins.list[RunSummary]:
        """Lists, newest first, what is running and what ended within `since`."""
        query = RunQuery(since=since, application=application, account=account, status=status, left_behind=left_behind)
        found: builtins.list[RunSummary] = []
        while True:
            page = await self.list_page(query)
            found += page.runs
            if page.next_cursor is None or (limit and len(found) >= limit):
                return sorted(found[: limit or None], key=lambda run: run.started, reverse=True)
            query = query.model_copy(update={"cursor": page.next_cursor, "limit": MAX_PAGE})

    async def list_page(self, query: RunQuery) -> RunPage:
        return await self._transport.send(runs.list_runs, query)

    async def retention(self) -> timedelta:
        """How long Temporal keeps a run after it has ended, which is as far back as `list` reaches."""
        return (await self._transport.send(history.retention, Empty())).period

    async def history(self, query: HistoryQuery | None = None) -> HistoryPage:
        """Returns a page of changes and freezes, newest first. Its `next_cursor` leads to the next."""
        if query and query.accounts == []:
            # It matches nothing, and a query string has no way to say so.
            return HistoryPage()
        return await self._transport.send(history.history, query or HistoryQuery())

    async def freeze(self, request: FreezeRequest) -> Freeze:
        """Refuses further changes to an account or a service. It holds by the time that this returns."""
        named = request.model_copy(update={"actor": request.actor or current_actor()})
        return await self._transport.send(freezes.freeze, named)

    async def unfreeze(self, request: UnfreezeRequest) -> Unfrozen:
        """Lifts the freezes that people have set. A scheduled one stays."""
        named = request.model_copy(update={"actor": request.actor or current_actor()})
        return await self._transport.send(freezes.unfreeze, named)

    async def freezes(self) -> builtins.list[Freeze]:
        """Lists the freezes that hold now, scheduled ones included."""
        return (await self._transport.send(freezes.list_freezes, Empty())).freezes

    async def clusters(
        self,
        application: str | None = None,
        *,
        account: str | None = None,
        region: str | None = None,
        brief: bool = False,
    ) -> Deployed:
        """Reads what is deployed. With `brief` it is quicker, and leaves out images, health and locks."""
        query = ClusterQuery(application=application, account=account, region=region, brief=brief)
        return await self._transport.send(workers.clusters, query)

    async def versions(
        self, account: str, service: str, *, cloud_provider: str | None = None, ecs_cluster: str | None = None
    ) -> VersionsOutput:
        """Lists a service's versions, and says how it was last released."""
        query = VersionsQuery(account=account, service=service, cloud_provider=cloud_provider, ecs_cluster=ecs_cluster)
        return await self._transport.send(workers.versions, query)

    async def route(self, request: OperationRequest) -> Route:
        """Says which engine the request would go to, and why."""
        return await self._transport.send(workers.route, request)

    async def has_worker(self) -> bool:
        return (await self._transport.send(workers.workers, Empty())).polling

    async def require_worker(self, id: str | None = None) -> None:
        """Raises `Unavailable` if no worker polls within a few seconds, unless a run has this id already."""

        async def may_go_on() -> bool:
            return await self.has_worker() or bool(id and await self.exists(id))

        await wait_for_worker(may_go_on)

    async def whoami(self) -> identity.Whoami:
        return await self._transport.send(identity.whoami, Empty())

    async def end_sessions(self, name: str) -> int:
        """Signs a person out everywhere, and says how many sessions they had."""
        return (await self._transport.send(identity.end_sessions, identity.SignOut(name=name))).ended

    async def approvals(
        self, *, ended_too: bool = False, namespace: str | None = None
    ) -> builtins.list[ApprovalSummary]:
        """Lists the open approvals, oldest first."""
        query = approvals.ApprovalQuery(ended_too=ended_too, namespace=namespace, limit=MAX_PAGE)
        found: builtins.list[ApprovalSummary] = []
        while True:
            page = await self._transport.send(approvals.list_approvals, query)
            found += page.approvals
            if page.next_cursor is None:
                # One that has only notes so far has no time, and goes last.
                return sorted(found, key=lambda each: (not each.requested_at, each.requested_at or 0))
            query = query.model_copy(update={"cursor": page.next_cursor})

    async def approval(self, key: str, *, namespace: str | None = None) -> Approval:
        return await self._transport.send(approvals.approval, approvals.ApprovalKey(key=key, namespace=namespace))

    async def decide(self, decision: Decision, *, namespace: str | None = None) -> Approval:
        return await self._transport.send(approvals.decide, approvals.Decide(decision=decision, namespace=namespace))

    async def remind(self, key: str, *, namespace: str | None = None) -> Approval:
        return await self._transport.send(approvals.remind, approvals.ApprovalKey(key=key, namespace=namespace))

    async def attach(
        self, attachment: Attachment, *, any_subject: bool = False, namespace: str | None = None
    ) -> Approval:
        """Adds a note or a link. With `any_subject`, an approval that exists need not have the attachment's subject."""
        attach = approvals.Attach(attachment=attachment, any_subject=any_subject, namespace=namespace)
        return await self._transport.send(approvals.attach, attach)
