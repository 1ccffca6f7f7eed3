"""What a pipeline tells the runner and its approvers: its stages in an account, and the images that they ship.

What it foresees of later stages is only ever used to ask about more at once. A stage that turns out to ship something
else is asked about again.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from temporalio import workflow

from orchestrator.pipelines.canary import groups
from orchestrator.pipelines.canary.config import Deployments
from orchestrator.pipelines.children import Mandate
from orchestrator.pipelines.contract import StageStatus
from orchestrator.pipelines.execution import Execution, StageRun
from orchestrator.pipelines.expressions.evaluation import render
from orchestrator.pipelines.expressions.syntax import ExpressionError, has_expression
from orchestrator.pipelines.images import FINDERS, image_for, with_image
from orchestrator.pipelines.stages.cloud import DEPLOYS, by_region, listed_clusters
from providers.outcomes import OperationFailed
from runner.approvals.contract import ApprovalScope
from runner.contract import PipelineOrigin
from runner.stage_context import account_of, images_named, regions_of, summarize

JUDGMENT = "manualJudgment"
CANARY = "kayentaCanary"
MAX_LISTED = 100


def mandate_for(run: StageRun, bag: dict[str, Any]) -> Mandate:
    execution, account = run.execution, account_of(bag)
    mandate = Mandate(identity=execution.request.identity, break_glass=execution.request.break_glass)
    if not execution.preparation.governed:
        return mandate
    origin = mandate.origin = PipelineOrigin(
        id=execution.id,
        run_id=workflow.info().run_id,
        skipped=execution.skipped_names()[:MAX_LISTED],
        denial=_standing_denial(execution),
    )
    if account in execution.preparation.approval_accounts and run.stage.type not in FINDERS:
        to_come = [each for each in execution.runs.values() if not each.record.status.lets_children_run]
        foreseen = [(each, bag) for each in to_come for bag in _foreseen(each, run) if account_of(bag) == account]
        asked = execution.shipments.get(account)
        if asked is None or not asked.issuperset(images_named(bag)):
            images = {image for each in (bag, *(bag for _, bag in foreseen)) for image in images_named(each)}
            asked = execution.shipments[account] = images | (asked or set())
        origin.images = sorted(asked)
        origin.stages = list(dict.fromkeys(_line(*each) for each in foreseen))[:MAX_LISTED]
        origin.judgments = _judgments_before(run)
    return mandate


def judgment_scope(run: StageRun) -> ApprovalScope | None:
    """What a yes would allow: the stages that follow, as far as the next judgment."""
    execution, graph = run.execution, run.execution.definition.graph
    if not (protected := execution.preparation.approval_accounts):
        return None
    following = [
        each for ref in graph.descendants(run.stage.ref) if run in _nearest_judgments(each := execution.runs[ref])
    ]
    bags = [bag for each in following for bag in _foreseen(each, run) if account_of(bag) in protected]
    if not bags:
        return None
    return ApprovalScope(
        run=execution.id,
        accounts=sorted({account_of(bag) for bag in bags}),
        images=sorted({image for bag in bags for image in images_named(bag)}),
        skipped=execution.skipped_names()[:MAX_LISTED],
    )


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


def _nearest_judgments(run: StageRun) -> list[StageRun]:
    judgments = [each.stage.ref for each in run.ancestors if each.stage.type == JUDGMENT]
    return [run.execution.runs[ref] for ref in run.execution.definition.graph.latest(judgments)]


def _judgments_before(run: StageRun) -> list[str]:
    approved = [each for each in _nearest_judgments(run) if each.record.status is StageStatus.SUCCEEDED]
    return [str(each.record.outputs["approvalKey"]) for each in approved][:MAX_LISTED]


def _line(run: StageRun, bag: dict[str, Any]) -> str:
    forced = ["force"] if str(bag.get("force")).lower() == "true" else []
    return ", ".join([f"{run.stage.name}: {summarize(run.stage.type, bag)}", *regions_of(bag), *forced])[:300]


def _foreseen(later: StageRun, now: StageRun) -> Iterator[dict[str, Any]]:
    """The stage contexts that `later` is likely to send, as far as they can be known while `now` runs."""
    if later.stage.ref in later.execution.skipped or later.stage.type in FINDERS:
        return
    context = _evaluated(later.stage.context, now)
    if later.stage.type == CANARY:
        with suppress(ValueError, OperationFailed):
            deployments = Deployments.model_validate(context.get("deployments"))
            for pair, region in enumerate(groups.regions(deployments)):
                image = context.get("amiName") or image_for(later, region, required=False) or ""
                yield groups.creation(deployments, pair, "canary", "", image)[1]
    elif later.stage.type in DEPLOYS:
        for bag in (each for cluster in listed_clusters(context) or [] for each in by_region(cluster)):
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
