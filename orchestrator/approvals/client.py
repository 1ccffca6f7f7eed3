"""The calls on an approval's workflow, shared by the service and the command line."""

from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.client import Client as Temporal
from temporalio.client import (
    WithStartWorkflowOperation,
    WorkflowExecutionStatus,
    WorkflowHandle,
    WorkflowUpdateFailedError,
)
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.approvals import rules
from orchestrator.approvals.workflow import APPROVAL_WORKFLOW, SUMMARY_MEMO, ApprovalWorkflow
from orchestrator.errors import Refused
from runner.approvals.contract import Approval, ApprovalRequest, ApprovalSummary, Attachment, Decision, Opening
from runner.contract import TASK_QUEUE

# Every outcome completes the workflow, and so stands. Only one that was stopped without an outcome frees its key.
REUSE = WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY


def workflow_id(key: str) -> str:
    return f"approval/{key}"


def opening_of(input: Opening) -> Opening:
    return Opening(key=input.key, requester=input.requester, subject=input.subject)


class ApprovalClient:
    def __init__(self, temporal: Temporal) -> None:
        self.temporal = temporal

    async def find(self, key: str) -> Approval | None:
        handle = self._handle(key)
        with unless_closed():
            run = await handle.describe()
            if run.workflow_type != APPROVAL_WORKFLOW:
                raise Refused("ID_IN_USE", f"Another kind of workflow has the id {handle.id!r}. Use another key.")
            if run.status is WorkflowExecutionStatus.COMPLETED:
                return await handle.result()
            if run.status is WorkflowExecutionStatus.RUNNING:
                return await handle.query(ApprovalWorkflow.state)
        return None

    async def get(self, key: str) -> Approval:
        if approval := await self.find(key):
            return approval
        raise rules.not_requested(key)

    async def page(self, ended_too: bool, size: int, token: bytes | None) -> tuple[list[ApprovalSummary], bytes | None]:
        """One of Temporal's pages of approvals, and the token of the next."""
        statuses = "'Running', 'Completed'" if ended_too else "'Running'"
        query = f"WorkflowType = '{APPROVAL_WORKFLOW}' AND ExecutionStatus IN ({statuses})"
        pages = self.temporal.list_workflows(query, page_size=size, next_page_token=token)
        await pages.fetch_next_page()
        runs = pages.current_page or []
        summaries = [await run.memo_value(SUMMARY_MEMO, None, type_hint=ApprovalSummary) for run in runs]
        return [each for each in summaries if each and (ended_too or not each.ended)], pages.next_page_token

    async def register(self, request: ApprovalRequest, request_id: str | None) -> None:
        """Opens the approval if need be, and has it accept the request. Does nothing to one that has closed."""
        start = WithStartWorkflowOperation(
            ApprovalWorkflow.run,
            opening_of(request),
            id=workflow_id(request.key),
            task_queue=TASK_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            id_reuse_policy=REUSE,
        )
        with unless_closed(), _rejection_as_refusal():
            try:
                await self.temporal.execute_update_with_start_workflow(
                    ApprovalWorkflow.request, request, start_workflow_operation=start, id=request_id
                )
            except WorkflowAlreadyStartedError:
                # The SDK leaves the same error here too, and asyncio would log it as unhandled for every late caller.
                await start.workflow_handle()

    async def decide(self, decision: Decision, request_id: str) -> Approval:
        with unless_closed(), _rejection_as_refusal():
            return await self._handle(decision.key).execute_update(ApprovalWorkflow.decide, decision, id=request_id)
        rules.check_pending(await self.get(decision.key))
        # It is pending now, so it was requested a moment after the decision found nothing.
        raise rules.not_requested(decision.key)

    async def remind(self, key: str, request_id: str) -> None:
        rules.check_reminder(await self.get(key))
        with unless_closed():
            await self._handle(key).signal(ApprovalWorkflow.remind, request_id)
            return
        rules.check_reminder(await self.get(key))

    async def attach(self, attachment: Attachment) -> None:
        # A signal cannot be refused. Checking first keeps refused ones out of history; checking after catches a race.
        if approval := await self.find(attachment.key):
            rules.check_attachment(approval, attachment)
        with unless_closed():
            await self.temporal.start_workflow(
                ApprovalWorkflow.run,
                opening_of(attachment),
                id=workflow_id(attachment.key),
                task_queue=TASK_QUEUE,
                id_reuse_policy=REUSE,
                start_signal="attach",
                start_signal_args=[attachment],
            )
        rules.check_attachment(await self.get(attachment.key), attachment)

    def _handle(self, key: str) -> WorkflowHandle[ApprovalWorkflow, Approval]:
        return self.temporal.get_workflow_handle_for(ApprovalWorkflow.run, workflow_id(key))


class unless_closed:
    """Skips the rest of its block if the workflow has closed or never was."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, RPCError):
            return error.status is RPCStatusCode.NOT_FOUND and not error.message.startswith("Namespace")
        return isinstance(error, WorkflowAlreadyStartedError)


@contextmanager
def _rejection_as_refusal() -> Iterator[None]:
    try:
        yield
    except WorkflowUpdateFailedError as failure:
        if not isinstance(failure.cause, ApplicationError):
            raise
        raise Refused(failure.cause.type or "REFUSED", failure.cause.message) from None
