import asyncio
import shlex
from typing import Annotated, Any

import typer

from orchestrator.cli import follow, pipelines, requests
from orchestrator.cli.output import JsonFlag, VerboseFlag, print_json, show, tell
from orchestrator.cli.results import finish
from orchestrator.client.client import Client
from orchestrator.errors import Refused
from providers.outcomes import Notice
from runner.stage_context import account_of

command = typer.Typer(help="Check, run and resume pipelines.", no_args_is_help=True, rich_markup_mode=None)


@command.command()
def validate(
    files: Annotated[list[str], typer.Argument(metavar="FILE...")],
    params: pipelines.ParamOption = None,
    trigger: pipelines.TriggerOption = None,
    images: pipelines.ImageOption = None,
    skip: pipelines.SkipOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say of each file whether it runs, needs flags or is unsupported, and what is dropped. It contacts nothing."""
    from orchestrator.pipelines import validation
    from orchestrator.pipelines.findings import Findings

    reports: list[dict[str, Any]] = []
    for file in files:
        try:
            findings = validation.validate(pipelines.build_pipeline(file, params, trigger, images, skip))
        except Refused as error:
            findings = Findings(errors=[Notice(code=error.code, message=str(error))])
        reports.append(
            {
                "file": file,
                "verdict": findings.verdict,
                "flags": list(dict.fromkeys(flag for flag, _ in findings.needs)),
                "errors": findings.problems,
                "warnings": findings.warnings,
                "accounts": sorted({account_of(each.bag) for each in findings.operations} - {""}),
                "webhookHosts": sorted(set(findings.webhook_hosts)),
                "secrets": sorted(set(findings.secrets)),
            }
        )
    if as_json:
        print_json({"files": reports})
    else:
        _show_reports(reports)
    raise typer.Exit(0 if all(report["verdict"] == "runs" for report in reports) else 2)


def _show_reports(reports: list[dict[str, Any]]) -> None:
    for report in reports:
        show(f"{report['file']}: {report['verdict']}{''.join(f' {flag}' for flag in report['flags'])}")
        show(*(f"  error: {each.message}" for each in report["errors"]))
        show(*(f"  warning: {each.message}" for each in report["warnings"]))
        for key, words in (("accounts", "accounts"), ("webhookHosts", "webhook hosts"), ("secrets", "secrets")):
            if report[key]:
                show(f"  the worker needs the {words}: {', '.join(report[key])}")
    if len(verdicts := [report["verdict"] for report in reports]) > 1:
        show("", ", ".join(f"{verdict}: {verdicts.count(verdict)}" for verdict in sorted(set(verdicts))))


@command.command()
def run(
    file: pipelines.FileArgument,
    id: requests.IdOption = None,
    detach: requests.DetachOption = False,
    params: pipelines.ParamOption = None,
    trigger: pipelines.TriggerOption = None,
    images: pipelines.ImageOption = None,
    skip: pipelines.SkipOption = None,
    reason: requests.ReasonOption = None,
    break_glass: requests.BreakGlassOption = None,
    cancel_on_signal: requests.CancelOnSignalOption = False,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a pipeline, and wait for its result."""
    request = pipelines.build_pipeline(file, params, trigger, images, skip)
    request.reason, request.break_glass = reason, break_glass

    async def start() -> None:
        client = await Client.connect()
        if not detach:
            await client.require_worker(id)
        await _see_through(
            client, await client.start_pipeline(request, id=id), detach, cancel_on_signal, as_json, verbose
        )

    asyncio.run(start())


@command.command()
def resume(
    id: str,
    detach: requests.DetachOption = False,
    skip: pipelines.SkipOption = None,
    break_glass: requests.BreakGlassOption = None,
    cancel_on_signal: requests.CancelOnSignalOption = False,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run again the stages that failed, were cancelled or never started. What succeeded is kept."""

    async def start() -> None:
        client = await Client.connect()
        if not detach:
            await client.require_worker()
        await client.resume_pipeline(id, skip=skip or [], break_glass=break_glass)
        await _see_through(client, id, detach, cancel_on_signal, as_json, verbose)

    asyncio.run(start())


async def _see_through(
    client: Client, id: str, detach: bool, cancel_on_signal: bool, as_json: bool, verbose: bool
) -> None:
    if detach:
        await follow.detach(client, id, as_json)
    tell(f"Running {id}")
    result = await follow.follow(client, id, cancel_on_signal=cancel_on_signal, verbose=verbose)
    if not result.succeeded and "stages" in result.output:
        tell(f"To go on from where it stopped: cloudops pipeline resume {shlex.quote(id)}")
    finish(result, as_json, verbose=verbose)
