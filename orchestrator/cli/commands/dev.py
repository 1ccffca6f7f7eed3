import asyncio
from typing import Annotated

import typer

from orchestrator.cli.output import JsonFlag
from orchestrator.errors import Refused


def command(
    child: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="Run this, then stop.")] = None,
    aws: Annotated[bool, typer.Option("--aws", help="Use cloudops.toml's real accounts, not the local cloud.")] = False,
    faults: Annotated[float, typer.Option(min=0, max=1, metavar="RATE", help="The share of AWS calls to fail.")] = 0,
    seed: Annotated[int, typer.Option(help="Chooses the faults.")] = 0,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --aws, resume unfinished work unasked.")] = False,
    sample: Annotated[bool, typer.Option("--sample", help="Start with a few services and runs to look at.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run Temporal with its UI, the local cloud, a worker and the console on loopback, fresh each time."""
    from orchestrator import telemetry

    if aws and faults:
        raise Refused("USAGE", "Faults can be injected only into the local cloud. Drop --aws or --faults.")
    if aws and sample:
        raise Refused("USAGE", "The sample is only for the local cloud. Drop --aws or --sample.")
    telemetry.keep_quiet()
    if aws:
        from orchestrator.cli.aws_session import on_aws

        raise typer.Exit(asyncio.run(on_aws(child, yes, as_json)))
    # This loads moto, which a session on AWS has no use for.
    from orchestrator.cli.dev_session import on_local_cloud

    raise typer.Exit(asyncio.run(on_local_cloud(child, faults, seed, sample, as_json)))
