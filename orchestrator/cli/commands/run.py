import asyncio

from orchestrator.cli import requests
from orchestrator.cli.run_options import RunOptions, with_option_groups
from orchestrator.cli.submitting import submit
from orchestrator.client.client import Client


@with_option_groups
def command(type: requests.TypeArgument = None, *, options: RunOptions) -> None:
    """Run one operation, and wait for its result."""
    request = requests.build_request(type, options.file, options.settings, **options.request_flags)

    async def run() -> None:
        await submit(await Client.connect(), request, options)

    asyncio.run(run())
