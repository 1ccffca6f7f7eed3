"""A resumed pipeline is a new run under the same id, which starts from the earlier run's result."""

from collections.abc import Sequence

from temporalio.client import Client as Temporal

from orchestrator.client.connection import translate_rpc_errors
from orchestrator.client.runs import result_of_run, start_run, started_with
from orchestrator.errors import Refused
from orchestrator.pipelines.contract import PipelineRequest, StageRecord
from runner.contract import PIPELINE_WORKFLOW

NOT_RESUMABLE = "NOT_RESUMABLE"


async def resumable_stages(temporal: Temporal, id: str, run_id: str) -> list[StageRecord]:
    with translate_rpc_errors(temporal, id):
        if (await temporal.get_workflow_handle(id, run_id=run_id).describe()).close_time is None:
            raise Refused(NOT_RESUMABLE, f"{id} is still running. Follow it with `cloudops wait {id}`.")
        result = await result_of_run(temporal, id, run_id)
    if result.succeeded:
        raise Refused(NOT_RESUMABLE, f"{id} succeeded, so there is nothing to resume.")
    if "stages" not in result.output:
        raise Refused(NOT_RESUMABLE, f"{id} left no record of its stages. Run it anew, with --skip for what is done.")
    return [StageRecord.model_validate(each) for each in result.output["stages"]]


async def resume(temporal: Temporal, id: str, skip: Sequence[str], actor: str) -> None:
    with translate_rpc_errors(temporal, id):
        run_id = (await temporal.get_workflow_handle(id).describe()).run_id
        workflow, argument = await started_with(temporal, temporal.get_workflow_handle(id, run_id=run_id))
        if workflow != PIPELINE_WORKFLOW:
            raise Refused(NOT_RESUMABLE, f"{id} is not a pipeline. To try an operation again, use --retry-failed.")
        stages = await resumable_stages(temporal, id, run_id)
        for each in skip:
            if not any(each == stage.ref_id for stage in stages) and [stage.name for stage in stages].count(each) != 1:
                raise Refused("INVALID_INPUT", f"Cannot skip {each!r}: give the refId or name of one stage.")
        earlier = PipelineRequest.model_validate(argument)
        request = earlier.model_copy(
            update={"resumes": run_id, "also_skip": [*earlier.also_skip, *skip], "actor": actor}
        )
        await start_run(temporal, PIPELINE_WORKFLOW, request.to_wire(), id, request.digest(), again=True)
