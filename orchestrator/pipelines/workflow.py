"""The Pipeline workflow."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy

from cloud_ops.core.execution import Outcome, Status
from cloud_ops.core.formats import adopt_format
from orchestrator.notifications.pipeline import Event, notify_pipeline
from orchestrator.pipelines.contract import PipelineProgress, PipelineRequest, StageStatus, StageView
from orchestrator.pipelines.definition import Header, read_definition
from orchestrator.pipelines.execution import Execution, Preparation, StageRun, with_names
from orchestrator.pipelines.memo import pipeline_memo
from orchestrator.pipelines.outcome import outcome_of, stages_output
from orchestrator.pipelines.planning import Planner
from orchestrator.pipelines.preparation import PREPARE_ACTIVITY, Unprepared
from orchestrator.pipelines.queue import QUEUE_STATUS_SIGNAL, QueueMember, QueueStatus
from orchestrator.pipelines.scheduler import Scheduler, await_window
from orchestrator.pipelines.stages.catalogue import stage_type
from orchestrator.pipelines.stages.held_plans import plan_for_approval
from orchestrator.pipelines.stages.policy_fields import JUDGMENT, irregularities, policy_fields_for
from providers.outcomes import Notice
from runner.approvals.asking import approvals_problem
from runner.contract import (
    PIPELINE_WORKFLOW,
    PROGRESS_QUERY,
    RunMemo,
    WorkflowResult,
    result_of,
)
from runner.workflow_support.conditions import until_done
from runner.workflow_support.ending import finish_run, record_memo
from runner.workflow_support.progress_log import ProgressLog
from runner.workflow_support.raw_argument import any_argument_count, decoded


@workflow.defn(name=PIPELINE_WORKFLOW)
class Pipeline:
    """Checks a pipeline, waits its turn, and runs its stages. Each cloud operation is a child workflow."""

    def __init__(self) -> None:
        self._log = ProgressLog()
        self._memo = RunMemo(summary="pipeline")
        self._queue = QueueMember()
        self._cancelled = False
        self._searchable = False
        self._execution: Execution | None = None
        self._scheduler: Scheduler | None = None

    @workflow.run
    @any_argument_count
    async def run(self, raw: RawValue) -> WorkflowResult:
        outcome = await until_done(asyncio.create_task(self._run(decoded(raw))), self._cancel)
        result = result_of(outcome, workflow.info().workflow_id, PIPELINE_WORKFLOW)
        return finish_run(result, self._memo, searchable=self._searchable)

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> PipelineProgress:
        records = self._execution.records() if self._execution else []
        running = [f"{each.name}: {each.detail}" for each in records if each.status is StageStatus.RUNNING]
        progress = self._log.progress("; ".join(running[:3]) or None, self._queue.status.behind)
        return PipelineProgress(
            **progress.model_dump(),
            stages=[StageView(**{name: getattr(each, name) for name in StageView.model_fields}) for each in records],
            operations={
                ref: [each.operation_id for each in run.operations.values()]
                for ref, run in (self._execution.runs if self._execution else {}).items()
                if run.operations
            },
        )

    @workflow.signal(name=QUEUE_STATUS_SIGNAL)
    def queue_status(self, status: QueueStatus) -> None:
        self._queue.on_status(status)

    async def perform(self, run: StageRun) -> None:
        run.policy_fields = partial(policy_fields_for, run)
        run.before_operating = partial(plan_for_approval, run)
        await await_window(run)
        await stage_type(run.stage.type).run(run)

    async def obstacle(self, execution: Execution) -> Notice | None:
        to_come = [run for run in execution.runs.values() if run.record.status is StageStatus.NOT_STARTED]
        asks = any(run.stage.type == JUDGMENT and run.stage.ref not in execution.skipped for run in to_come)
        return await approvals_problem() if asks else None

    async def announce(self, execution: Execution, event: Event, detail: str) -> None:
        header = execution.definition.header
        names = {"application": header.application, "name": header.name}
        detail = " ".join([*irregularities(execution), detail]).strip()
        await notify_pipeline(header.notifications, event, pipeline_id=execution.id, detail=detail, **names)

    def _cancel(self) -> None:
        self._cancelled = True
        if self._scheduler:
            self._scheduler.halt()

    async def _run(self, argument: Any) -> Outcome:
        preparation = await workflow.execute_local_activity(
            PREPARE_ACTIVITY,
            Unprepared(argument=argument),
            result_type=Preparation,
            start_to_close_timeout=timedelta(minutes=2),
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=2)),
            summary="Check the pipeline",
        )
        adopt_format(preparation.format)
        self._searchable = preparation.searchable
        with suppress(ValueError):
            self._memo = pipeline_memo(PipelineRequest.model_validate(argument), preparation.names)
        # A resumption that is refused hands the record on, so that it can be tried again.
        record = stages_output(preparation.earlier) if preparation.earlier else {}
        if preparation.errors:
            return Outcome(Status.FAILED, record, preparation.errors, preparation.warnings)
        request = PipelineRequest.model_validate(argument)
        record_memo(self._memo, searchable=self._searchable)
        definition = with_names(read_definition(request.pipeline, []), preparation.names)
        execution = Execution(request, definition, preparation, self._log)
        if request.plan:
            return await self._plan(execution)
        self._execution, self._scheduler = execution, Scheduler(execution, self.perform)
        if obstacle := await self.obstacle(execution):
            return Outcome(Status.FAILED, record, [obstacle], preparation.warnings)
        return await self._run_in_turn(execution, self._scheduler, execution.definition.header)

    async def _plan(self, execution: Execution) -> Outcome:
        """A plan joins no queue and notifies nobody."""
        planner = Planner(execution)
        self._execution, self._scheduler = execution, planner
        if not self._cancelled:
            await planner.run()
        return planner.add_writes(outcome_of(execution, self._cancelled))

    async def _run_in_turn(self, execution: Execution, scheduler: Scheduler, header: Header) -> Outcome:
        if header.slots:
            await self._queue.take_turn(header, lambda: self._cancelled)
        if self._cancelled or self._queue.status.superseded_by:
            outcome = outcome_of(execution, cancelled=True)
            if newer := self._queue.status.superseded_by:
                message = f"{newer} took its place in the queue. Set keepWaitingPipelines to run both."
                outcome.errors = [Notice(code="SUPERSEDED", message=message)]
        else:
            await self.announce(execution, "starting", "")
            await scheduler.run()
            outcome = outcome_of(execution, self._cancelled)
            errors = outcome.errors
            await self.announce(execution, "failed" if errors else "complete", errors[0].message if errors else "")
        await self._queue.leave()
        return outcome
