"""Finds out whether any worker is there to take a run."""

import asyncio
import time
from datetime import timedelta

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import PollerInfo, TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client as Temporal
from temporalio.client import WorkflowFailureError, WorkflowQueryFailedError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.connection import translate_rpc_errors
from runner.contract import TASK_QUEUE, OperationRequest
from runner.questions import EXPLAIN_WORKFLOW

# A live worker polls at least once a minute, but Temporal goes on listing a dead one for five.
POLLER_FRESH_SECONDS = 75
PING_ID = "cloudops-ping"
PING_SECONDS = 2.5
# A paused worker can swallow one.
PINGS = 3


async def worker_is_polling(temporal: Temporal) -> bool:
    """Temporal's list of pollers can only rule workers out. A listed one must answer, or be seen to poll again."""
    with translate_rpc_errors(temporal):
        last_poll = await _last_poll(temporal)
        if not last_poll:
            return False
        for _ in range(PINGS):
            # A worker with a backlog may not reach the ping in time, but it polls all the while.
            if await _answers_ping(temporal) or await _last_poll(temporal) > last_poll:
                return True
    return False


async def recent_pollers(temporal: Temporal) -> list[PollerInfo]:
    request = DescribeTaskQueueRequest(
        namespace=temporal.namespace,
        task_queue=TaskQueue(name=TASK_QUEUE),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    pollers = (await temporal.workflow_service.describe_task_queue(request, retry=True)).pollers
    return [poller for poller in pollers if time.time() - poller.last_access_time.seconds <= POLLER_FRESH_SECONDS]


async def _last_poll(temporal: Temporal) -> int:
    return max((poller.last_access_time.ToMilliseconds() for poller in await recent_pollers(temporal)), default=0)


async def _answers_ping(temporal: Temporal) -> bool:
    try:
        await asyncio.wait_for(_ping(temporal), PING_SECONDS)
    except (TimeoutError, WorkflowFailureError):
        return False
    except WorkflowQueryFailedError:
        # Only a worker can fail a query.
        return True
    return True


async def _ping(temporal: Temporal) -> None:
    """Queries a workflow that has ended, which takes a worker and adds to no history. It runs one if there is none."""
    try:
        # The longer timeout ends the query on the server, after the caller has given up on it.
        await temporal.get_workflow_handle(PING_ID).query(
            "__stack_trace", rpc_timeout=timedelta(seconds=2 * PING_SECONDS)
        )
    except RPCError as error:
        if error.status not in (RPCStatusCode.NOT_FOUND, RPCStatusCode.FAILED_PRECONDITION):
            raise
        # Workers of every release know this workflow, and it changes nothing.
        await temporal.execute_workflow(
            EXPLAIN_WORKFLOW,
            OperationRequest(operation_type="ping", stage_context={}).to_wire(),
            id=PING_ID,
            task_queue=TASK_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            execution_timeout=timedelta(minutes=1),
        )
