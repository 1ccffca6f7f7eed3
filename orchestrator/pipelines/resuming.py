"""Reads the record of stages that a resumed pipeline starts from."""

from temporalio.client import Client as Temporal

from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from orchestrator.pipelines.contract import StageRecord
from runner.results import result_of_run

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
