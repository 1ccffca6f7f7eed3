"""What a pipeline tells the runner and its approvers: its stages in an account, and the images that they ship.

What it foresees of later stages is only ever used to ask about more at once. A stage that turns out to do something
else is asked about again.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from temporalio import workflow

from orchestrator.pipelines.canary import groups
from orchestrator.pipelines.canary.config import Deployments
from orchestrator.pipelines.children import PolicyFields, operation_request
from orchestrator.pipelines.contract import StageStatus
from orchestrator.pipelines.execution import Execution, StageRun
from orchestrator.pipelines.expressions.evaluation import render
from orchestrator.pipelines.expressions.syntax import ExpressionError, has_expression
from orchestrator.pipelines.images import FINDERS, image_for, with_image
from orchestrator.pipelines.stages.canary import given_image
from orchestrator.pipelines.stages.cloud import DEPLOYS, by_region, listed_clusters
from providers.outcomes import OperationFailed
from runner.approvals.contract import ApprovalScope
from runner.contract import ApprovalSubject, Judged, PipelineOrigin
from runner.history.notes import MAX_TEXT
from runner.policy.approval import MAX_LINE
from runner.policy.approval_subjects import combined, covers, shipment_of
from runner.stage_context import account_of, regions_of, summarize

JUDGMENT = "manualJudgment"
CANARY = "kayentaCanary"
MAX_LISTED = 100
SIZES = ("min", "desired", "max")
# A judgment's scope, and the lines that tell of its stages.
ShownScope = tuple[ApprovalScope, list[str]]


def policy_fields_for(run: StageRun, bag: dict[str, Any]) -> PolicyFields:
    execution, account = run.execution, account_of(bag)
    policy_fields = PolicyFields(identity=execution.request.identity, break_glass=execution.request.break_glass)
    asked, shown = execution.held_plans.get(run.stage.ref, (None, None))
    policy_fields.shown = shown if asked == asked_of(bag) else None
    judged = _judged(run)
    if not (execution.preparation.governed or judged):
        return policy_fields
    origin = policy_fields.origin = PipelineOrigin(
        id=execution.id,
        run_id=workflow.info().run_id,
        started=workflow.info().workflow_start_time,
        skipped=execution.skipped_names()[:MAX_LISTED],
        judged=judged,
        denial=_standing_denial(execution),
    )
    if account in execution.preparation.approval_accounts and run.stage.type not in FINDERS:
        origin.stage, origin.shipment = run.stage.ref, _shipment_with(run, bag)
        origin.judgments = _judgments_before(run)
    return policy_fields


def asked_of(bag: dict[str, Any]) -> list[Any]:
    """What must be the same for a plan of the stage that was made ahead to be a plan of this operation."""
    return [
        account_of(bag),
        regions_of(bag),
        *map(bag.get, ("service", "services", "fromAccount", "ecsCluster", "image", "container", *SIZES)),
    ]


def _shipment_with(run: StageRun, bag: dict[str, Any]) -> ApprovalSubject:
    """What has been asked about already, if it covers this operation. Otherwise, this and all that is still to come."""
    execution, account, own = run.execution, account_of(bag), _shipment(run, bag)
    asked = execution.shipments.setdefault(account, [])
    if earlier := next((each for each in asked if covers(each, own)), None):
        return earlier
    to_come = [each for each in execution.runs.values() if not each.record.status.lets_children_run]
    later = (_shipment(each, bag) for each in to_come for bag in foreseen(each, run) if account_of(bag) == account)
    asked.append(combined([own, *later]))
    return asked[-1]


def judgment_scope(run: StageRun) -> ShownScope | None:
    """What a yes would allow, and the lines that say so: the stages that follow, as far as the next judgment."""
    execution, graph = run.execution, run.execution.definition.graph
    if not (protected := execution.preparation.approval_accounts):
        return None
    following = [
        each for ref in graph.descendants(run.stage.ref) if run in nearest_judgments(each := execution.runs[ref])
    ]
    covered = [(each, bag) for each in following for bag in foreseen(each, run) if account_of(bag) in protected]
    if not covered:
        return None
    shipment = combined(_shipment(*each) for each in covered)
    scope = ApprovalScope(
        run=execution.id,
        accounts=sorted({account_of(bag) for _, bag in covered}),
        skipped=execution.skipped_names()[:MAX_LISTED],
        **shipment.model_dump(exclude={"lines"}),
    )
    return scope, shipment.lines


def irregularities(execution: Execution) -> Iterator[str]:
    """What a notification must say, lest "succeeded" be read as "passed every stage"."""
    if skipped := execution.skipped_names():
        yield f"Skipped on request: {', '.join(skipped)}."
    for record in execution.records():
        if record.denied_earlier:
            yield f"Before it was resumed: {record.denied_earlier}"
    if execution.request.break_glass:
        yield f"Break-glass: {execution.request.break_glass}"


def _standing_denial(execution: Execution) -> str | None:
    """A policy's denial is final. A judgment's is answered by asking it again, but not by skipping it."""
    for ref, run in execution.runs.items():
        skipped = run.record.status is StageStatus.SKIPPED or (
            ref in execution.skipped and not run.record.status.lets_children_run
        )
        if run.record.denial and (run.stage.type != JUDGMENT or skipped):
            return run.record.denial
    return None


def nearest_judgments(run: StageRun) -> list[StageRun]:
    judgments = [each.stage.ref for each in run.ancestors if each.stage.type == JUDGMENT]
    return [run.execution.runs[ref] for ref in run.execution.definition.graph.latest(judgments)]


def _judged(run: StageRun) -> Judged | None:
    """A judgment that was skipped, or given outputs, was decided by nobody, whatever those outputs say."""
    approved = [each.record.outputs for each in nearest_judgments(run) if each.record.status is StageStatus.SUCCEEDED]

    def joined(key: str, separator: str) -> str | None:
        return separator.join(dict.fromkeys(each[key] for each in approved if each.get(key)))[:MAX_TEXT] or None

    if not (by := joined("decidedBy", ", ")):
        return None
    return Judged(
        by=by,
        verified=all(each.get("decisionVerified") for each in approved),
        submitted_by=joined("decisionSubmittedBy", ", "),
        reason=joined("decisionReason", "; "),
    )


def _judgments_before(run: StageRun) -> list[str]:
    """Only this run's. An earlier run's yes would let `resume --rerun` ship an old image again, weeks later."""
    began = workflow.info().workflow_start_time
    approved = [each.record for each in nearest_judgments(run) if each.record.status is StageStatus.SUCCEEDED]
    return [str(each.outputs["approvalKey"]) for each in approved if each.ended and each.ended > began][:MAX_LISTED]


def _shipment(run: StageRun, bag: dict[str, Any]) -> ApprovalSubject:
    force = operation_request(run.stage.type, bag).force
    capacity = bag if run.stage.type == "scaleService" else bag.get("capacity")
    sizes = [f"{key} {capacity[key]}" for key in SIZES if key in capacity] if isinstance(capacity, dict) else []
    facts = [summarize(run.stage.type, bag), *(["force"] if force else []), *regions_of(bag), *sizes]
    part = shipment_of(run.stage.ref, bag, force)
    facts += [subject for subject in part.subjects if subject not in facts[0]]
    part.lines = [f"{run.stage.name[:60]}: {', '.join(facts)}"[: MAX_LINE - 2]]
    return part


def foreseen(later: StageRun, now: StageRun) -> Iterator[dict[str, Any]]:
    """The stage contexts that `later` is likely to send, as far as they can be known while `now` runs."""
    if later.stage.ref in later.execution.skipped or later.stage.type in FINDERS:
        return
    context = _evaluated(later.stage.context, now)
    if later.stage.type == CANARY:
        with suppress(ValueError, OperationFailed):
            deployments = Deployments.model_validate(context.get("deployments"))
            for pair, region in enumerate(groups.regions(deployments)):
                image = given_image(context) or image_for(later, region, required=False) or ""
                yield from (groups.creation(deployments, pair, role, "", image)[1] for role in groups.ROLES)
    elif later.stage.type in DEPLOYS:
        application = later.execution.definition.header.application
        usual = {} if later.stage.type == "cloneServerGroup" else {"application": application}
        for bag in (each for cluster in listed_clusters(context) or [] for each in by_region(usual | cluster)):
            with suppress(OperationFailed):
                bag = with_image(later, bag, required=False)
            yield bag
    else:
        listed = context.get("loadBalancers")
        yield from [context, *(each for each in (listed if isinstance(listed, list) else []) if isinstance(each, dict))]


def _evaluated(value: Any, scope: StageRun) -> Any:
    """An expression that has no value yet becomes None."""
    if isinstance(value, dict):
        return {key: _evaluated(each, scope) for key, each in value.items()}
    if isinstance(value, list):
        return [_evaluated(each, scope) for each in value]
    with suppress(ExpressionError):
        return render(value, scope) if has_expression(value) else value
    return None
