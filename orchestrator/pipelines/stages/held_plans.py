"""Plans a pipeline's later service commands when a person is asked about them, so that each can be held to that."""

from typing import Any

from temporalio import workflow

from cloud_ops.core.formats import began_before_v3
from cloud_ops.core.shown import Shown
from orchestrator.pipelines.children import operation_request
from orchestrator.pipelines.execution import StageRun
from orchestrator.pipelines.stages.cloud import PIPELINE_KEYS
from orchestrator.pipelines.stages.policy_fields import asked_of, foreseen, nearest_judgments
from runner.contract import RUNNER_WORKFLOW
from runner.limits import excess
from runner.stage_context import account_of, memo_of, regions_of, source_of, subjects_named, without
from runner.workflow_support.children import child_result, start_child

PLANNED_AHEAD = ("deployService", "promoteService", "restartService", "scaleService")


async def plan_for_judgment(judgment: StageRun) -> None:
    await _plan(judgment, [each for each in _to_come(judgment) if judgment in nearest_judgments(each)])


async def plan_for_approval(run: StageRun, bag: dict[str, Any]) -> None:
    """Before the operation that will ask the account's approvers, for itself and for the stages after it."""
    execution, account = run.execution, account_of(bag)
    if account in execution.preparation.approval_accounts and account not in execution.shipments:
        later = [each for each in _to_come(run) if each is not run and each.stage.ref not in execution.held_plans]
        await _plan(run, [each for each in later if any(account_of(bag) == account for bag in foreseen(each, run))])


def _to_come(now: StageRun) -> list[StageRun]:
    return [each for each in now.execution.runs.values() if not each.record.status.lets_children_run]


async def _plan(now: StageRun, stages: list[StageRun]) -> None:
    """A stage that cannot be planned yet is held only to the images that it names."""
    execution, info = now.execution, workflow.info()
    for stage in [] if began_before_v3() else [each for each in stages if each.stage.type in PLANNED_AHEAD]:
        bag = without(next(foreseen(stage, now), {}), PIPELINE_KEYS)
        if not bag or excess(bag) or _changed_first(stage, bag, now):
            continue
        now.raise_if_stopping()
        asked_by = {"plan": True, "actor": now.actor, "identity": execution.request.identity}
        request = operation_request(stage.stage.type, bag).model_copy(update=asked_by)
        id = f"{now.id_of('plan')}-{workflow.uuid4().hex[:8]}"
        handle = await start_child(RUNNER_WORKFLOW, request.to_wire(), id, memo_of(request))
        result = await child_result(now.unless_stopped(handle), id)
        if result.succeeded:
            # Its own earlier stages were asked for when it was, and are no later request.
            shown = Shown.in_plan(result.output, info.workflow_start_time)
            execution.held_plans[stage.stage.ref] = (
                asked_of(bag),
                shown.model_copy(update={"at": info.workflow_start_time}),
            )


def _changed_first(stage: StageRun, bag: dict[str, Any], now: StageRun) -> bool:
    """Whether the pipeline will change that service, or its source, before the stage, which outdates the plan."""
    before = [each for each in _to_come(now) if each in stage.ancestors]
    return any(
        account_of(other) == source_of(bag) != ""
        or (
            account_of(other) == account_of(bag)
            and not set(subjects_named(other)).isdisjoint(subjects_named(bag))
            and not (regions_of(other) and regions_of(bag) and set(regions_of(other)).isdisjoint(regions_of(bag)))
        )
        for each in before
        for other in foreseen(each, now)
    )
