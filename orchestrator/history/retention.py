"""How long Temporal keeps a run after it has ended."""

from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client as Temporal


async def retention_of(temporal: Temporal) -> timedelta:
    reply = await temporal.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=temporal.namespace))
    return reply.config.workflow_execution_retention_ttl.ToTimedelta()
