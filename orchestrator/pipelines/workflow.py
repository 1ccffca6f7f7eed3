"""The Pipeline workflow."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError

from cloud_ops.execution import Outcome, Status
from orchestrator.notifications.pipeline import Event, notify_pipeline
from orchestrator.pipelines.contract import PipelineProgress, PipelineRequest, StageStatus, StageView
from orchestrator.pipelines.definition import Header, read_definition
from orchestrator.pipelines.execution import Execution, Journal, Preparation, StageRun
from orchestrator.pipelines.outcome import outcome_of, stages_output
from orchestrator.pipelines.preparation import PREPARE_ACTIVITY, Unprepared
from orchestrator.pipelines.queue import QUEUE_STATUS_SIGNAL, QueueStatus, join_queue, leave_queue
from orchestrator.pipelines.scheduler import Scheduler, await_window
from orchestrator.pipelines.stages.catalogue import stage_type
from orchestrator.pipelines.stages.judgment import JUDGMENT, approvals_problem
from providers.outcomes import Notice
from runner import search_attributes
from runner.contract import (
    MEMO_KEY,
    PIPELINE_WORKFLOW,
    PROGRESS_QUERY,
    RESULT_FAILURE,
    RunMemo,
    WorkflowResult,
    result_of,
)
from runner.workflow_support.conditions import until_done, wait_until
from runner.workflow_support.raw_argument import any_argument_count, decoded


@workflow.defn(name=PIPELINE_WORKFLOW)
class Pipeline:
    def __init__(self) -> None:
        self._journal = Journal()
        self._digest = RunMemo(summary="pipeline")
        self._queue_status = QueueStatus()
        self._cancelled = False
        self._searchable = False
        self._execution: Execution | None = None
        self._scheduler: Scheduler | None = None

    @workflow.run
    @any_argument_count
    async def run(self, raw: RawValue) -> WorkflowResult:
        outcome = await until_done(asyncio.create_task(self._run(decoded(raw))), self._cancel)
        result = result_of(outcome, workflow.info().workflow_id, PIPELINE_WORKFLOW)
        self._record(status=result.status, left_behind=len(result.left_behind))
        if result.status is Status.WORKFLOW_FAILED:
            raise ApplicationError(result.errors[0].message, result, type=RESULT_FAILURE, non_retryable=True)
        return result

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> PipelineProgress:
        records = self._execution.records() if self._execution else []
        running = [f"{each.name}: {each.detail}" for each in records if each.status is StageStatus.RUNNING]
        return PipelineProgress(
            lines=list(self._journal.lines),
            first_line=self._journal.count - len(self._journal.lines),
            current="; ".join(running[:3]) or None,
            waiting_for=self._queue_status.behind,
            stages=[StageView(**{name: getattr(each, name) for name in StageView.model_fields}) for each in records],
        )

    @workflow.signal(name=QUEUE_STATUS_SIGNAL)
    def turn(self, turn: QueueStatus) -> None:
        if not self._queue_status.granted:
            self._queue_status = turn

    async def perform(self, run: StageRun) -> None:
        await await_window(run)
        await stage_type(run.stage.type).run(run)

    async def obstacle(self, execution: Execution) -> Notice | None:
        to_come = [run for run in execution.runs.values() if run.record.status is StageStatus.NOT_STARTED]
        asks = any(run.stage.type == JUDGMENT and run.stage.ref not in execution.skipped for run in to_come)
        return await approvals_problem() if asks else None

    async def announce(self, execution: Execution, event: Event, detail: str) -> None:
        header = execution.definition.header
        names = {"application": header.application, "name": header.name}
        await notify_pipeline(header.notifications, event, pipeline_id=execution.id, detail=detail, **names)

    def _cancel(self) -> None:
        self._cancelled = True
        if self._scheduler:
            self._scheduler.halt()

    def _record(self, **news: Any) -> None:
        digest = self._digest.model_copy(update=news)
        workflow.upsert_memo({MEMO_KEY: digest})
        if self._searchable:
            search_attributes.publish(digest)

    async def _run(self, argument: Any) -> Outcome:
        preparation = await workflow.execute_local_activity(
            PREPARE_ACTIVITY,
            Unprepared(argument=argument),
            result_type=Preparation,
            start_to_close_timeout=timedelta(minutes=2),
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=2)),
            summary="Check the pipeline",
        )
        self._searchable = preparation.searchable
        with suppress(ValueError):
            self._digest = PipelineRequest.model_validate(argument).digest()
        # A resumption that is refused hands the record on, so that it can be tried again.
        record = stages_output(preparation.earlier) if preparation.earlier else {}
        if preparation.errors:
            return Outcome(Status.FAILED, record, preparation.errors, preparation.warnings)
        request = PipelineRequest.model_validate(argument)
        self._record()
        execution = Execution(request, read_definition(request.pipeline, []), preparation, self._journal)
        self._execution, self._scheduler = execution, Scheduler(execution, self.perform)
        if obstacle := await self.obstacle(execution):
            return Outcome(Status.FAILED, record, [obstacle], preparation.warnings)
        return await self._run_in_turn(execution, self._scheduler, execution.definition.header)

    async def _run_in_turn(self, execution: Execution, scheduler: Scheduler, header: Header) -> Outcome:
        entry = await join_queue(header) if header.slots else None
        if entry:
            await wait_until(
                lambda: bool(self._queue_status.granted or self._queue_status.superseded_by or self._cancelled)
            )
        if self._cancelled or self._queue_status.superseded_by:
            outcome = outcome_of(execution, cancelled=True)
            if newer := self._queue_status.superseded_by:
                message = f"{newer} took its place in the queue. Set keepWaitingPipelines to run both."
                outcome.errors = [Notice(code="SUPERSEDED", message=message)]
        else:
            await self.announce(execution, "starting", "")
            await scheduler.run()
            outcome = outcome_of(execution, self._cancelled)
            errors = outcome.errors
            await self.announce(execution, "failed" if errors else "complete", errors[0].message if errors else "")
        if entry:
            await leave_queue(entry)
        return outcome
