"""The Nexus handlers."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import nexusrpc
from nexusrpc.handler import OperationHandler, StartOperationContext, operation_handler, service_handler, sync_operation
from temporalio import nexus
from temporalio.common import (
    ActivityIDConflictPolicy,
    ActivityIDReusePolicy,
    WorkflowIDConflictPolicy,
    WorkflowIDReusePolicy,
)
from temporalio.exceptions import ActivityAlreadyStartedError, ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.approvals import rules
from orchestrator.approvals.client import ApprovalClient, opening_of, unless_closed, workflow_id
from orchestrator.approvals.workflow import ApprovalWorkflow
from orchestrator.errors import Refused
from orchestrator.notifications import delivery
from orchestrator.notifications.hooks import Hooks
from orchestrator.notifications.message import Channels, Message, tidy
from runner.approvals import wording
from runner.approvals.contract import Approval, ApprovalRequest, Attachment, Decision, Lookup, OutcomeNotice, Reminder
from runner.approvals.nexus import Approvals
from runner.identity import person


@contextmanager
def _answering() -> Iterator[ApprovalClient]:
    """Turns a refusal into a Nexus error that is not retried.

    Any other error counts as an outage: it is retried, and a few in a row cut off the caller's whole namespace.
    """
    try:
        yield ApprovalClient(nexus.client())
    except Refused as refusal:
        cause = ApplicationError(str(refusal), type=refusal.code, non_retryable=True)
        raise nexusrpc.OperationError(str(refusal), state=nexusrpc.OperationErrorState.FAILED) from cause


class RequestApproval(nexus.TemporalOperationHandler[ApprovalRequest, Approval]):
    async def start_operation(
        self, client: nexus.TemporalNexusClient, input: ApprovalRequest
    ) -> nexus.TemporalOperationResult[Approval]:
        with _answering() as approval_client:
            # Attaching to a running workflow drops the input, so the request itself travels as an update.
            await approval_client.register(input, nexus.info().request_id)
            if waiting := await self._wait_for_outcome(client, input):
                return waiting
            approval = await approval_client.get(input.key)
            if not approval.ended:
                raise rules.too_many_callers(input.key)
            rules.check_request(approval, input)
            return nexus.TemporalOperationResult.sync(approval)

    async def cancel_workflow_run(self, options: nexus.CancelWorkflowRunOptions) -> None:
        """The SDK's own would cancel the workflow, and with it every other caller."""
        with unless_closed():
            await nexus.client().get_workflow_handle(options.workflow_id).signal(ApprovalWorkflow.caller_cancelled)

    async def _wait_for_outcome(
        self, client: nexus.TemporalNexusClient, request: ApprovalRequest
    ) -> nexus.TemporalOperationResult[Approval] | None:
        """Attaches the caller to the approval's workflow.

        None if the workflow has closed, or the server will attach no more callers to it.
        """
        try:
            with unless_closed():
                return await client.start_workflow(
                    ApprovalWorkflow.run,
                    opening_of(request),
                    id=workflow_id(request.key),
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                )
        except RPCError as error:
            if error.status is not RPCStatusCode.FAILED_PRECONDITION or "callbacks" not in error.message:
                raise
        return None


@service_handler(service=Approvals)
class ApprovalService:
    def __init__(self, hooks: Hooks) -> None:
        self._hooks = hooks

    @operation_handler
    def request_approval(self) -> OperationHandler[ApprovalRequest, Approval]:
        return RequestApproval()

    @sync_operation
    async def remind_approver(self, context: StartOperationContext, input: Reminder) -> None:
        with _answering() as approval_client:
            await approval_client.remind(input.key, context.request_id)

    @sync_operation
    async def submit_decision(self, context: StartOperationContext, input: Decision) -> Approval:
        with _answering() as approval_client:
            # Callers in other namespaces are not this one's administrators, so they cannot vouch for a name.
            return await approval_client.decide(input.model_copy(update={"identity": None}), context.request_id)

    @sync_operation
    async def get_approval(self, context: StartOperationContext, input: Lookup) -> Approval:
        with _answering() as approval_client:
            return await approval_client.get(input.key)

    @sync_operation
    async def attach_context(self, context: StartOperationContext, input: Attachment) -> None:
        with _answering() as approval_client:
            await approval_client.attach(input)

    @sync_operation
    async def notify_requester(self, context: StartOperationContext, input: OutcomeNotice) -> None:
        with _answering() as approval_client:
            approval = await approval_client.get(input.key)
            rules.check_ended(approval)
        requester = input.requester or approval.requesters[0]
        digest = hashlib.sha256(f"{input.key}\n{input.request_id or context.request_id}".encode()).hexdigest()
        id = f"notification/{digest[:32]}"
        for channel in (await self._hooks.choose(Channels(names=[person(requester)]))).names:
            # Started, not awaited: a hook that is down must not hold up the caller.
            with suppress(ActivityAlreadyStartedError):
                await approval_client.temporal.start_activity(
                    delivery.POST_ACTIVITY,
                    Message(id=id, channel=channel, lines=tidy(wording.outcome_for(requester, approval))),
                    id=id,
                    task_queue=delivery.POST_QUEUE,
                    start_to_close_timeout=delivery.ATTEMPT_TIMEOUT,
                    schedule_to_close_timeout=delivery.GIVE_UP_AFTER,
                    retry_policy=delivery.RETRIES,
                    id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
                    id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
                )
