import asyncio

from orchestrator.cli.follow import lines_so_far
from orchestrator.cli.output import JsonFlag, VerboseFlag, print_json, show
from orchestrator.cli.requests import IdArgument
from orchestrator.cli.results import outcome_of, result_lines
from orchestrator.cli.watches import watch_lines
from orchestrator.client.client import Client
from orchestrator.client.views import RunStatus, current_step
from runner.holds import hold_lines
from runner.outcome.model import RunOutcome


def command(id: IdArgument, verbose: VerboseFlag = False, as_json: JsonFlag = False) -> None:
    """Say what an operation or a pipeline is doing, or how it ended."""

    async def ask() -> tuple[RunStatus, RunOutcome | None]:
        client = await Client.connect()
        status = await client.status(id)
        return status, await outcome_of(client, status.result) if status.result and not as_json else None

    status, outcome = asyncio.run(ask())
    if as_json:
        print_json(status)
        return
    asked = f"asked by {status.actor or 'someone'} at {status.started.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    show(f"{status.summary}, {asked}{f': {status.reason}' if status.reason else ''}")
    if status.result:
        show(*result_lines(status.result, outcome, verbose=verbose, now="then"))
    else:
        done = lines_so_far(status, verbose=verbose)
        show(f"{status.status}  {id}", *(f"  {line}" for line in done), f"Now: {current_step(status)}")
        show(*watch_lines(status.watches), *hold_lines(status.progress.holds if status.progress else []))
