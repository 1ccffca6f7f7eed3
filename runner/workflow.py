"""The one workflow that runs every operation."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, ValidationError
from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy

from cloud_ops.compat.accepted_input import parse_accepted
from cloud_ops.core.execution import Outcome, Status, outcome_from_exception
from cloud_ops.core.formats import adopt_format
from cloud_ops.core.registry import installed_operations
from cloud_ops.core.runtime import Interrupted
from providers.outcomes import OperationFailed
from runner.clouddriver.runner import ClouddriverRunner
from runner.contract import (
    PROGRESS_QUERY,
    RUNNER_WORKFLOW,
    Engine,
    OperationRequest,
    Progress,
    RunMemo,
    WorkflowResult,
    result_of,
)
from runner.holds import CONTINUE_UPDATE, PAUSE_UPDATE, Continue, Pause, Steered
from runner.lock.holder import LockHolder
from runner.lock.messages import STATUS_SIGNAL, LockStatus
from runner.metrics import count_operation
from runner.oversight import ChangeOversight, Oversight
from runner.refused_deploys import note_if_refused
from runner.resolver import Resolution
from runner.runners import CloudOperationRunner, Job, TemporalRunner
from runner.stage_context import memo_of, without
from runner.steering import Steering
from runner.steps.runtime import UNANSWERED_SIGNAL, TemporalRuntime
from runner.workflow_support.conditions import until_done, wait_until
from runner.workflow_support.ending import finish_run, record_memo, recorded_memo
from runner.workflow_support.raw_argument import any_argument_count, decoded

RESOLVE_ACTIVITY = "ResolveOperation"
log = workflow.LoggerAdapter(logging.getLogger(__name__), None)
log.workflow_info_on_message = False


class Unresolved(BaseModel):
    argument: Any
    pinned: Engine | None = None


@workflow.defn(name=RUNNER_WORKFLOW)
class UntypedCloudOperationRunner:
    """Resolves a request, takes its locks, runs it on the chosen engine, and ends with a `WorkflowResult`."""

    def __init__(self) -> None:
        self._runtime = TemporalRuntime()
        self._locks = LockHolder(self._runtime)
        self._steering = Steering(self._runtime.log)
        self._memo = RunMemo()
        self._searchable = False
        self._type_label = "other"

    @workflow.run
    @any_argument_count
    async def run(self, raw: RawValue) -> WorkflowResult:
        argument = decoded(raw)
        work = asyncio.create_task(self._run(argument))
        outcome = await until_done(work, lambda: self._runtime.interrupt(Interrupted()))
        if not workflow.all_handlers_finished():
            await wait_until(workflow.all_handlers_finished)
        named = argument.get("operationType") if isinstance(argument, dict) else None
        result = result_of(outcome, workflow.info().workflow_id, named[:200] if isinstance(named, str) else "")
        self._runtime.current = None
        self._announce(result)
        return finish_run(result, self._current_memo(), searchable=self._searchable)

    @workflow.query(name=PROGRESS_QUERY)
    def progress(self) -> Progress:
        return self._steering.shown_in(self._runtime.log.progress(self._runtime.current, self._locks.waiting_for))

    @workflow.update(name=PAUSE_UPDATE)
    async def pause(self, request: Pause) -> Steered:
        return await self._steering.answer_pause(request)

    @workflow.update(name=CONTINUE_UPDATE)
    async def go_on(self, request: Continue) -> Steered:
        return await self._steering.answer_continue(request)

    @workflow.signal(name=STATUS_SIGNAL)
    def lock_status(self, status: LockStatus) -> None:
        self._locks.on_status(status)

    @workflow.signal(name=UNANSWERED_SIGNAL)
    def write_unanswered(self, summary: str) -> None:
        self._runtime.unanswered.add(summary)

    async def _run(self, argument: Any) -> Outcome:
        resolution = await workflow.execute_local_activity(
            RESOLVE_ACTIVITY,
            Unresolved(argument=argument, pinned=recorded_memo().engine),
            result_type=Resolution,
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=RetryPolicy(maximum_interval=timedelta(minutes=2)),
            summary="Check the request and choose the operation",
        )
        adopt_format(resolution.format)
        outcome = await self._run_resolved(argument, resolution)
        await note_if_refused(resolution.notes_refusal_as, outcome)
        return outcome

    async def _run_resolved(self, argument: Any, resolution: Resolution) -> Outcome:
        self._runtime.timing = resolution.timing
        self._searchable = resolution.searchable
        job = _job(argument, resolution)
        ours = TemporalRunner(self._runtime, job) if job else None
        runner: CloudOperationRunner | None = ours
        if ours and resolution.engine is not Engine.CLOUDDRIVER:
            ours.hear_from(self._locks)
        self._type_label = job.operation.operation_type if job else self._type_label
        with suppress(ValidationError):
            self._memo = memo_of(OperationRequest.model_validate(argument))
        if resolution.errors:
            errors = resolution.errors + (await runner.preflight(resolution.errors) if runner else [])
            return Outcome(Status.FAILED, errors=errors, warnings=resolution.warnings)
        request = OperationRequest.model_validate(argument)
        if resolution.engine is Engine.CLOUDDRIVER:
            runner = ClouddriverRunner(self._runtime, request, resolution.clusters, twin=runner)
        assert runner
        record_memo(self._current_memo(resolution.engine), searchable=self._searchable, if_changed=True)
        self._memo.engine = resolution.engine or Engine.TEMPORAL
        log.info("Started: %s", self._memo.summary, extra={"fields": {"actor": self._memo.actor}})
        oversight = Oversight()
        if resolution.policy and not (job and job.operation.read_only and runner is ours):
            oversight = ChangeOversight(self._runtime, request, resolution, ours, self._memo, self._steering)
        outcome = await self._run_locked(runner, request, oversight, bool(job and job.input.names_a_version))
        outcome.warnings = resolution.warnings + outcome.warnings
        return outcome

    async def _run_locked(
        self, runner: CloudOperationRunner, request: OperationRequest, oversight: Oversight, may_be_mistaken: bool
    ) -> Outcome:
        """A rollback stops deploys as it joins the queue, so one that `may_be_mistaken` is checked first."""
        rolls_back = self._locks.role == "rollback"
        stops_others = request.preempt or (rolls_back and may_be_mistaken)

        async def refuse_bad_input() -> None:
            oversight.expect_wait()
            if (stops_others or not rolls_back) and (problems := await runner.preflight([], any_refusal=stops_others)):
                raise OperationFailed.of(problems)

        try:
            await oversight.begin()
            if stops_others and not request.plan:
                # Nobody's deploy is stopped half done for a request that was going to fail anyway.
                await refuse_bad_input()
            if not request.plan:
                before_waiting = None if stops_others else refuse_bad_input
                await self._locks.acquire(await oversight.admit(runner), request.preempt, before_waiting)
                await oversight.before_change()
            outcome = await runner.run()
        except Exception as error:
            outcome = outcome_from_exception(error)
        await oversight.after_change(outcome)
        outcome.warnings += self._locks.warnings()
        await self._locks.release(runner.quiet_seconds(), outcome.changes)
        return outcome

    def _current_memo(self, engine: Engine | None = None) -> RunMemo:
        recorded = recorded_memo()
        memo = self._memo if self._memo.summary else recorded
        # A retry that is refused must not free the next one to go elsewhere.
        return memo.model_copy(update={"engine": engine or memo.engine or recorded.engine})

    def _announce(self, result: WorkflowResult) -> None:
        engine = self._memo.engine or "none"
        count_operation(result, self._type_label, str(engine))
        codes = [error.code for error in result.errors]
        fields = {"status": result.status, "engine": engine, "errors": codes, "leftBehind": len(result.left_behind)}
        log.info("Ended: %s", self._memo.summary, extra={"fields": fields})


def _job(argument: Any, resolution: Resolution) -> Job | None:
    if resolution.operation is None or resolution.credentials is None:
        return None
    # A worker that lacks the recorded class fails this workflow task, which leaves it to one that has it.
    operation = installed_operations().by_key[resolution.operation]
    request = OperationRequest.model_validate(argument)
    input = parse_accepted(operation.input_type(), without(request.stage_context, resolution.unusable))
    return Job(request, operation, input, resolution.credentials, resolution.deploy_refused_at)
