"""A result, for people."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

import typer

from orchestrator.cli.output import print_json, show
from orchestrator.cli.stages import stage_lines
from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError
from orchestrator.pipelines.contract import StageView
from providers.outcomes import Change, Notice
from runner.contract import WorkflowResult
from runner.outcome.model import RunOutcome
from runner.outcome.summing_up import service_output, sum_up
from runner.outcome.text import outcome_lines

# Restatements of other keys, kept for Spinnaker's sake.
RESTATED = ("deployments", "ancestorServerGroupNameByRegion", "serverGroupNameByRegion")
UNSHOWN_OUTPUT = (*RESTATED, "plan", "differences", "approach", "waits", "shown", "stages", "watches")
STORED_RESULT = "STORED_RESULT"
# More writes than this are listed only on request.
FEW = 5


def change_line(change: Change) -> str:
    return f"{change.type} {change.name} in {change.account}/{change.region}: {change.detail}"


def notice_line(kind: str, notice: Notice) -> str:
    return f"{kind} {notice.code}{f' ({notice.field})' if notice.field else ''}: {notice.message}"


def plan_lines(output: dict[str, Any], *, only_harmful: bool = False) -> Iterator[str]:
    """What would differ, then the writes and the waits. `only_harmful` keeps to the writes that remove or delete."""
    plan: list[dict[str, Any]] = output["plan"]
    if differences := output.get("differences"):
        yield "What would differ:"
        yield from (f"  {change_line(Change.model_validate(each))}" for each in differences)
    for each in output.get("approach", []):
        yield f"How {each['name']} would ship in {each['region']}: {each['ships']}"
        yield from [f"  Watched: {each['watched']}"] if each["watched"] else []
    if only_harmful:
        yield f"Of its {len(plan)} writes, these remove capacity or delete (--verbose shows all):"
    else:
        yield "It would make these writes, in order:" if plan else "It would change nothing."
    waits = [] if only_harmful else output.get("waits", [])
    undo = None
    for number, write in enumerate(plan, start=1):
        if write["destructive"] or not only_harmful:
            yield f"{number:3}. {change_line(Change.model_validate(write))}"
            if not write["undo"] or write["undo"] != undo:
                yield f"       undo: {write['undo']}" if write["undo"] else "       CANNOT BE UNDONE"
            undo = write["undo"]
        yield from (f"     Then: {each['text']}" for each in waits if each["after"] == number)


def result_lines(
    result: WorkflowResult, outcome: RunOutcome | None = None, *, verbose: bool = False, now: str = "now"
) -> Iterator[str]:
    """With no `outcome`, it says what the result alone shows."""
    outcome, planned = outcome or sum_up(result), result.succeeded and "plan" in result.output
    # A plan must not read as the change itself.
    yield f"{'PLANNED' if planned else result.status}  {result.operation_type}  {result.operation_id}"
    if not result.succeeded or outcome.left_behind:
        yield outcome.verdict
    on_service = service_output(result) is not None
    yield from [] if on_service else _output_lines(result.output)
    yield from outcome_lines(outcome, now)
    for heading, changes in (("Changed", outcome.kept), ("Rolled back", outcome.undone)):
        if changes and (verbose or (len(changes) <= FEW and not on_service)):
            yield from _listed(heading, changes)
        elif changes and not on_service:
            yield from _condensed(heading, changes)
    if outcome.left_behind:
        yield from _listed("LEFT BEHIND", outcome.left_behind)
    yield from (notice_line("warning", warning) for warning in result.warnings)
    yield from (notice_line("error", error) for error in result.errors)


def _output_lines(output: dict[str, Any]) -> Iterator[str]:
    if "plan" in output:
        yield from plan_lines(output)
    yield from stage_lines([StageView.model_validate(each) for each in output.get("stages", [])])
    for key, value in output.items():
        if value and key not in UNSHOWN_OUTPUT:
            yield f"{key}: {json.dumps(value, ensure_ascii=False)}"


def _listed(heading: str, changes: list[Change]) -> list[str]:
    return [f"{heading}:", *(f"  {change_line(change)}" for change in changes)]


def _condensed(heading: str, changes: list[Change]) -> Iterator[str]:
    """One line for each region. It names the server groups, or where none changed, whatever did."""
    yield f"{heading} (--verbose lists the {len(changes)} writes):"
    for place in dict.fromkeys((each.account, each.region) for each in changes):
        there = [each for each in changes if (each.account, each.region) == place]
        groups = [each for each in there if each.type == "serverGroup"]
        names = list(dict.fromkeys(each.name for each in groups or there))
        more = f" and {len(names) - FEW} more" if len(names) > FEW else ""
        yield f"  {'/'.join(place)}: {', '.join(names[:FEW])}{more}"


async def outcome_of(client: Client, result: WorkflowResult) -> RunOutcome:
    """The run has ended, so an outage now must not hide how."""
    with suppress(CloudOpsError):
        outcome = await client.outcome(result.operation_id)
        # Someone may have retried it since.
        if outcome.attempts[-1].status is result.status:
            return outcome
    return sum_up(result)


async def finish(client: Client, result: WorkflowResult, as_json: bool, *, verbose: bool = False) -> NoReturn:
    """Prints the result and exits with its code."""
    if as_json:
        print_json(result)
    else:
        outcome, stored = await outcome_of(client, result), any(each.code == STORED_RESULT for each in result.warnings)
        if stored:
            # It ended earlier, and the service may have moved on.
            outcome.undo_commands = []
        show(*result_lines(result, outcome, verbose=verbose, now="then" if stored else "now"))
    raise typer.Exit(result.exit_code)
