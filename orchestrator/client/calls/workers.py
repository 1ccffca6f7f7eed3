"""What only a worker knows: what is deployed, and where a request would be routed."""

from datetime import timedelta

from temporalio.client import Client as Temporal
from temporalio.client import WorkflowFailureError

from orchestrator.client.runs import check_size, new_id, require_worker
from orchestrator.client.transport import Empty, call
from orchestrator.connection import translate_rpc_errors, worker_is_polling
from orchestrator.errors import Unavailable
from runner.contract import CLUSTERS_WORKFLOW, TASK_QUEUE, ClusterQuery, Deployed, OperationRequest, Wire
from runner.routing.explain import ExplainRoute
from runner.routing.router import Route


class Workers(Wire):
    polling: bool


@call("GET", "/workers")
async def workers(temporal: Temporal, _: Empty) -> Workers:
    """Whether a worker is polling. Without one, a run that is started waits."""
    return Workers(polling=await worker_is_polling(temporal))


@call("GET", "/clusters")
async def clusters(temporal: Temporal, query: ClusterQuery) -> Deployed:
    """What is deployed, freshly read from the cloud."""
    await require_worker(temporal)
    with translate_rpc_errors(temporal):
        handle = await temporal.start_workflow(
            CLUSTERS_WORKFLOW,
            query,
            id=new_id("clusters"),
            task_queue=TASK_QUEUE,
            result_type=Deployed,
            execution_timeout=timedelta(minutes=3),
        )
        try:
            deployed: Deployed = await handle.result()
        except WorkflowFailureError as failure:
            message = f"No worker listed the clusters ({failure.cause}). Check its log, or name an application."
            raise Unavailable("NO_WORKER", message) from None
    return deployed


@call("POST", "/route")
async def route(temporal: Temporal, request: OperationRequest) -> Route:
    """Says which engine a request would go to, and why. It changes nothing."""
    check_size(request)
    await require_worker(temporal)
    with translate_rpc_errors(temporal):
        try:
            return await temporal.execute_workflow(
                ExplainRoute.run,
                request,
                id=new_id("route"),
                task_queue=TASK_QUEUE,
                execution_timeout=timedelta(minutes=1),
            )
        except WorkflowFailureError as failure:
            raise Unavailable("NO_WORKER", f"No worker answered ({failure.cause}). Check its log.") from None
