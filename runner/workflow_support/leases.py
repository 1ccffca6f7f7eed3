"""Fences an activity that changes something: it acts only while Temporal is known to count it as alive."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.service import RPCError

from providers.lease import Instant, Lease

# The share of the heartbeat timeout that a lease lasts. The rest lets a call that was admitted get on its way.
LEASE_SHARE = 0.8
RENEWALS_PER_LEASE = 3


@asynccontextmanager
async def leased(state: Callable[[], dict[str, Any]] = dict) -> AsyncIterator[Lease]:
    """Takes a lease for the current attempt, and renews it for as long as the block lasts.

    `activity.heartbeat` cannot do this: it returns before anything is sent, and says nothing if the server is out of
    reach. These heartbeats wait for the server's answer. `state` is what a later attempt finds in `heartbeat_details`.
    """
    info = activity.info()
    timeout = info.heartbeat_timeout or info.start_to_close_timeout
    assert timeout, "an activity with no timeout is never handed to another worker"
    lease = Lease(timeout.total_seconds() * LEASE_SHARE)
    handle = activity.client().get_async_activity_handle(task_token=info.task_token)

    async def renew() -> None:
        sent = Instant.now()
        try:
            await handle.heartbeat(state(), rpc_timeout=timedelta(seconds=lease.seconds))
        except RPCError:
            # The attempt has timed out, or the server cannot say.
            return
        except AsyncActivityCancelledError as answer:
            # A cancelled attempt is still the current one: the workflow waits for it to end.
            if answer.details and answer.details.reset:
                return
        lease.renew(sent)

    async def keep_renewing() -> None:
        while True:
            await asyncio.sleep(lease.seconds / RENEWALS_PER_LEASE)
            await renew()

    await renew()
    renewing = asyncio.create_task(keep_renewing())
    try:
        yield lease
    finally:
        renewing.cancel()
