"""The caller's side. Each name is loaded when it is first used, so that `cloudops --help` pays for none."""

from typing import TYPE_CHECKING

from providers.lazy_names import loaded_on_use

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
else:
    __getattr__ = loaded_on_use(
        __name__,
        {
            "cloud_ops.core.execution": ["Status"],
            "orchestrator.client.client": ["Client"],
            "orchestrator.errors": ["CloudOpsError", "Refused", "Unavailable"],
            "orchestrator.files.service_file": ["ServiceFile"],
            "orchestrator.pipelines.contract": ["PipelineRequest"],
            "providers.outcomes": ["Change", "Notice"],
            "runner.contract": ["OperationRequest", "WorkflowResult"],
            "runner.history.contract": ["HistoryQuery"],
            "runner.policy.contract": ["FreezeRequest", "UnfreezeRequest"],
        },
    )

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
