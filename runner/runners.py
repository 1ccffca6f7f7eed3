"""The one interface that hides which engine runs an operation, and the engine that is ours."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Protocol

from temporalio import workflow

from cloud_ops.core.context import Context
from cloud_ops.core.execution import Outcome, Status, execute
from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.gate import Gate
from cloud_ops.core.holds import Holds
from cloud_ops.core.inputs import OperationInput
from cloud_ops.core.mode import Mode
from cloud_ops.core.operation import CloudOperation, Credentials
from cloud_ops.core.registry import OperationClass
from cloud_ops.operations.service.operation import ServiceOperation
from cloud_ops.operations.wrong_provider import point_to_ecs
from providers.outcomes import INVALID_INPUT, Notice
from runner.asked_at import asked_at
from runner.contract import OperationRequest
from runner.identity import identity_of
from runner.lock.holder import LockHolder
from runner.lock.messages import ClusterKey
from runner.outcome.mended import Mended, report_mended
from runner.policy.preview import Preview
from runner.stage_context import listed_services, names_provider, regions_of
from runner.steps.runtime import TemporalRuntime

# Looking for more mistakes in a request is a courtesy, and must not hold up the answer.
PREFLIGHT_SECONDS = 5


class CloudOperationRunner(Protocol):
    async def clusters(self) -> list[ClusterKey]:
        """What to lock first."""

    async def preflight(self, known: list[Notice], any_refusal: bool = False) -> list[Notice]:
        """Mistakes in the request, beyond those known, that can be found without changing anything."""

    async def run(self) -> Outcome: ...

    def quiet_seconds(self) -> float:
        """How long the next holder of the lock must wait, to be sure of seeing what this one did."""


@dataclass(frozen=True)
class Job:
    request: OperationRequest
    operation: OperationClass
    input: OperationInput
    credentials: Credentials
    deploy_refused_at: datetime | None = None

    @property
    def mode(self) -> Mode:
        request = self.request
        return Mode(atomic=request.atomic, plan=request.plan, force=request.force, earlier=request.earlier)


class TemporalRunner:
    """Runs the operation in this workflow, with our own steps."""

    def __init__(self, runtime: TemporalRuntime, job: Job) -> None:
        self._job = job
        self._timing = runtime.timing
        self._stopped_deploys: list[str] = []
        self._operation = self._instantiate(job.mode, runtime)

    async def clusters(self) -> list[ClusterKey]:
        job = self._job
        pairs = await self._operation.clusters(job.input, job.credentials)
        return [
            ClusterKey(job.credentials.account_id, region, name, self._operation.lock_scope(region, name))
            for region, name in pairs
        ]

    async def preflight(self, known: list[Notice], any_refusal: bool = False) -> list[Notice]:
        """Plans the operation, for the mistakes that only the cloud can show, such as a missing image."""
        job, runtime = self._job, TemporalRuntime()
        runtime.timing = self._timing
        runtime.give_up_at = workflow.now() + timedelta(seconds=PREFLIGHT_SECONDS)
        outcome = await execute(self._instantiate(replace(job.mode, plan=True), runtime), job.input, job.credentials)
        if any_refusal and outcome.status is Status.FAILED:
            if job.operation.role != "rollback":
                return outcome.errors
            # Where a rollback goes depends on the deploy that it is about to stop. What it names does not.
            return [
                error
                for error in outcome.errors
                if error.field not in (None, "service", "cluster") and error.code != "AMBIGUOUS"
            ]
        blamed = {(error.field or "").partition(".")[0] for error in known}
        return [error for error in outcome.errors if error.code == INVALID_INPUT and error.field not in blamed]

    async def preview(self, runtime: TemporalRuntime, preview: Preview) -> None:
        """Plans the operation, for the account's policy to judge."""
        job = self._job
        operation = self._instantiate(replace(job.mode, plan=True), runtime)
        operation.context.gate = preview
        preview.outcome = await execute(operation, job.input, job.credentials)

    def submit_to(self, gate: Gate) -> None:
        self._operation.context.gate = gate

    def answer_to(self, holds: Holds) -> None:
        self._operation.context.holds = holds

    def hear_from(self, locks: LockHolder) -> None:
        """Lets the operation know what happens in the queue before it has the lock."""
        locks.role = None if self._job.request.atomic else self._job.operation.role
        self._operation.context.changed_by_preemptors = locks.changed_by_preemptors
        self._stopped_deploys = self._operation.context.stopped_deploys = locks.stopped_deploys

    async def run(self) -> Outcome:
        job = self._job
        outcome = await execute(self._operation, job.input, job.credentials)
        if not names_provider(job.request.stage_context):
            await point_to_ecs(self._operation, job.input, job.credentials, outcome)
        if outcome.status is Status.SUCCEEDED and not outcome.left_behind:
            await self._report_mended()
        return outcome

    async def _report_mended(self) -> None:
        operation = self._operation
        if isinstance(operation, ServiceOperation) and (run_ids := operation.mended_runs()) and not began_before_v3():
            bag, places = self._job.request.stage_context, sorted(each.key for each in operation.regions_read)
            everywhere = not any(map(regions_of, [bag, *listed_services(bag)]))
            await report_mended(Mended(run_ids=run_ids, places=places, everywhere=everywhere))

    def quiet_seconds(self) -> float:
        return self._operation.context.seconds_until_quiet()

    def _instantiate(self, mode: Mode, runtime: TemporalRuntime) -> CloudOperation[Any, Any]:
        job, run_id = self._job, workflow.info().first_execution_run_id
        context = Context(runtime, run_id, mode, runtime.timing, job.input.stage_timeout_ms / 1000)
        context.actor = identity_of(job.request.identity, job.request.actor).name
        context.asked_at, context.stopped_deploys = asked_at(job.request), self._stopped_deploys
        context.deploy_refused_at = job.deploy_refused_at
        return job.operation(context)
