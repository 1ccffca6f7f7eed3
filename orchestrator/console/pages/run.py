"""One run: as it happens, or what came of it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any

from starlette.responses import Response

from orchestrator.client.calls import runs
from orchestrator.client.calls.runs import Acknowledgement, Resumption
from orchestrator.client.views import RUNNING, RunStatus, current_step
from orchestrator.console import drawing
from orchestrator.console.fleet import recent_runs
from orchestrator.console.forms import Form, mistakes_in
from orchestrator.console.page_request import PageRequest, action, page, redirect
from orchestrator.errors import Refused
from orchestrator.pipelines.contract import StageRecord, StageView
from runner.approvals.wording import approve_command
from runner.contract import CANARY_OPERATION
from runner.holds import Continue, Pause
from runner.outcome.model import RunOutcome

MAX_PARTS_FOLLOWED = 10
# A watch that has not looked for this long is not known to be watching.
STALE_AFTER = timedelta(minutes=2)


@page("/run")
async def run_page(page_request: PageRequest) -> Response:
    if not (id := page_request.query.get("id")):
        raise Refused("UNKNOWN_ID", "The link names no run. Find it under Runs.")
    run = latest = await page_request.require("The run", runs.status, runs.RunAttempt(id=id))
    if (attempt := page_request.query.get("attempt")) not in (None, latest.attempt_id):
        run = await page_request.require("The run", runs.status, runs.RunAttempt(id=id, attempt=attempt))
    running, stages, outcome = run.status == RUNNING, _stages(run), await read_outcome(page_request, run)
    operations = _operations(run, stages)
    canaries = {
        stage.name: ids[0]
        for stage in stages
        if stage.type == CANARY_OPERATION and (ids := operations.get(stage.ref_id))
    }
    followed = [id for stage in stages if stage.status == RUNNING for id in operations.get(stage.ref_id, [])]
    wanted = dict.fromkeys([*followed[-MAX_PARTS_FOLLOWED:], *canaries.values()] if running else [])
    if canaries and running:
        # A canary's own operations may be what waits for an approval.
        parts = [each for each in await recent_runs(page_request) if each.part_of == id and each.status == RUNNING]
        wanted |= dict.fromkeys(each.operation_id for each in parts[:MAX_PARTS_FOLLOWED])
    read = await asyncio.gather(
        *(page_request.read("Its operations", runs.status, runs.RunAttempt(id=each)) for each in wanted)
    )
    live = {each.operation_id: each for each in (run, *read) if each}
    said = "\n".join(text for each in live.values() for text in _said_now(each))
    resumable = run is latest and bool(run.result and not run.result.succeeded and stages)
    return await page_request.show(
        "run.html",
        every=10 if outcome else 2,
        run=run,
        is_latest=run is latest,
        outcome=outcome,
        step=current_step(run) if running else None,
        stages=stages,
        graph=drawing.graph_of(stages),
        operations=operations,
        steps={key: current_step(each) for key, each in live.items() if each.progress},
        approvals=[each for each in await page_request.waiting_approvals() if f"`{approve_command(each.key)}`" in said],
        canaries=[*_canary_outputs(run, stages, {name: live.get(each) for name, each in canaries.items()})],
        stale_after=STALE_AFTER,
        why_no_cancel=await page_request.why_not(runs.cancel, runs.RunId(id=id)) if running else None,
        why_no_pause=await page_request.why_not(runs.pause, Pause(id=id)) if running else None,
        why_no_continue=await page_request.why_not(runs.continue_run, Continue(id=id)) if running else None,
        resumable=resumable,
        why_no_resume=await page_request.why_not(runs.resume_pipeline, Resumption(id=id)) if resumable else None,
        why_no_acknowledge=await page_request.why_not(runs.acknowledge, Acknowledgement(id=id))
        if outcome and outcome.needs_attention
        else None,
        drawing=drawing,
    )


async def read_outcome(page_request: PageRequest, run: RunStatus) -> RunOutcome | None:
    named = runs.RunAttempt(id=run.operation_id, attempt=run.attempt_id)
    return await page_request.read("What came of it", runs.outcome, named) if run.result else None


@action("cancel")
async def cancel(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    run = await page_request.client.status(form.get("id", ""))
    asked = _is_as_shown(run, form) and await page_request.client.cancel(run.operation_id)
    return redirect("/run", id=run.operation_id, cancelling=run.attempt_id if asked else None)


@action("pause")
async def pause(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    client = page_request.client
    return await _steered(page_request, form, lambda: client.pause(form["id"], reason=form.get("reason")))


@action("continue")
async def continue_(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    """It names the hold that its page showed, so that a second click passes no later one."""

    async def go_on() -> None:
        hold = Continue.model_validate({"id": form.get("operation"), "hold": form.get("hold", "")})
        await page_request.client.continue_(hold.id, all="all" in form, hold=hold.hold, reason=form.get("reason"))

    return await _steered(page_request, form, go_on)


async def _steered(
    page_request: PageRequest, form: Mapping[str, str], act: Callable[[], Awaitable[object]]
) -> Response:
    run = await page_request.client.status(form.get("id", ""))
    try:
        if _is_as_shown(run, form):
            await act()
    except Refused as refusal:
        page_request.return_to("/run", Form(form, mistakes_in(refusal, {})), id=run.operation_id)
        return await run_page(page_request)
    return redirect("/run", id=run.operation_id)


@action("resume")
async def resume(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    run = await page_request.client.status(form.get("id", ""))
    if _is_as_shown(run, form):
        await page_request.client.require_worker()
        try:
            await page_request.client.resume_pipeline(run.operation_id)
        except Refused:
            if _is_as_shown(await page_request.client.status(run.operation_id), form):
                raise
    return redirect("/run", id=run.operation_id)


@action("acknowledge")
async def acknowledge(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    run = await page_request.client.status(form.get("id", ""))
    if _is_as_shown(run, form):
        await page_request.client.acknowledge(run.operation_id, reason=form.get("reason"))
    return redirect("/run", id=run.operation_id)


def _is_as_shown(run: RunStatus, form: Mapping[str, str]) -> bool:
    """An id can be run again, by a second click or by someone else. A button is for the attempt on its page."""
    return run.attempt_id == form.get("attempt")


def _stages(run: RunStatus) -> list[StageView]:
    if run.result and run.is_pipeline:
        return [StageRecord.model_validate(each) for each in run.result.output.get("stages", [])]
    return run.progress.stages if run.progress else []


def _operations(run: RunStatus, stages: list[StageView]) -> dict[str, list[str]]:
    """By refId, the ids of each stage's operations."""
    if run.progress:
        return run.progress.operations
    records = [stage for stage in stages if isinstance(stage, StageRecord)]
    return {stage.ref_id: [each.operation_id for each in stage.operations.values()] for stage in records}


def _canary_outputs(
    run: RunStatus, stages: list[StageView], live: Mapping[str, RunStatus | None]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Until a pipeline ends, only its canaries' own runs have their verdicts."""
    for stage in stages:
        if isinstance(stage, StageRecord) and stage.type == CANARY_OPERATION:
            yield stage.name, stage.outputs
    for name, canary in {**live, "the canary": run}.items():
        if canary and canary.result and canary.result.operation_type == CANARY_OPERATION:
            yield name, canary.result.output
        elif canary and canary.progress:
            yield name, canary.progress.output


def _said_now(run: RunStatus) -> Iterator[str]:
    if run.progress:
        yield run.progress.current or ""
        yield from (stage.detail for stage in run.progress.stages if stage.status == RUNNING)
