"""The list of runs, and one run as it happens."""

import asyncio
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from starlette.responses import Response

from cloud_ops.release.watch_and_shift import WatchReport
from orchestrator.client.calls import runs
from orchestrator.client.listing import RunQuery
from orchestrator.client.resuming import Resumption
from orchestrator.client.views import RUNNING, RunStatus, RunSummary, current_step
from orchestrator.console import drawing
from orchestrator.console.fleet import is_change, recent_runs, top_level
from orchestrator.console.page_request import PageRequest, action, page, redirect
from orchestrator.errors import Refused, Unavailable
from orchestrator.pipelines.contract import StageRecord, StageView
from orchestrator.pipelines.stages.policy_fields import CANARY
from runner.approvals.wording import approve_command

MAX_PARTS_FOLLOWED = 10


@page("/runs")
async def runs_page(page_request: PageRequest) -> Response:
    filters = {name: page_request.query.get(name) for name in ("application", "account", "status")}
    left_behind = filters["status"] == "LEFT_BEHIND"
    asked = filters | {"cursor": page_request.query.get("cursor")} | ({"status": None} if left_behind else {})
    listed = await page_request.read(
        "Runs", runs.list_runs, RunQuery.model_validate(asked | {"left_behind": left_behind})
    )
    return await page_request.show(
        "runs.html",
        every=5,
        listed=listed,
        runs=top_level([*filter(is_change, listed.runs)]) if listed else [],
        filters=filters,
        accounts=[*page_request.caller.roles()],
    )


@page("/run")
async def run_page(page_request: PageRequest) -> Response:
    if not (id := page_request.query.get("id")):
        raise Refused("UNKNOWN_ID", "The link names no run. Find it under Runs.")
    run = await page_request.read("The run", runs.status, runs.RunAttempt(id=id))
    if run is None:
        # An open page keeps what it shows, and says how old that is.
        raise Unavailable("NO_ANSWER", page_request.gaps[0].why or "The run is still being read.")
    running, stages = run.status == RUNNING, _stages(run)
    parts = (
        [each for each in await recent_runs(page_request) if each.operation_id.startswith(f"{id}.")] if stages else []
    )
    followed = [each.operation_id for each in parts if each.status == RUNNING][:MAX_PARTS_FOLLOWED]
    read = await asyncio.gather(*(page_request.read(each, runs.status, runs.RunAttempt(id=each)) for each in followed))
    canaries = await _canaries_so_far(page_request, run, parts) if running else {}
    live = [each for each in (run, *read, *canaries.values()) if each and each.progress]
    said = "\n".join(text for each in live for text in _said_now(each))
    resumable = bool(run.result and not run.result.succeeded and stages)
    return await page_request.show(
        "run.html",
        every=2 if running else 10,
        run=run,
        step=current_step(run) if running else None,
        stages=stages,
        graph=drawing.graph_of(stages),
        parts=parts[::-1],
        steps_of_parts={each.operation_id: current_step(each) for each in live},
        approvals=[each for each in await page_request.waiting_approvals() if f"`{approve_command(each.key)}`" in said],
        watched=[each for each in _watched(run, stages) if each.checks],
        canaries=[
            *(
                (stage.name, stage.outputs)
                for stage in stages
                if isinstance(stage, StageRecord) and stage.type == CANARY
            ),
            *((stages[place].name, each.result.output) for place, each in canaries.items() if each.result),
            *([(run.summary, run.result.output)] if run.result and run.result.operation_type == CANARY else []),
        ],
        analysing=[(stages[place].name, each) for place, each in canaries.items() if each.progress],
        why_no_cancel=await page_request.why_not(runs.cancel, runs.RunId(id=id)) if running else None,
        resumable=resumable,
        why_no_resume=await page_request.why_not(runs.resume_pipeline, Resumption(id=id)) if resumable else None,
        drawing=drawing,
    )


@action("cancel")
async def cancel(page_request: PageRequest, form: Mapping[str, str]) -> Response:
    run = await page_request.client.status(form.get("id", ""))
    asked = _is_as_shown(run, form) and await page_request.client.cancel(run.operation_id)
    return redirect("/run", id=run.operation_id, cancelling=form["started"] if asked else None)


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


def _is_as_shown(run: RunStatus, form: Mapping[str, str]) -> bool:
    """An id can be run again, by a second click or by someone else. A button is for the run that its page showed."""
    return run.started.isoformat() == form.get("started")


def _stages(run: RunStatus) -> list[StageView]:
    if run.result and run.result.operation_type.lower() == "pipeline":
        return [StageRecord.model_validate(each) for each in run.result.output.get("stages", [])]
    return run.progress.stages if run.progress else []


async def _canaries_so_far(page_request: PageRequest, run: RunStatus, parts: list[RunSummary]) -> dict[int, RunStatus]:
    """By the place of their stages. Until a pipeline ends, only its canaries' own runs have their verdicts.

    Those are not listed, but their ids are the start of their operations' ids.
    """
    pattern = re.compile(rf"{re.escape(run.operation_id)}\.\w+\.([0-9]{{1,3}})\.canary(?=\.)")
    found = filter(None, (pattern.match(part.operation_id) for part in reversed(parts)))
    started = {place for place, stage in enumerate(_stages(run)) if stage.type == CANARY and stage.started}
    ids = {place: each[0] for each in found if (place := int(each[1]) - 1) in started}
    read = await asyncio.gather(
        *(page_request.read("A canary", runs.status, runs.RunAttempt(id=id)) for id in ids.values())
    )
    return {place: each for place, each in zip(ids, read, strict=True) if each}


def _said_now(run: RunStatus) -> Iterator[str]:
    if run.progress:
        yield run.progress.current or ""
        yield from (stage.detail for stage in run.progress.stages if stage.status == RUNNING)


def _watched(run: RunStatus, stages: list[StageView]) -> Iterator[WatchReport]:
    """The finished watches of an operation, or of a pipeline's stages."""
    outputs = [stage.outputs for stage in stages if isinstance(stage, StageRecord)]
    for output in outputs or ([run.result.output] if run.result else []):
        # A webhook's or a plugin's output may use the same keys for something else.
        with suppress(ValueError, TypeError, AttributeError):
            reports = [*output.get("watches", []), *(each.get("watch") for each in output.get("regions", []))]
            yield from map(WatchReport.model_validate, filter(None, reports))
