"""The `manualJudgment` stage: it asks the approvals service, and waits for the answer."""

import asyncio
import hashlib
import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError
from temporalio import workflow
from temporalio.exceptions import NexusOperationError
from temporalio.exceptions import TimeoutError as TemporalTimeout

from cloud_ops.inputs import Fields
from cloud_ops.stray_keys import judge_stray_keys
from orchestrator.notifications.message import tidy
from orchestrator.notifications.pipeline import slack_channels
from orchestrator.pipelines.execution import StageRun
from orchestrator.pipelines.findings import StageCheck
from orchestrator.pipelines.stages.base import StageType
from providers.outcomes import Notice, OperationFailed, invalid
from runner.approvals import contract, reachability
from runner.approvals.contract import Approval, ApprovalRequest, Approvals, ApprovalStatus
from runner.approvals.wording import approve_command, outcome_phrase

JUDGMENT = "manualJudgment"


# How long past its expiry a stage waits to be told the outcome. A shared approval may have been given longer by
# another caller, so there the stage's own limit is what ends the wait.
OWN_GRACE = timedelta(minutes=5)
SHARED_GRACE = timedelta(seconds=5)
ACCEPT_WITHIN = timedelta(hours=2)
WITHDRAW_SECONDS = 5


def _values(given: Any) -> Any:
    """Reads a list of choices. Spinnaker writes [{value: x}], and leaves blank rows in."""
    listed = given if isinstance(given, list) else [given]
    values = (each.get("value", each or None) if isinstance(each, dict) else each for each in listed)
    return [str(value).lower() if isinstance(value, bool) else value for value in values if value not in (None, "")]


Values = Annotated[contract.Names, BeforeValidator(_values)]


class JudgmentFields(Fields):
    name: str | None = None
    approval_key: contract.Name | None = None
    subject: contract.Subject | None = None
    instructions: contract.Instructions | None = None
    approvers: Values = []
    # There is no directory of roles, so each counts as an approver's name. Ignoring them would let anyone decide.
    selected_stage_roles: Values = []
    judgment_inputs: Values = []
    notifications: Any = None
    stage_timeout_ms: Annotated[int, Field(gt=1, le=contract.MAX_EXPIRY_SECONDS * 1000)] = (
        contract.DEFAULT_EXPIRY_SECONDS * 1000
    )


@dataclass(frozen=True)
class Judgment:
    approved: bool
    reason: str
    context: dict[str, Any] = field(default_factory=dict)


def judgment_problems(stage: dict[str, Any]) -> list[Notice]:
    """What is wrong with the stage's fields, once its expressions have been evaluated. Needs no workflow."""
    problems = [notice for is_error, notice in judge_stray_keys(JudgmentFields, stage, ()) if is_error]
    try:
        JudgmentFields.model_validate(stage)
    except ValidationError as error:
        for each in error.errors():
            path = ".".join(map(str, each["loc"]))
            problems.append(invalid(path, f"{path}: {each['msg']}."))
    # An expression that came out empty must not open the approval to everyone.
    for name, nobody_meant in (("approvers", ([],)), ("selectedStageRoles", ([], None))):
        if stage.get(name, []) not in nobody_meant and not _values(stage[name]):
            problems.append(invalid(name, f"{name} is blank. Name someone, or leave the field out."))
    return problems


def approval_key(stage: dict[str, Any], *, pipeline_id: str, ref_id: str) -> str:
    """The key to decide this stage by. An id can be run again, so a stage's own key also depends on the run."""
    if stage.get("approvalKey") not in (None, ""):
        return str(stage["approvalKey"]).strip()
    run = hashlib.sha256(f"{workflow.info().first_execution_run_id}/{ref_id}".encode(errors="replace")).hexdigest()
    return re.sub(r"[^A-Za-z0-9._]+", "-", f"{pipeline_id[:120]}-{ref_id[:40]}-{run[:8]}").lstrip("-")


async def approvals_problem() -> Notice | None:
    """Why a pipeline that needs approvals should not start."""
    status = await reachability.look_up_endpoint()
    if status.endpoint == "missing":
        return reachability.missing_endpoint()
    return None if status.endpoint == "here" else await reachability.probe(status.answer_seconds)


async def judge(stage: dict[str, Any], *, pipeline_id: str, ref_id: str, requester: str) -> Judgment:
    """Waits for the decision. Every failure is a judgment that is not approved; only cancellation is raised."""
    if problems := judgment_problems(stage):
        return Judgment(False, " ".join(problem.message for problem in problems))
    request = _request(stage, pipeline_id, ref_id, requester)
    context = {"approvalKey": request.key}
    # The pipeline's own check may be days old.
    if (await reachability.look_up_endpoint()).endpoint == "missing":
        return Judgment(False, reachability.missing_endpoint().message, context)
    try:
        approval = await _outcome(request)
    except NexusOperationError as error:
        if isinstance(error.__cause__, TemporalTimeout):
            reason = f"The wait for the approval {request.key} expired with no decision."
        else:
            cause = reachability.root_cause(error)
            reason = f"The approval {request.key} gave no decision: {getattr(cause, 'message', cause)}"
        return Judgment(False, reason, context)
    approved = approval.status is ApprovalStatus.APPROVED
    return Judgment(approved, f"The approval {request.key} {outcome_phrase(approval)}.", context | _context(approval))


def _request(bag: dict[str, Any], pipeline_id: str, ref_id: str, requester: str) -> ApprovalRequest:
    stage = JudgmentFields.model_validate(bag)
    own_subject = tidy([f"{(stage.name or 'Manual judgment')[:200]} in the pipeline {pipeline_id[:200]}"])[0]
    return ApprovalRequest(
        key=stage.approval_key or approval_key(bag, pipeline_id=pipeline_id, ref_id=ref_id),
        requester=next(iter(tidy([requester.strip()[: contract.MAX_NAME]])), "unknown"),
        subject=stage.subject or stage.approval_key or own_subject,
        instructions=stage.instructions,
        approvers=stage.approvers or stage.selected_stage_roles,
        inputs=stage.judgment_inputs,
        channels=slack_channels(stage.notifications)[: contract.MAX_CHANNELS],
        expires_in_seconds=stage.stage_timeout_ms / 1000,
        withdraw_on_cancel=stage.approval_key is None,
    )


async def _outcome(request: ApprovalRequest) -> Approval:
    own = request.withdraw_on_cancel
    limit = timedelta(seconds=request.expires_in_seconds) + (OWN_GRACE if own else SHARED_GRACE)
    cancellation = workflow.NexusOperationCancellationType
    call = asyncio.ensure_future(
        reachability.approvals().execute_operation(
            Approvals.request_approval,
            request,
            schedule_to_close_timeout=limit,
            schedule_to_start_timeout=min(limit, ACCEPT_WITHIN),
            cancellation_type=cancellation.WAIT_REQUESTED if own else cancellation.ABANDON,
        )
    )
    # Marks its error as seen, for when nobody is left to await it.
    call.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        return await asyncio.shield(call)
    except asyncio.CancelledError:
        # A pipeline that closed at once would take the cancellation with it; one that waited might wait for ever.
        call.cancel()
        await workflow.wait([call], timeout=WITHDRAW_SECONDS)
        raise


def _context(approval: Approval) -> dict[str, Any]:
    if approval.decided_by is None or approval.decided_at is None:
        return {}
    return {
        "judgmentStatus": "continue" if approval.status is ApprovalStatus.APPROVED else "stop",
        "judgmentInput": approval.input,
        "lastModifiedBy": approval.decided_by,
        "decidedBy": approval.decided_by,
        "decidedAt": approval.decided_at.isoformat(),
        "decisionReason": approval.reason,
    }


class JudgmentStage(StageType):
    def check(self, check: StageCheck) -> None:
        check.report(judgment_problems(check.context), check.context)

    async def run(self, run: StageRun) -> None:
        stage, id, ref = run.context() | {"name": run.stage.name}, run.execution.id, run.stage.ref
        key = run.record.outputs["approvalKey"] = approval_key(stage, pipeline_id=id, ref_id=ref)
        run.say(f"waiting for `{approve_command(key)}`")
        deciding = asyncio.create_task(judge(stage, pipeline_id=id, ref_id=ref, requester=run.actor or "unknown"))
        judgment = await run.unless_stopped(deciding)
        run.record.outputs |= judgment.context
        if not judgment.approved:
            raise OperationFailed("NOT_APPROVED", judgment.reason)
        run.record.detail = judgment.reason
