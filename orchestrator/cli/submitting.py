"""Starts an operation from the command line, and sees it through."""

from orchestrator.cli import follow
from orchestrator.cli.output import agrees, on_terminal, tell
from orchestrator.cli.results import finish, notice_line, plan_lines
from orchestrator.cli.run_options import RunOptions
from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError
from runner.contract import OperationRequest


async def submit(client: Client, request: OperationRequest, options: RunOptions) -> None:
    id = options.id
    if not options.detach:
        await client.require_worker(id)
    if on_terminal() and not (options.yes or request.plan) and await _would_start(client, options):
        await _confirm(client, request, options)
    started = await client.start(request, id=id, retry_failed=options.retry_failed)
    if not options.detach:
        tell(f"Running {started}")
    await _see_through(client, started, options)


async def submit_plan(client: Client, request: OperationRequest, options: RunOptions) -> None:
    """A plan always gets an id of its own, so that --id stays free for the run."""
    await client.require_worker()
    await _see_through(client, await client.start(request.model_copy(update={"plan": True})), options)


async def _see_through(client: Client, id: str, options: RunOptions) -> None:
    if options.detach:
        await follow.detach(client, id, options.as_json)
    result = await follow.follow(client, id, cancel_on_signal=options.cancel_on_signal, verbose=options.verbose)
    finish(result, options.as_json, verbose=options.verbose)


async def _would_start(client: Client, options: RunOptions) -> bool:
    if options.id is None or not await client.exists(options.id):
        return True
    result = (await client.status(options.id)).result
    return options.retry_failed and result is not None and not result.succeeded


async def _confirm(client: Client, request: OperationRequest, options: RunOptions) -> None:
    await client.require_worker()
    plan = await follow.follow(client, await client.start(request.model_copy(update={"plan": True})))
    if not plan.succeeded:
        finish(plan, options.as_json)
    if any(write["destructive"] for write in plan.output["plan"]):
        lines = plan_lines(plan.output, only_harmful=not options.verbose)
        tell(*lines, *(notice_line("warning", warning) for warning in plan.warnings))
        if not agrees("This removes capacity or deletes. Go ahead?"):
            raise CloudOpsError("DECLINED", "Nothing was started.")
