"""Takes a stopped run off the list of what needs a person, once a later run has put its services right."""

from contextlib import suppress
from datetime import timedelta

from pydantic import BaseModel
from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from runner.contract import MEMO_KEY, RUNNER_WORKFLOW, STATE_UNKNOWN, OperationRequest, RunMemo, WorkflowResult
from runner.outcome.reading import ACKNOWLEDGEMENT_WORKFLOW, acknowledgement_id, is_run_id
from runner.policy.roles import SERVICE_OPERATIONS
from runner.results import result_of_run, started_with
from runner.stage_context import regions_of, services_named
from runner.workflow_support.starting import start_once_only

MENDED_ACTIVITY = "cloudops.AcknowledgeMended"
STOPPED = ("PREEMPTED", STATE_UNKNOWN)


class Mended(BaseModel):
    # The runs whose releases the services' records showed as unfinished.
    run_ids: list[str]
    # The services and regions in which nothing is unfinished now.
    places: list[tuple[str, str]]
    # Whether those are all the regions that have the services.
    everywhere: bool

    def covers(self, request: OperationRequest, result: WorkflowResult) -> bool:
        """A failed undo, and a task that a release ran first, leave what no later run knows of."""
        bag = request.stage_context
        if request.operation_type not in SERVICE_OPERATIONS or bag.get("before"):
            return False
        if not (result.needs_attention and result.errors and all(each.code in STOPPED for each in result.errors)):
            return False
        services, regions = services_named(bag), [each.region for each in result.left_behind] or regions_of(bag)
        if regions:
            return {(service, region) for service in services for region in regions} <= set(self.places)
        return self.everywhere and set(services) <= {service for service, _ in self.places}


async def report_mended(mended: Mended) -> None:
    """If this fails, the stopped runs wait for a person as before."""
    with suppress(FailureError):
        await workflow.execute_local_activity(
            MENDED_ACTIVITY,
            mended,
            start_to_close_timeout=timedelta(seconds=5),
            retry_policy=RetryPolicy(maximum_attempts=1),
            summary="Acknowledge what a stopped run had left",
        )


@activity.defn(name=MENDED_ACTIVITY)
async def acknowledge_mended(mended: Mended) -> None:
    temporal = activity.client()
    for run_id in filter(is_run_id, mended.run_ids):
        async for run in temporal.list_workflows(f"WorkflowType = '{RUNNER_WORKFLOW}' AND RunId = '{run_id}'"):
            _, argument = await started_with(temporal, temporal.get_workflow_handle(run.id, run_id=run_id))
            if mended.covers(OperationRequest.model_validate(argument), await result_of_run(temporal, run.id, run_id)):
                memo = {MEMO_KEY: RunMemo(summary=f"Acknowledge {run.id}", actor=activity.info().workflow_id)}
                await start_once_only(ACKNOWLEDGEMENT_WORKFLOW, {"id": run.id}, acknowledgement_id(run_id), memo)
