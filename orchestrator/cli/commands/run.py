import asyncio

from orchestrator.cli import follow, requests
from orchestrator.cli.output import JsonFlag, agrees, on_terminal, tell
from orchestrator.cli.results import finish, notice_line, plan_lines
from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError
from runner.contract import OperationRequest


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
    """Run one operation, and wait for its result."""
    request = requests.build_request(
        type, file, settings, force=force, preempt=preempt, reason=reason, breakGlass=break_glass
    )

    async def run() -> None:
        client = await Client.connect()
        if not detach:
            await client.require_worker(id)
        if on_terminal() and not (yes or request.plan) and await _would_start(client, id, retry_failed):
            await _confirm(client, request, as_json)
        started = await client.start(request, id=id, retry_failed=retry_failed)
        if detach:
            await follow.detach(client, started, as_json)
        tell(f"Running {started}")
        finish(await follow.follow(client, started, cancel_on_signal=cancel_on_signal), as_json)

    asyncio.run(run())


async def _would_start(client: Client, id: str | None, retry_failed: bool) -> bool:
    if id is None or not await client.exists(id):
        return True
    result = (await client.status(id)).result
    return retry_failed and result is not None and not result.succeeded


async def _confirm(client: Client, request: OperationRequest, as_json: bool) -> None:
    await client.require_worker()
    plan = await follow.follow(client, await client.start(request.model_copy(update={"plan": True})))
    if not plan.succeeded:
        finish(plan, as_json)
    writes = plan.output["plan"]
    if any(write["destructive"] for write in writes):
        tell(*plan_lines(writes), *(notice_line("warning", warning) for warning in plan.warnings))
        if not agrees("This removes capacity or deletes. Go ahead?"):
            raise CloudOpsError("DECLINED", "Nothing was started.")
