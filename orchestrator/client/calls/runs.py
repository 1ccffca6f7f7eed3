"""The calls on operations and pipelines."""

from typing import Annotated, Any

from pydantic import Field

from orchestrator.client.listing import RunPage, RunQuery
from orchestrator.client.transport import Arguments, call
from orchestrator.client.views import RunStatus
from orchestrator.pipelines.contract import PipelineRequest
from runner.contract import MAX_JUSTIFICATION, Justification, OperationRequest, Wire, WorkflowResult
from runner.holds import Continue, Pause, Steered
from runner.identity import Identity
from runner.outcome.model import RunOutcome


class StartOperation(Arguments):
    request: OperationRequest
    # The idempotency key. Without one, a call that is repeated starts a second run.
    id: str | None = None
    retry_failed: bool = False


class StartPipeline(Arguments):
    request: PipelineRequest
    id: str | None = None
    retry_failed: bool = False


class RunId(Arguments):
    id: str


class RunAttempt(RunId):
    # An `attemptId` from a listing. By default, the latest.
    attempt: str | None = None


class RunExists(Wire):
    exists: bool


class Ending(Wire):
    # None while it runs.
    result: WorkflowResult | None = None


class Cancellation(Wire):
    # False if it had already ended.
    cancel_requested: bool


class Acknowledgement(Arguments):
    id: str
    actor: Annotated[str | None, Field(max_length=200)] = None
    reason: Annotated[str | None, Field(max_length=MAX_JUSTIFICATION)] = None
    # Set by `cloudops serve`, for a caller who has signed in.
    identity: Identity | None = None


class Resumption(Arguments):
    id: str
    skip: list[str] = []
    # Stages to run again though they have ended, with all that follow them.
    rerun: list[str] = []
    # By stage, outputs that stand in for it.
    outputs: dict[str, dict[str, Any]] = {}
    # These three replace the earlier run's: whoever resumes answers for what happens next.
    actor: str | None = None
    identity: Identity | None = None
    break_glass: Justification | None = None


start_operation = call("POST", "/operations", StartOperation, RunId, "runs:start_operation")
start_pipeline = call("POST", "/pipelines", StartPipeline, RunId, "pipelines:start_pipeline")
resume_pipeline = call("POST", "/pipelines/resume", Resumption, RunId, "pipelines:resume_pipeline")
list_runs = call("GET", "/runs", RunQuery, RunPage, "runs:list_runs")
exists = call("GET", "/runs/exists", RunId, RunExists, "runs:exists")
status = call("GET", "/runs/status", RunAttempt, RunStatus, "runs:status")
outcome = call("GET", "/runs/outcome", RunAttempt, RunOutcome, "runs:outcome")
result = call("GET", "/runs/result", RunId, Ending, "runs:result")
cancel = call("POST", "/runs/cancel", RunId, Cancellation, "runs:cancel", stores_text=False)
pause = call("POST", "/runs/pause", Pause, Steered, "runs:pause")
continue_run = call("POST", "/runs/continue", Continue, Steered, "runs:continue_run")
acknowledge = call("POST", "/runs/acknowledge", Acknowledgement, RunId, "runs:acknowledge")
