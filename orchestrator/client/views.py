"""What `status` and `list` say about a run."""

from datetime import datetime
from typing import TYPE_CHECKING, Self

from cloud_ops.core.execution import Status
from orchestrator.pipelines.contract import PipelineProgress
from providers.watching import WatchProgress
from runner.contract import MEMO_KEY, PIPELINE_WORKFLOW, RunMemo, Wire, WorkflowResult

if TYPE_CHECKING:
    from temporalio.client import WorkflowExecution

RUNNING = "RUNNING"


class RunSummary(Wire):
    operation_id: str
    # RUNNING, or the result's status.
    status: str
    summary: str
    application: str | None = None
    account: str | None = None
    engine: str | None = None
    actor: str | None = None
    reason: str | None = None
    started: datetime
    ended: datetime | None = None
    # Something was left behind, or the state is unknown.
    needs_attention: bool = False
    # Who said that this had been dealt with. It then needs no attention.
    acknowledged_by: str | None = None
    # A run that is retried or resumed keeps its id, and each attempt has one of these.
    attempt_id: str | None = None
    is_pipeline: bool = False
    # The id of the run that started this one, such as its pipeline.
    part_of: str | None = None
    # What its request names. `*` among a pipeline's accounts is an expression.
    accounts: list[str] = []
    services: list[str] = []
    regions: list[str] = []
    images: list[str] = []

    @property
    def failed(self) -> bool:
        return self.status in (Status.FAILED, Status.WORKFLOW_FAILED)

    @property
    def is_plan(self) -> bool:
        return self.summary.startswith("plan ")

    @property
    def is_change(self) -> bool:
        """It is neither a plan nor the listing that `cloudops versions` runs."""
        return not self.is_plan and self.summary.partition(" ")[0] != "listVersions"

    @classmethod
    async def of(cls, run: "WorkflowExecution") -> Self:
        memo = await run.memo_value(MEMO_KEY, RunMemo(), type_hint=RunMemo)
        running = run.status is not None and run.status.name == RUNNING
        return cls(
            operation_id=run.id,
            status=RUNNING if running else memo.status or Status.WORKFLOW_FAILED,
            summary=memo.summary or run.workflow_type,
            application=memo.application,
            account=memo.account,
            engine=memo.engine,
            actor=memo.actor,
            reason=memo.reason,
            started=run.start_time,
            ended=run.close_time,
            needs_attention=not running and (memo.left_behind > 0 or memo.status is None),
            attempt_id=run.run_id,
            is_pipeline=run.workflow_type == PIPELINE_WORKFLOW,
            part_of=run.parent_id and (run.root_id or run.parent_id),
            accounts=memo.accounts or ([memo.account] if memo.account else []),
            services=memo.services or [],
            regions=memo.regions or [],
            images=memo.images or [],
        )


class Activity(Wire):
    """The step under way."""

    name: str
    attempt: int
    last_error: str | None = None
    detail: str | None = None


class RunStatus(RunSummary):
    # None when the run has ended, or no worker answered.
    progress: PipelineProgress | None = None
    activity: Activity | None = None
    # Why workers cannot carry the run on, if they are trying and failing.
    workflow_task_failure: str | None = None
    # One for each region that is being watched just now, in this run or in a pipeline's operations.
    watches: list[WatchProgress] = []
    result: WorkflowResult | None = None


def current_step(status: RunStatus) -> str:
    if failure := status.workflow_task_failure:
        return f"Workers cannot carry this run on, and keep trying: {failure}"
    if status.progress is None:
        return "No worker is answering. The run goes on once there is one: start it with `cloudops worker`."
    if status.progress.waiting_for and status.progress.stages:
        return f"Waiting for an earlier run of this pipeline, {status.progress.waiting_for}"
    if status.progress.waiting_for:
        return f"Waiting for the cluster lock, which {status.progress.waiting_for} holds"
    if holds := status.progress.holds:
        return f"Held for `{holds[0].command}`"
    text = status.progress.current or "Starting"
    if activity := status.activity:
        text += f": {activity.detail}" if activity.detail else ""
        text += f" (attempt {activity.attempt}; last error: {activity.last_error})" if activity.last_error else ""
    return text
