"""The Nexus endpoint. Its name is global to a Temporal cluster, and says which namespace holds the approvals."""

import logging
import os
import shlex
from datetime import timedelta

from temporalio.api.nexus.v1 import Endpoint, EndpointSpec, EndpointTarget
from temporalio.api.operatorservice.v1 import CreateNexusEndpointRequest, ListNexusEndpointsRequest
from temporalio.client import Client as Temporal
from temporalio.service import RPCError, RPCStatusCode

from runner.approvals.contract import ENDPOINT
from runner.contract import TASK_QUEUE

OPERATOR_TIMEOUT = timedelta(seconds=5)
NAMESPACE_VARIABLE = "CLOUDOPS_APPROVALS_NAMESPACE"
logger = logging.getLogger(__name__)


def create_command(namespace: str) -> str:
    """How to create the endpoint. Temporal Cloud has a tool of its own, and allows no caller by default."""
    name = shlex.quote(namespace)
    arguments = f"nexus endpoint create --name {ENDPOINT} --target-namespace {name} --target-task-queue {TASK_QUEUE}"
    return f"temporal operator {arguments} (on Temporal Cloud: tcld {arguments} --allow-namespace {name})"


def spec_for(namespace: str) -> EndpointSpec:
    worker = EndpointTarget.Worker(namespace=namespace, task_queue=TASK_QUEUE)
    return EndpointSpec(name=ENDPOINT, target=EndpointTarget(worker=worker))


async def find_endpoint(temporal: Temporal) -> Endpoint | None:
    """Raises `RPCError` where this client may not use the operator API."""
    request = ListNexusEndpointsRequest(name=ENDPOINT)
    reply = await temporal.operator_service.list_nexus_endpoints(request, timeout=OPERATOR_TIMEOUT)
    return next(iter(reply.endpoints), None)


async def ensure_endpoint(temporal: Temporal) -> None:
    """Creates it if it may. One that exists is never repointed: it may be another team's."""
    try:
        if await find_endpoint(temporal) is None:
            request = CreateNexusEndpointRequest(spec=spec_for(temporal.namespace))
            await temporal.operator_service.create_nexus_endpoint(request, timeout=OPERATOR_TIMEOUT)
    except RPCError as error:
        if error.status is not RPCStatusCode.ALREADY_EXISTS:
            logger.warning(
                "Could not check or create the Nexus endpoint for approvals (%s). If it is missing, run: %s",
                error.message,
                create_command(temporal.namespace),
            )


async def approvals_namespace(temporal: Temporal) -> str:
    """Where the endpoint points; the client's own namespace if there is none, or it may not ask."""
    if named := os.environ.get(NAMESPACE_VARIABLE, "").strip():
        return named
    try:
        endpoint = await find_endpoint(temporal)
    except RPCError as error:
        if error.status not in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED):
            raise
        logger.warning(
            "Temporal does not say where the endpoint %s points, so approvals are looked for in %s. Set %s to say.",
            ENDPOINT,
            temporal.namespace,
            NAMESPACE_VARIABLE,
        )
        endpoint = None
    return (endpoint and endpoint.spec.target.worker.namespace) or temporal.namespace
