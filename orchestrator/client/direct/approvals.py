"""Lists, reads and decides approvals."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowUpdateRPCTimeoutOrCancelledError

from orchestrator.approvals import rules
from orchestrator.approvals.client import ApprovalClient
from orchestrator.client.calls.approvals import ApprovalKey, ApprovalPage, ApprovalQuery, Attach, Decide, InNamespace
from orchestrator.client.direct.plaintext import refuse_plaintext
from orchestrator.client.direct.starting import require_worker
from orchestrator.client.listing import page_token, to_cursor
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Unavailable
from runner.approvals.contract import Approval
from runner.approvals.endpoint import approvals_namespace

ANSWER_SECONDS = 45


async def list_approvals(temporal: Temporal, query: ApprovalQuery) -> ApprovalPage:
    """A page of approvals, newest first."""
    async with _approvals(temporal, query) as approvals:
        found, token = await approvals.page(query.ended_too, query.limit, page_token(query.cursor))
    return ApprovalPage(approvals=found, next_cursor=to_cursor(token))


async def approval(temporal: Temporal, named: ApprovalKey) -> Approval:
    """One approval, with its notes and its decision."""
    async with _approvals(temporal, named) as approvals:
        return await approvals.get(named.key)


async def decide(temporal: Temporal, given: Decide) -> Approval:
    """Approves or denies a request, for everything that waits on it."""
    async with _approvals(temporal, given) as approvals:
        await refuse_plaintext(approvals.temporal)
        # A decision sent while no worker answers could take effect after this call had reported failure.
        rules.check_decision(await approvals.get(given.decision.key), given.decision)
        return await approvals.decide(given.decision, str(uuid.uuid4()))


async def remind(temporal: Temporal, named: ApprovalKey) -> Approval:
    """Notifies the approvers again."""
    async with _approvals(temporal, named) as approvals:
        await require_worker(approvals.temporal)
        await approvals.remind(named.key, str(uuid.uuid4()))
        return await approvals.get(named.key)


async def attach(temporal: Temporal, given: Attach) -> Approval:
    """Adds a note or a link, before or after the request."""
    attachment = given.attachment
    async with _approvals(temporal, given) as approvals:
        await require_worker(approvals.temporal)
        await refuse_plaintext(approvals.temporal)
        known = await approvals.find(attachment.key) if given.any_subject else None
        await approvals.attach(attachment.model_copy(update={"subject": known.subject}) if known else attachment)
        return await approvals.get(attachment.key)


@asynccontextmanager
async def _approvals(temporal: Temporal, where: InNamespace) -> AsyncIterator[ApprovalClient]:
    """A client for the namespace that holds the approvals, with a deadline for the block."""
    with translate_rpc_errors(temporal):
        config = temporal.config()
        config["namespace"] = where.namespace or await approvals_namespace(temporal)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                yield ApprovalClient(Temporal(**config))
        except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError):
            raise Unavailable(
                "NO_WORKER",
                f"No worker answered in the namespace {config['namespace']}. "
                "Start one there, then check with `cloudops approval show`.",
            ) from None
