"""What goes over the wire to and from the Pipeline workflow."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from cloud_ops.core.earlier_run import EarlierRun
from cloud_ops.core.execution import Status
from orchestrator.errors import Refused
from providers.outcomes import INVALID_INPUT, Change, Notice
from runner.contract import OMITTED, Justification, Progress, Wire
from runner.identity import Identity
from runner.limits import excess
from runner.policy.contract import APPROVAL_DENIED

MAX_STAGES = 500
MAX_PIPELINE_BYTES = 1024 * 1024
MAX_EXTRAS_BYTES = 256 * 1024
# The key of `images` that applies to every stage and region.
EVERYWHERE = "*"


class PipelineRequest(Wire):
    model_config = ConfigDict(extra="forbid")

    # Spinnaker's export, a task file or a lone stage.
    pipeline: dict[str, Any] = Field(repr=False)
    parameters: dict[str, Any] = Field({}, repr=False)
    trigger: dict[str, Any] = Field({}, repr=False)
    # What a bake would have made, by "*", region, stage or "stage/region".
    images: dict[str, str] = {}
    # Stages to leave out, by refId or name.
    skip: list[str] = []
    # By refId or name, stages to leave out, each with the outputs that stand in for it.
    outputs: dict[str, dict[str, Any]] = Field({}, repr=False)
    # Only show what a run would do.
    plan: bool = False
    # An earlier run of this workflow id, whose finished stages are kept.
    resumes: str | None = None
    # What resumptions have added to `skip` and to `outputs`.
    also_skip: list[str] = []
    also_outputs: dict[str, dict[str, Any]] = Field({}, repr=False)
    # The stages of that run to run again, with all that follow them.
    rerun: list[str] = []
    actor: str | None = None
    reason: str | None = None
    # As on an operation's request. Each of the pipeline's operations inherits them.
    break_glass: Justification | None = None
    identity: Identity | None = None

    @property
    def given_outputs(self) -> dict[str, dict[str, Any]]:
        return self.outputs | self.also_outputs

    @property
    def left_out(self) -> list[str]:
        """The refIds and names of the stages that are not to run."""
        return [*self.skip, *self.also_skip, *self.given_outputs]

    def to_wire(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def check_size(self) -> None:
        if problem := size_problem(vars(self) | {"identity": None}):
            raise Refused(INVALID_INPUT, problem)


def size_problem(request: dict[str, Any]) -> str | None:
    pipeline = request.get("pipeline")
    for stages in (pipeline.get("stages"), pipeline.get("job")) if isinstance(pipeline, dict) else ():
        if isinstance(stages, list) and len(stages) > MAX_STAGES:
            return f"The pipeline has {len(stages)} stages, and the limit is {MAX_STAGES}. Split it."
    if problem := excess(pipeline, MAX_PIPELINE_BYTES):
        return f"The pipeline is {problem}. Split it."
    if problem := excess(request | {"pipeline": None}, MAX_EXTRAS_BYTES):
        return f"The parameters, trigger and outputs are {problem}. Make them smaller."
    return None


class StageStatus(StrEnum):
    """Spinnaker's words, since expressions compare with them."""

    NOT_STARTED = "NOT_STARTED"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    SKIPPED = "SKIPPED"
    FAILED_CONTINUE = "FAILED_CONTINUE"
    STOPPED = "STOPPED"
    TERMINAL = "TERMINAL"
    CANCELED = "CANCELED"

    @property
    def lets_children_run(self) -> bool:
        return self in (StageStatus.SUCCEEDED, StageStatus.SKIPPED, StageStatus.FAILED_CONTINUE)


class StageView(Wire):
    ref_id: str
    name: str
    type: str
    requisite_stage_ref_ids: list[str] = []
    status: StageStatus = StageStatus.NOT_STARTED
    detail: str = ""
    started: datetime | None = None
    ended: datetime | None = None


class StageOperation(Wire):
    operation_id: str
    # None while it runs.
    status: Status | None = None
    # Held only until the stage is done with, so that a resumed stage need not repeat what succeeded.
    output: dict[str, Any] = {}
    # If it did not succeed, what a resumed stage must finish and not repeat.
    lasting: Annotated[EarlierRun | None, OMITTED] = None


class StageRecord(StageView):
    """One item of the result's `output.stages`."""

    outputs: dict[str, Any] = {}
    operations: dict[str, StageOperation] = {}
    errors: list[Notice] = []
    left_behind: list[Change] = []
    # A denial that it met before the pipeline was resumed.
    denied_earlier: str | None = None

    @property
    def denial(self) -> str | None:
        """The latest denial that it has met, in this run or an earlier one."""
        judged = self.outputs.get("judgmentStatus") == "stop"
        denials = (error.message for error in self.errors if judged or error.code == APPROVAL_DENIED)
        return next(denials, self.denied_earlier)


class PipelineProgress(Progress):
    # An operation has none.
    stages: list[StageView] = []
    # By refId, the ids of the operations that each stage has started.
    operations: dict[str, list[str]] = {}
    # Of a canary: its output so far.
    output: dict[str, Any] = {}
