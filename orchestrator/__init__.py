"""The caller's side. Each name is loaded when it is first used, so that `cloudops --help` pays for none."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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

_MODULES = {
    "Change": "providers.outcomes",
    "Client": "orchestrator.client.client",
    "CloudOpsError": "orchestrator.errors",
    "FreezeRequest": "runner.policy.contract",
    "HistoryQuery": "runner.history.contract",
    "Notice": "providers.outcomes",
    "OperationRequest": "runner.contract",
    "PipelineRequest": "orchestrator.pipelines.contract",
    "Refused": "orchestrator.errors",
    "ServiceFile": "orchestrator.files.service_file",
    "Status": "cloud_ops.core.execution",
    "Unavailable": "orchestrator.errors",
    "UnfreezeRequest": "runner.policy.contract",
    "WorkflowResult": "runner.contract",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
