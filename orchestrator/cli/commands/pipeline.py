import asyncio
import shlex
from typing import Annotated, Any

import typer

from orchestrator.cli import follow, pipelines, requests
from orchestrator.cli.output import JsonFlag, VerboseFlag, print_json, show, tell
from orchestrator.cli.results import finish
from orchestrator.cli.run_options import with_option_groups
from orchestrator.client.client import Client
from orchestrator.errors import Refused
from providers.outcomes import Notice

command = typer.Typer(help="Check, plan, run and resume pipelines.", no_args_is_help=True, rich_markup_mode=None)


@command.command()
@with_option_groups
def validate(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Pipelines, in JSON or YAML.")],
    *,
    given: pipelines.PipelineOptions,
    as_json: JsonFlag = False,
) -> None:
    """Say of each file whether it runs, needs flags or is unsupported, and what is dropped. It contacts nothing."""
    from orchestrator.pipelines import validation
    from orchestrator.pipelines.findings import Findings

    reports: list[dict[str, Any]] = []
    for file in files:
        try:
            findings = validation.validate(given.request(file))
        except Refused as error:
            findings = Findings(errors=[Notice(code=error.code, message=str(error))])
        reports.append(
            {
                "file": file,
                "verdict": findings.verdict,
                "flags": findings.flags,
                "errors": findings.reported,
                "warnings": findings.warnings,
                "accounts": findings.accounts,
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
        # After any other verdict, a flag would read as the thing that is wrong. Its error names it anyway.
        flags = report["flags"] if report["verdict"] == "needs flags" else []
        show(" ".join([f"{report['file']}: {report['verdict']}", *flags]))
        show(*(f"  error: {each.message}" for each in report["errors"]))
        show(*(f"  warning: {each.message}" for each in report["warnings"]))
        for key, words in (("accounts", "accounts"), ("webhookHosts", "webhook hosts"), ("secrets", "secrets")):
            if report[key]:
                show(f"  the worker needs the {words}: {', '.join(report[key])}")
    if len(verdicts := [report["verdict"] for report in reports]) > 1:
        show("", ", ".join(f"{verdict}: {verdicts.count(verdict)}" for verdict in sorted(set(verdicts))))


@command.command()
@with_option_groups
def plan(
    file: pipelines.FileArgument,
    *,
    given: pipelines.PipelineOptions,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what a run would do in the real accounts, as far as that can be known. It changes nothing."""
    request = given.request(file)
    request.plan = True

    async def start() -> None:
        client = await Client.connect()
        await client.require_worker()
        result = await follow.follow(client, await client.start_pipeline(request), cancel_on_signal=True)
        await finish(client, result, as_json, verbose=verbose)

    asyncio.run(start())


@command.command()
@with_option_groups
def run(
    file: pipelines.FileArgument,
    id: requests.IdOption = None,
    detach: requests.DetachOption = False,
    *,
    given: pipelines.PipelineOptions,
    reason: requests.ReasonOption = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Resume if this id's last run failed.")] = False,
    break_glass: requests.BreakGlassOption = None,
    cancel_on_signal: requests.CancelOnSignalOption = False,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a pipeline, and wait for its result."""
    request = given.request(file)
    request.reason, request.break_glass = reason, break_glass

    async def start() -> None:
        client = await Client.connect()
        if not detach:
            await client.require_worker(id)
        started = await client.start_pipeline(request, id=id, retry_failed=retry_failed)
        await _see_through(client, started, detach, cancel_on_signal, as_json, verbose)

    asyncio.run(start())


@command.command()
def resume(
    id: requests.IdArgument,
    detach: requests.DetachOption = False,
    rerun: Annotated[
        list[str] | None, typer.Option(metavar="STAGE", help="Run this stage again, and all that follow it.")
    ] = None,
    skip: pipelines.SkipOption = None,
    outputs: pipelines.OutputsOption = None,
    break_glass: requests.BreakGlassOption = None,
    cancel_on_signal: requests.CancelOnSignalOption = False,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run again the stages that failed, were cancelled or never started. What succeeded is kept."""
    given = pipelines.read_outputs(outputs)

    async def start() -> None:
        client = await Client.connect()
        if not detach:
            await client.require_worker()
        await client.resume_pipeline(id, skip=skip or [], rerun=rerun or [], outputs=given, break_glass=break_glass)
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
    await finish(client, result, as_json, verbose=verbose)
