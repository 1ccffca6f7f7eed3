import asyncio

from orchestrator.cli.follow import follow
from orchestrator.cli.output import JsonFlag, VerboseFlag
from orchestrator.cli.requests import CancelOnSignalOption, IdArgument
from orchestrator.cli.results import finish
from orchestrator.client.client import Client


def command(
    id: IdArgument,
    cancel_on_signal: CancelOnSignalOption = False,
    verbose: VerboseFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Wait for an operation or a pipeline, and exit as `run` would have."""

    async def wait() -> None:
        client = await Client.connect()
        result = await follow(client, id, cancel_on_signal=cancel_on_signal, verbose=verbose)
        await finish(client, result, as_json, verbose=verbose)

    asyncio.run(wait())
