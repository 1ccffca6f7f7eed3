"""What a worker runs for approvals and notifications."""

from orchestrator.approvals.reachability import ApprovalsProbe, Lookout
from orchestrator.approvals.service import ApprovalService
from orchestrator.approvals.workflow import ApprovalWorkflow
from orchestrator.notifications.delivery import Notification
from orchestrator.notifications.hooks import Hooks
from runner.settings import Settings
from runner.worker import Extras


def approval_extras(settings: Settings) -> Extras:
    hooks = Hooks(settings.notifications)
    return Extras(
        workflows=[ApprovalWorkflow, ApprovalsProbe, Notification],
        activities=[hooks.choose, Lookout(settings.approvals).look],
        wait_activities=[hooks.post],
        nexus_services=[ApprovalService(hooks)],
    )
