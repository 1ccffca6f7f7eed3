"""The caller's side. Importing it loads neither boto3 nor moto."""

from cloud_ops.execution import Status
from orchestrator.client import Client
from orchestrator.errors import CloudOpsError, Refused, Unavailable
from providers.outcomes import Change, Notice
from runner.contract import OperationRequest, WorkflowResult

__all__ = [
    "Change",
    "Client",
    "CloudOpsError",
    "Notice",
    "OperationRequest",
    "Refused",
    "Status",
    "Unavailable",
    "WorkflowResult",
]
