import asyncio

from orchestrator.cli import requests
from orchestrator.cli.run_options import RunOptions, with_option_groups
from orchestrator.cli.submitting import submit_plan
from orchestrator.client.client import Client


@with_option_groups
def command(type: requests.TypeArgument = None, *, options: RunOptions) -> None:
    """Show the writes that `run` would make with the same arguments, and change nothing.

    A plan always gets an id of its own, so that --id stays free for the run.
    """
    request = requests.build_request(type, options.file, options.settings, **options.request_flags)

    async def plan() -> None:
        await submit_plan(await Client.connect(), request, options)

    asyncio.run(plan())
