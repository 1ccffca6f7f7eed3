import asyncio

from orchestrator.cli import follow, requests
from orchestrator.cli.output import JsonFlag
from orchestrator.cli.results import finish
from orchestrator.client.client import Client


def command(
    type: requests.TypeArgument = None,
    file: requests.FileOption = None,
    settings: requests.SetOption = None,
    id: requests.IdOption = None,
    detach: requests.DetachOption = False,
    force: requests.ForceOption = False,
    preempt: requests.PreemptOption = False,
    reason: requests.ReasonOption = None,
    break_glass: requests.BreakGlassOption = None,
    yes: requests.YesOption = False,
    retry_failed: requests.RetryFailedOption = False,
    cancel_on_signal: requests.CancelOnSignalOption = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the writes that `run` would make with the same arguments, and change nothing.

    A plan always gets an id of its own, so that --id stays free for the run.
    """
    request = requests.build_request(type, file, settings, force=force, preempt=preempt, reason=reason, plan=True)

    async def plan() -> None:
        client = await Client.connect()
        await client.require_worker()
        started = await client.start(request)
        if detach:
            await follow.detach(client, started, as_json)
        finish(await follow.follow(client, started, cancel_on_signal=cancel_on_signal), as_json)

    asyncio.run(plan())
