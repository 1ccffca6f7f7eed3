"""What only a worker knows: what is deployed, and where a request would be routed."""

from datetime import timedelta
from typing import TypeVar

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ActivityError, ApplicationError

from cloud_ops.operations.service.outputs import VersionsOutput
from orchestrator.client.calls.workers import Workers
from orchestrator.client.direct.liveness import worker_is_polling
from orchestrator.client.direct.plaintext import refuse_plaintext
from orchestrator.client.direct.starting import require_worker
from orchestrator.client.runs import check_size, new_id
from orchestrator.client.transport import Empty
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused, Unavailable
from runner.contract import CLUSTERS_WORKFLOW, TASK_QUEUE, ClusterQuery, Deployed, OperationRequest
from runner.history.contract import NO_DATABASE
from runner.questions import EXPLAIN_WORKFLOW, NOT_LISTED, VERSIONS_WORKFLOW, Route, VersionsAnswer, VersionsQuery

T = TypeVar("T")


async def workers(temporal: Temporal, _: Empty) -> Workers:
    """Whether a worker is polling. Without one, a run that is started waits."""
    return Workers(polling=await worker_is_polling(temporal))


async def clusters(temporal: Temporal, query: ClusterQuery) -> Deployed:
    """What is deployed, freshly read from the cloud."""
    return await ask_worker(temporal, CLUSTERS_WORKFLOW, query, Deployed, "listed the clusters")


async def versions(temporal: Temporal, query: VersionsQuery) -> VersionsOutput:
    """A service's versions and how it was last released, freshly read from the cloud."""
    answer = await ask_worker(temporal, VERSIONS_WORKFLOW, query, VersionsAnswer, "listed the versions")
    if error := answer.error:
        raise (Unavailable if error.code == NOT_LISTED else Refused)(error.code, error.message)
    assert answer.found
    return answer.found


async def route(temporal: Temporal, request: OperationRequest) -> Route:
    """Says which engine a request would go to, and why. It changes nothing."""
    check_size(request)
    return await ask_worker(temporal, EXPLAIN_WORKFLOW, request, Route, "explained the route")


async def ask_worker(temporal: Temporal, workflow: str, argument: object, gives: type[T], task: str) -> T:
    """Runs a workflow that only answers a question. `task` finishes the sentence "No worker ..."."""
    await require_worker(temporal)
    await refuse_plaintext(temporal)
    with translate_rpc_errors(temporal):
        try:
            answer: T = await temporal.execute_workflow(
                workflow,
                argument,
                id=new_id(workflow),
                task_queue=TASK_QUEUE,
                result_type=gives,
                execution_timeout=timedelta(minutes=3),
            )
        except WorkflowFailureError as failure:
            cause = failure.cause.cause if isinstance(failure.cause, ActivityError) else failure.cause
            if isinstance(cause, ApplicationError) and cause.type == NO_DATABASE:
                raise Unavailable(NO_DATABASE, cause.message) from None
            raise Unavailable("NO_WORKER", f"No worker {task} ({cause}). Check its log, or ask for less.") from None
    return answer
