import asyncio
from typing import Annotated

import typer

from orchestrator.cli import pipelines
from orchestrator.cli.follow import follow
from orchestrator.cli.output import JsonFlag, print_json, show, tell
from orchestrator.cli.results import result_lines
from orchestrator.cli.run_options import with_option_groups
from orchestrator.client.client import Client
from runner.contract import WorkflowResult


@with_option_groups
def command(
    file: pipelines.FileArgument,
    faults: Annotated[
        float, typer.Option(min=0, max=0.9, metavar="RATE", help="The share of AWS calls that fail.")
    ] = 0,
    seed: Annotated[int, typer.Option(help="For --faults.")] = 0,
    bad_image: Annotated[bool, typer.Option("--bad-image", help="The new image is unhealthy and slow.")] = False,
    flaky_image: Annotated[
        bool, typer.Option("--flaky-image", help="The new image is healthy, and fails half its requests.")
    ] = False,
    fail: Annotated[list[str] | None, typer.Option(metavar="STAGE", help="Make this refId or name fail.")] = None,
    *,
    given: pipelines.PipelineOptions,
    as_json: JsonFlag = False,
) -> None:
    """Run an operation or a pipeline on a throwaway local cloud. Nothing leaves this machine."""
    request = given.request(file)
    from orchestrator.local.rehearsal.rehearse import FaultOptions, rehearse

    async def watch(client: Client, id: str) -> WorkflowResult:
        return await follow(client, id, cancel_on_signal=True)

    tell(f"Rehearsing {file} on a local cloud. Nothing here reaches AWS.")
    report = asyncio.run(rehearse(request, FaultOptions(faults, seed, bad_image, fail or [], flaky_image), watch))
    if as_json:
        print_json(report)
    else:
        show(*result_lines(report.result))
        if report.does_not_prove:
            show("", f"It made {report.calls} calls to the local cloud, of which {report.faults} met a fault.")
            if report.requests:
                show(f"Of {report.requests} simulated requests meanwhile, {report.failed_requests} failed.")
            show("Invented for the rehearsal:", *(f"  {line}" for line in report.invented))
            show("So a green rehearsal does not prove:", *(f"  {line}" for line in report.does_not_prove))
        if report.flags:
            show(f"A real run needs: {' '.join(report.flags)}")
        if (bad_image or flaky_image) and report.result.succeeded:
            show("", "NOTHING IN THIS FILE STOPPED THE BAD IMAGE.")
    raise typer.Exit(report.result.exit_code)
