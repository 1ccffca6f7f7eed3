"""The caller's side. Importing it loads neither boto3 nor moto."""

from cloud_ops.core.execution import Status
from orchestrator.client.client import Client
from orchestrator.errors import CloudOpsError, Refused, Unavailable
from orchestrator.files.service_file import ServiceFile
from orchestrator.pipelines.contract import PipelineRequest
from providers.outcomes import Change, Notice
from runner.contract import OperationRequest, WorkflowResult
from runner.history.contract import HistoryQuery
from runner.policy.contract import FreezeRequest, UnfreezeRequest

__all__ = [
    "Change",
    "Client",
    "CloudOpsError",
    "FreezeRequest",
    "HistoryQuery",
    "Notice",
    "OperationRequest",
    "PipelineRequest",
    "Refused",
    "ServiceFile",
    "Status",
    "Unavailable",
    "UnfreezeRequest",
    "WorkflowResult",
]
