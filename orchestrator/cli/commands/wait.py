import asyncio

from orchestrator.cli.follow import follow
from orchestrator.cli.output import JsonFlag
from orchestrator.cli.requests import CancelOnSignalOption
from orchestrator.cli.results import finish
from orchestrator.client.client import Client


def command(id: str, cancel_on_signal: CancelOnSignalOption = False, as_json: JsonFlag = False) -> None:
    """Wait for an operation or a pipeline, and exit as `run` would have."""

    async def wait() -> None:
        finish(await follow(await Client.connect(), id, cancel_on_signal=cancel_on_signal), as_json)

    asyncio.run(wait())
