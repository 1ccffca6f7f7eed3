"""Starts an operation from the command line, and sees it through."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cloud_ops.core.shown import Shown
from cloud_ops.operations.service.outputs import VersionsOutput
from orchestrator.cli import follow
from orchestrator.cli.output import agrees, on_terminal, tell
from orchestrator.cli.results import STORED_RESULT, finish, notice_line, plan_lines
from orchestrator.cli.run_options import RunOptions
from orchestrator.cli.versions import list_versions, serving_now
from orchestrator.client.client import Client
from orchestrator.client.views import RunStatus
from orchestrator.errors import CloudOpsError
from providers.outcomes import Notice
from runner.approvals.wording import moment
from runner.contract import OperationRequest
from runner.stage_context import listed_services


async def submit(
    client: Client, request: OperationRequest, options: RunOptions, *, worker_answered: bool = False
) -> None:
    """With `worker_answered`, one has just done so, and need not be looked for."""
    id = options.id
    if not (options.detach or worker_answered):
        await client.require_worker(id)
    earlier = await client.status(id) if id is not None and await client.exists(id) else None
    retries = earlier and options.retry_failed and earlier.result and not earlier.result.succeeded
    if on_terminal() and not (options.yes or request.plan) and (earlier is None or retries):
        request = await _confirmed(client, request, options)
    started = await client.start(request, id=id, retry_failed=options.retry_failed)
    if earlier and earlier.result and not (retries or options.detach):
        notice = await _stored_result_notice(client, request, earlier)
        if options.as_json:
            # A program gets the very result that the first call got.
            tell(notice_line("warning", notice))
            await finish(client, earlier.result, as_json=True)
        stored = earlier.result.model_copy(update={"warnings": [*earlier.result.warnings, notice]})
        await finish(client, stored, as_json=False, verbose=options.verbose)
    if not options.detach:
        tell(f"Running {started}")
    await _see_through(client, started, options)


async def submit_plan(
    client: Client, request: OperationRequest, options: RunOptions, *, worker_answered: bool = False
) -> None:
    """A plan always gets an id of its own, so that --id stays free for the run."""
    if not worker_answered:
        await client.require_worker()
    await _see_through(client, await client.start(request.model_copy(update={"plan": True})), options)


async def _see_through(client: Client, id: str, options: RunOptions) -> None:
    if options.detach:
        await follow.detach(client, id, options.as_json)
    result = await follow.follow(client, id, cancel_on_signal=options.cancel_on_signal, verbose=options.verbose)
    await finish(client, result, options.as_json, verbose=options.verbose)


async def _stored_result_notice(client: Client, request: OperationRequest, earlier: RunStatus) -> Notice:
    """An id is run once, and the service may have been deployed again since."""
    # It loads the worker's settings, which no other command that starts a run needs.
    from runner.policy.roles import SERVICE_OPERATIONS

    message = (
        f"Nothing was run: this is the stored result of {earlier.operation_id}, which ended {moment(earlier.ended)}."
    )
    if request.operation_type in SERVICE_OPERATIONS:
        now = "What serves now could not be read."
        with suppress(CloudOpsError):
            now = await _serving_now(client, request.stage_context) or now
        message += f" {now} To run it again, give another --id."
    return Notice(code=STORED_RESULT, message=message)


async def _serving_now(client: Client, bag: dict[str, Any]) -> str | None:
    lines = []
    for each in listed_services(bag) or [{}]:
        if not (listed := await list_versions(client, bag | each)).succeeded:
            return None
        output = VersionsOutput.model_validate(listed.output)
        lines.append(f"{output.service} has {serving_now(output)}" if each else serving_now(output))
    return f"Now: {'; '.join(lines)}."


async def _confirmed(client: Client, request: OperationRequest, options: RunOptions) -> OperationRequest:
    """Returns the request, held to its plan if the person was asked about that."""
    asked_at = datetime.now(UTC)
    await client.require_worker()
    plan = await follow.follow(client, await client.start(request.model_copy(update={"plan": True})))
    if not plan.succeeded:
        await finish(client, plan, options.as_json)
    if any(write["destructive"] for write in plan.output["plan"]):
        lines = plan_lines(plan.output, only_harmful=not options.verbose)
        tell(*lines, *(notice_line("warning", warning) for warning in plan.warnings))
        if not agrees("This removes capacity or deletes. Go ahead?"):
            raise CloudOpsError("DECLINED", "Nothing was started.")
        return request.model_copy(update={"shown": Shown.in_plan(plan.output, asked_at)})
    return request
