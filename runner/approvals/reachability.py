"""Finds out whether the service can be called. A workflow that calls a missing endpoint gets no error: it sticks."""

import asyncio
from datetime import timedelta
from typing import Literal

from pydantic import BaseModel
from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ChildWorkflowError, NexusOperationError, is_cancelled_exception
from temporalio.service import RPCError

from providers.outcomes import Notice
from runner.approvals.contract import ENDPOINT, NOT_REQUESTED, Reminder
from runner.approvals.endpoint import create_command, find_endpoint, spec_for
from runner.approvals.nexus import Approvals
from runner.settings import ApprovalSettings

LOOK_ACTIVITY = "LookUpApprovalsEndpoint"
APPROVALS_UNAVAILABLE = "APPROVALS_UNAVAILABLE"


class CallerNamespace(BaseModel):
    namespace: str


class EndpointStatus(BaseModel):
    endpoint: Literal["missing", "here", "elsewhere", "unknown"]
    answer_seconds: float


class EndpointLookup:
    def __init__(self, settings: ApprovalSettings) -> None:
        self._answer_seconds = settings.answer_seconds

    @activity.defn(name=LOOK_ACTIVITY)
    async def look(self, caller: CallerNamespace) -> EndpointStatus:
        try:
            endpoint = await find_endpoint(activity.client())
        except RPCError:
            return EndpointStatus(endpoint="unknown", answer_seconds=self._answer_seconds)
        if endpoint is None:
            return EndpointStatus(endpoint="missing", answer_seconds=self._answer_seconds)
        here = endpoint.spec.target == spec_for(caller.namespace).target
        return EndpointStatus(endpoint="here" if here else "elsewhere", answer_seconds=self._answer_seconds)


@workflow.defn(name="ApprovalsProbe")
class ApprovalsProbe:
    """Makes a harmless call, so that this workflow sticks and times out in the pipeline's place."""

    @workflow.run
    async def run(self, reminder: Reminder) -> None:
        try:
            await approvals().execute_operation(Approvals.remind_approver, reminder)
        except NexusOperationError as error:
            if getattr(root_cause(error), "type", None) != NOT_REQUESTED:
                raise


def approvals() -> workflow.NexusClient[Approvals]:
    return workflow.create_nexus_client(service=Approvals, endpoint=ENDPOINT)


def root_cause(error: BaseException) -> BaseException:
    return root_cause(error.__cause__) if error.__cause__ else error


async def look_up_endpoint() -> EndpointStatus:
    status: EndpointStatus = await workflow.execute_local_activity(
        LOOK_ACTIVITY,
        CallerNamespace(namespace=workflow.info().namespace),
        result_type=EndpointStatus,
        start_to_close_timeout=timedelta(seconds=30),
    )
    return status


def missing_endpoint() -> Notice:
    command = create_command(workflow.info().namespace)
    message = f"Approvals need the Nexus endpoint {ENDPOINT}, which does not exist. Create it: {command}"
    return Notice(code=APPROVALS_UNAVAILABLE, message=message)


async def probe(answer_seconds: float) -> Notice | None:
    id = f"approvals-probe/{workflow.uuid4()}"
    try:
        await workflow.execute_child_workflow(
            ApprovalsProbe.run,
            Reminder(key=id),
            id=id,
            run_timeout=timedelta(seconds=answer_seconds),
            # One silence may be this side's own restart.
            retry_policy=RetryPolicy(maximum_attempts=2),
            cancellation_type=workflow.ChildWorkflowCancellationType.ABANDON,
        )
    except ChildWorkflowError as error:
        if is_cancelled_exception(error):
            raise asyncio.CancelledError from None
        return Notice(
            code=APPROVALS_UNAVAILABLE,
            message=f"The Nexus endpoint {ENDPOINT} did not answer ({root_cause(error)}). Start a worker in the "
            f"namespace that it points to or, if it does not exist, create it: "
            f"{create_command(workflow.info().namespace)}",
        )
    return None
