"""Calls the approvals service from a workflow."""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import NexusOperationError
from temporalio.exceptions import TimeoutError as TemporalTimeout

from providers.outcomes import Notice
from runner.approvals import reachability
from runner.approvals.contract import Approval, ApprovalRequest, Lookup
from runner.approvals.nexus import Approvals

# How long past its expiry a caller waits to be told the outcome. A shared approval may have been given longer by
# another caller, so there the caller's own limit is what ends the wait.
OWN_GRACE = timedelta(minutes=5)
SHARED_GRACE = timedelta(seconds=5)
ACCEPT_WITHIN = timedelta(hours=2)
WITHDRAW_SECONDS = 5


async def approvals_problem() -> Notice | None:
    """Why a run that needs approvals should not start."""
    status = await reachability.look_up_endpoint()
    if status.endpoint == "missing":
        return reachability.missing_endpoint()
    return None if status.endpoint == "here" else await reachability.probe(status.answer_seconds)


async def await_decision(request: ApprovalRequest) -> Approval:
    """Asks, and waits for the outcome. Cancelling it withdraws a request that allows that."""
    own = request.withdraw_on_cancel
    limit = timedelta(seconds=request.expires_in_seconds) + (OWN_GRACE if own else SHARED_GRACE)
    cancellation = workflow.NexusOperationCancellationType
    call = asyncio.ensure_future(
        reachability.approvals().execute_operation(
            Approvals.request_approval,
            request,
            schedule_to_close_timeout=limit,
            schedule_to_start_timeout=min(limit, ACCEPT_WITHIN),
            cancellation_type=cancellation.WAIT_REQUESTED if own else cancellation.ABANDON,
        )
    )
    # Marks its error as seen, for when nobody is left to await it.
    call.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        return await asyncio.shield(call)
    except asyncio.CancelledError:
        # A caller that closed at once would take the cancellation with it; one that waited might wait for ever.
        call.cancel()
        await workflow.wait([call], timeout=WITHDRAW_SECONDS)
        raise


async def find_approval(key: str) -> Approval | None:
    """None if the service does not have it, or cannot say."""
    try:
        return await reachability.approvals().execute_operation(
            Approvals.get_approval, Lookup(key=key), schedule_to_close_timeout=ACCEPT_WITHIN
        )
    except NexusOperationError:
        return None


def why_undecided(key: str, error: NexusOperationError) -> str:
    if isinstance(error.__cause__, TemporalTimeout):
        return f"The wait for the approval {key} expired with no decision."
    cause = reachability.root_cause(error)
    return f"The approval {key} gave no decision: {getattr(cause, 'message', cause)}"
