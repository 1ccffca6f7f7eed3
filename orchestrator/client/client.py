"""The Python client. The command line is built on it."""

import asyncio
import builtins
import re
import uuid
from collections.abc import Sequence
from datetime import timedelta
from operator import not_
from typing import Self

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowFailureError
from tenacity import AsyncRetrying, RetryError, retry_if_exception, retry_if_result, stop_after_delay, wait_fixed

from orchestrator.actor import current_actor
from orchestrator.client.listing import Filter, find_runs
from orchestrator.client.resuming import resume
from orchestrator.client.runs import start_once
from orchestrator.client.views import RUNNING, RunStatus, RunSummary, activity_of, progress_of
from orchestrator.connection import NO_NAMESPACE, NO_WORKER, connect, translate_rpc_errors, worker_is_polling
from orchestrator.errors import Refused, Unavailable
from orchestrator.pipelines.contract import PipelineRequest
from providers.outcomes import INVALID_INPUT
from runner.contract import (
    CLUSTERS_WORKFLOW,
    PIPELINE_WORKFLOW,
    RUNNER_WORKFLOW,
    TASK_QUEUE,
    ClusterQuery,
    Deployed,
    OperationRequest,
    WorkflowResult,
)
from runner.limits import excess
from runner.results import result_of_run
from runner.stage_context import memo_of

# How long a wait rides out a Temporal that is restarting.
OUTAGE_SECONDS = 60
WORKER_GRACE_SECONDS = 6


class Client:
    """Get one from `await Client.connect()`."""

    def __init__(self, temporal: Temporal) -> None:
        self._temporal = temporal

    @classmethod
    async def connect(cls) -> Self:
        """Uses Temporal's own settings: TEMPORAL_ADDRESS, profiles, API key, mTLS."""
        return cls(await connect())

    async def run(
        self, request: OperationRequest, *, id: str | None = None, retry_failed: bool = False
    ) -> WorkflowResult:
        """Starts the operation and waits for it. Every ending is a result, not an exception."""
        check_size(request)
        await require_worker(self._temporal, id)
        return await self.wait(await self.start(request, id=id, retry_failed=retry_failed))

    async def start(self, request: OperationRequest, *, id: str | None = None, retry_failed: bool = False) -> str:
        """Returns the id. The same id and request attach to the earlier run, unless it failed and `retry_failed`."""
        check_size(request)
        id = new_id(request.operation_type) if id is None else id
        request = request.model_copy(update={"actor": request.actor or current_actor()})
        await start_once(self._temporal, RUNNER_WORKFLOW, request.to_wire(), id, memo_of(request), retry_failed)
        return id

    async def run_pipeline(self, request: PipelineRequest, *, id: str | None = None) -> WorkflowResult:
        """Starts the pipeline and waits for it. Its stages are in the result's `output["stages"]`."""
        request.check_size()
        await require_worker(self._temporal, id)
        return await self.wait(await self.start_pipeline(request, id=id))

    async def start_pipeline(self, request: PipelineRequest, *, id: str | None = None) -> str:
        """Returns the id. The same id and request attach to the earlier run."""
        request.check_size()
        id = new_id("pipeline") if id is None else id
        request = request.model_copy(update={"actor": request.actor or current_actor()})
        await start_once(self._temporal, PIPELINE_WORKFLOW, request.to_wire(), id, request.memo())
        return id

    async def resume_pipeline(self, id: str, *, skip: Sequence[str] = ()) -> None:
        """Runs again, under the same id, the stages that did not finish. `wait` says how that went."""
        await resume(self._temporal, id, skip, current_actor())

    async def wait(self, id: str) -> WorkflowResult:
        """Waits for the run's result, riding out each outage of Temporal for up to a minute."""
        while True:
            try:
                with translate_rpc_errors(self._temporal, id):
                    return await result_of_run(self._temporal, id)
            except Unavailable:
                await AsyncRetrying(
                    retry=retry_if_exception(
                        lambda error: isinstance(error, Unavailable) and error.code != NO_NAMESPACE
                    ),
                    stop=stop_after_delay(OUTAGE_SECONDS),
                    wait=wait_fixed(1),
                    reraise=True,
                )(run_exists, self._temporal, id)
                await asyncio.sleep(1)

    async def status(self, id: str) -> RunStatus:
        handle = self._temporal.get_workflow_handle(id)
        with translate_rpc_errors(self._temporal, id):
            description = await handle.describe()
            status = await RunStatus.of(description)
            if status.status != RUNNING:
                status.result = result = await result_of_run(self._temporal, id)
                # The result decides: some runs of earlier releases recorded no status in their memo.
                status.status = result.status
                status.needs_attention = result.needs_attention
                return status
            status.progress = await progress_of(handle)
            for pending in description.raw_description.pending_activities[:1]:
                status.activity = await activity_of(self._temporal, pending)
            return status

    async def cancel(self, id: str) -> bool:
        """Asks the run to stop and undo itself; `wait` says how that went. False if it had already ended."""
        handle = self._temporal.get_workflow_handle(id)
        with translate_rpc_errors(self._temporal, id):
            if running := (await handle.describe()).close_time is None:
                await handle.cancel()
        return running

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
        with translate_rpc_errors(self._temporal):
            return await find_runs(self._temporal, Filter(since, application, account, status, left_behind), limit)

    async def clusters(
        self, application: str | None = None, *, account: str | None = None, region: str | None = None
    ) -> Deployed:
        await require_worker(self._temporal)
        with translate_rpc_errors(self._temporal):
            handle = await self._temporal.start_workflow(
                CLUSTERS_WORKFLOW,
                ClusterQuery(application=application, account=account, region=region),
                id=new_id("clusters"),
                task_queue=TASK_QUEUE,
                result_type=Deployed,
                execution_timeout=timedelta(minutes=3),
            )
            try:
                deployed: Deployed = await handle.result()
            except WorkflowFailureError as failure:
                message = f"No worker listed the clusters ({failure.cause}). Check its log, or name an application."
                raise Unavailable("NO_WORKER", message) from None
        return deployed


def new_id(kind: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]', '', kind)[:60]}-{uuid.uuid4().hex[:12]}"


def check_size(request: OperationRequest) -> None:
    if problem := excess({"operationType": request.operation_type, "stageContext": request.stage_context}):
        raise Refused(INVALID_INPUT, f"The request is {problem}. Make it smaller.")


async def require_worker(temporal: Temporal, id: str | None = None) -> None:
    """Refuses to queue new work that would start, unwatched, whenever a worker next came along."""

    async def may_go_on() -> bool:
        return await worker_is_polling(temporal) or bool(id and await run_exists(temporal, id))

    retrying = AsyncRetrying(
        retry=retry_if_result(not_), stop=stop_after_delay(WORKER_GRACE_SECONDS), wait=wait_fixed(0.2)
    )
    try:
        await retrying(may_go_on)
    except RetryError:
        raise Unavailable("NO_WORKER", f"{NO_WORKER} Nothing was submitted.") from None


async def run_exists(temporal: Temporal, id: str) -> bool:
    try:
        with translate_rpc_errors(temporal, id):
            await temporal.get_workflow_handle(id).describe()
    except Refused:
        return False
    return True
