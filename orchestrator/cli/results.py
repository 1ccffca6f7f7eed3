"""A result, for people."""

import json
from collections.abc import Iterator
from typing import Any, NoReturn

import typer

from orchestrator.cli.output import print_json, show, table
from orchestrator.cli.pipelines import stage_lines
from orchestrator.pipelines.contract import StageView
from providers.outcomes import Change, Notice
from runner.contract import Deployed, WorkflowResult

# Restatements of other keys, kept for Spinnaker's sake.
UNSHOWN_OUTPUT = ("deployments", "ancestorServerGroupNameByRegion", "serverGroupNameByRegion", "plan", "stages")


def change_line(change: Change) -> str:
    return f"{change.type} {change.name} in {change.account}/{change.region}: {change.detail}"


def notice_line(kind: str, notice: Notice) -> str:
    return f"{kind} {notice.code}{f' ({notice.field})' if notice.field else ''}: {notice.message}"


def plan_lines(plan: list[dict[str, Any]]) -> Iterator[str]:
    yield "It would make these writes, in order:" if plan else "It would change nothing."
    for number, write in enumerate(plan, start=1):
        yield f"{number:3}. {change_line(Change.model_validate(write))}"
        yield f"       undo: {write['undo']}" if write["undo"] else "       CANNOT BE UNDONE"


def result_lines(result: WorkflowResult) -> Iterator[str]:
    # A plan must not read as the change itself.
    status = "PLANNED" if result.succeeded and "plan" in result.output else result.status
    yield f"{status}  {result.operation_type}  {result.operation_id}"
    if "plan" in result.output:
        yield from plan_lines(result.output["plan"])
    yield from stage_lines([StageView.model_validate(each) for each in result.output.get("stages", [])])
    for key, value in result.output.items():
        if value and key not in UNSHOWN_OUTPUT:
            yield f"{key}: {json.dumps(value, ensure_ascii=False)}"
    lists = {"Changed": result.changes, "Rolled back": result.rolled_back, "LEFT BEHIND": result.left_behind}
    for heading, changes in lists.items():
        if changes:
            yield f"{heading}:"
            yield from (f"  {change_line(change)}" for change in changes)
    yield from (notice_line("warning", warning) for warning in result.warnings)
    yield from (notice_line("error", error) for error in result.errors)


def finish(result: WorkflowResult, as_json: bool) -> NoReturn:
    """Prints the result and exits with its code."""
    if as_json:
        print_json(result)
    else:
        show(*result_lines(result))
    raise typer.Exit(result.exit_code)


def cluster_lines(deployed: Deployed) -> list[str]:
    if not deployed.server_groups:
        return [] if deployed.errors else ["No server groups."]
    rows = [
        [
            f"{group.account}/{group.region}",
            group.cloud_provider,
            group.name,
            group.state,
            f"{group.capacity.min}/{group.capacity.desired}/{group.capacity.max}",
            f"{group.healthy} of {group.instances}",
            group.image,
            group.lock_holder,
        ]
        for group in deployed.server_groups
    ]
    return table(["WHERE", "ON", "GROUP", "STATE", "MIN/DESIRED/MAX", "HEALTHY", "IMAGE", "LOCKED BY"], rows)
