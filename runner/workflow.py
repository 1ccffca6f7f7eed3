"""The one workflow that runs every operation."""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from pydantic import BaseModel
from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError

from cloud_ops.context import Context, Mode
from cloud_ops.execution import Outcome, Status, ending, execute
from cloud_ops.inputs import OperationInput
from cloud_ops.operation import CloudOperation, Credentials
from cloud_ops.registry import OperationClass, installed_operations
from cloud_ops.runtime import Interrupted
from providers.outcomes import INVALID_INPUT, Notice, OperationFailed
from runner.contract import (
    DIGEST_MEMO,
    PROGRESS_QUERY,
    RESULT_FAILURE,
    RUNNER_WORKFLOW,
    Digest,
    OperationRequest,
    Progress,
    WorkflowResult,
    result_of,
)
from runner.lock.holder import LockHolder
from runner.lock.messages import NEWS_SIGNAL, News, lock_id
from runner.raw_argument import any_argument_count, decoded
from runner.resolver import Resolution, without
from runner.summary import summarize
from runner.temporal_runtime import TemporalRuntime, clipped

RESOLVE_ACTIVITY = "ResolveOperation"
# Looking for more mistakes in a request is a courtesy, and must not hold up the answer.
PREFLIGHT_SECONDS = 5


class Unresolved(BaseModel):
    argument: Any


@dataclass(frozen=True)
class Job:
    request: OperationRequest
    operation: OperationClass
    input: OperationInput
    credentials: Credentials

    @property
    def mode(self) -> Mode:
        return Mode(atomic=self.request.atomic, plan=self.request.plan, force=self.request.force)


@workflow.defn(name=RUNNER_WORKFLOW)
class UntypedCloudOperationRunner:
    def __init__(self) -> None:
        self._runtime = TemporalRuntime()
        self._locks = LockHolder(self._runtime)
        self._digest = Digest()

    @workflow.run
    @any_argument_count
    async def run(self, raw: RawValue) -> WorkflowResult:
        argument = decoded(raw)
        work = asyncio.create_task(self._run(argument))
        while not work.done():
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                # The work notices at its next step and undoes itself, instead of being torn down.
                self._runtime.interrupt(Interrupted())
        named = argument.get("operationType") if isinstance(argument, dict) else None
        result = result_of(work.result(), workflow.info().workflow_id, named[:200] if isinstance(named, str) else "")
        self._runtime.current = None
        self._record(status=result.status, left_behind=len(result.left_behind))
        if result.status is Status.WORKFLOW_FAILED:
            raise ApplicationError(result.errors[0].message, result, type=RESULT_FAILURE, non_retryable=True)
        return result

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> Progress:
        return self._runtime.progress().model_copy(update={"waiting_for": self._locks.waiting_for})

    @workflow.signal(name=NEWS_SIGNAL)
    def lock_news(self, news: News) -> None:
        self._locks.hear(news)

    async def _run(self, argument: Any) -> Outcome:
        resolution = await workflow.execute_local_activity(
            RESOLVE_ACTIVITY,
            Unresolved(argument=argument),
            result_type=Resolution,
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=2)),
            summary="Check the request and choose the operation",
        )
        self._runtime.timing = resolution.timing
        job = _job(argument, resolution)
        if job is None or resolution.errors:
            errors = resolution.errors + (await self._preflight(job, resolution.errors) if job else [])
            return Outcome(Status.FAILED, errors=errors, warnings=resolution.warnings)
        request = job.request
        summary = summarize(request.operation_type, request.stage_context, request.plan)
        self._digest = Digest(summary=summary, actor=_short(request.actor), reason=_short(request.reason))
        outcome = await self._run_locked(job)
        outcome.warnings = resolution.warnings + outcome.warnings
        return outcome

    async def _run_locked(self, job: Job) -> Outcome:
        operation = self._instantiate(job, job.mode)

        async def refuse_bad_input() -> None:
            if problems := await self._preflight(job, []):
                raise OperationFailed.of(problems)

        try:
            if not job.request.plan:
                clusters = await operation.clusters(job.input, job.credentials)
                locks = {lock_id(job.credentials.account_id, region, cluster) for region, cluster in clusters}
                await self._locks.acquire(locks, job.request.preempt, before_waiting=refuse_bad_input)
            outcome = await execute(operation, job.input, job.credentials)
        except Exception as error:
            outcome = ending(error)
        await self._locks.release(operation.context.seconds_until_reads_are_fresh())
        return outcome

    async def _preflight(self, job: Job, known: list[Notice]) -> list[Notice]:
        """Plans the operation, for the mistakes that only the cloud can show, such as a missing image."""
        runtime = TemporalRuntime()
        runtime.timing = self._runtime.timing
        runtime.give_up_at = workflow.now() + timedelta(seconds=PREFLIGHT_SECONDS)
        outcome = await execute(
            self._instantiate(job, replace(job.mode, plan=True), runtime), job.input, job.credentials
        )
        blamed = {(error.field or "").partition(".")[0] for error in known}
        return [error for error in outcome.errors if error.code == INVALID_INPUT and error.field not in blamed]

    def _instantiate(self, job: Job, mode: Mode, runtime: TemporalRuntime | None = None) -> CloudOperation[Any, Any]:
        runtime = runtime or self._runtime
        run_id = workflow.info().first_execution_run_id
        return job.operation(Context(runtime, run_id, mode, runtime.timing, job.input.stage_timeout_ms / 1000))

    def _record(self, **ending: Any) -> None:
        started = workflow.memo_value(DIGEST_MEMO, None, type_hint=Digest)
        digest = self._digest if self._digest.summary or started is None else started
        workflow.upsert_memo({DIGEST_MEMO: digest.model_copy(update=ending)})


def _job(argument: Any, resolution: Resolution) -> Job | None:
    if resolution.operation is None or resolution.credentials is None:
        return None
    # A worker that lacks the recorded class fails this workflow task, which leaves it to one that has it.
    operation = installed_operations().by_key[resolution.operation]
    request = OperationRequest.model_validate(argument)
    input = operation.input_type().model_validate(without(request.stage_context, resolution.unusable))
    return Job(request, operation, input, resolution.credentials)


def _short(text: str | None) -> str | None:
    return text and clipped(text)
