"""Reads the record of stages that a resumed pipeline starts from."""

from temporalio.client import Client as Temporal

from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from orchestrator.pipelines.contract import PipelineRequest, StageRecord
from runner.results import result_of_run

NOT_RESUMABLE = "NOT_RESUMABLE"


async def resumable_stages(temporal: Temporal, id: str, run_id: str, *, rerun: bool = False) -> list[StageRecord]:
    """Returns the record of an ended run. One that succeeded can be resumed only to `rerun` a stage."""
    with translate_rpc_errors(temporal, id):
        if (await temporal.get_workflow_handle(id, run_id=run_id).describe()).close_time is None:
            raise Refused(NOT_RESUMABLE, f"{id} is still running. Follow it with `cloudops wait {id}`.")
        result = await result_of_run(temporal, id, run_id)
    if result.succeeded and not rerun:
        raise Refused(NOT_RESUMABLE, f"{id} succeeded, so there is nothing to resume.")
    if "stages" not in result.output:
        raise Refused(NOT_RESUMABLE, f"{id} left no record of its stages. Run it anew, with --skip for what is done.")
    return [StageRecord.model_validate(each) for each in result.output["stages"]]


def called(records: list[StageRecord], ref_or_name: str) -> list[str]:
    refs = [each.ref_id for each in records if each.ref_id == ref_or_name]
    return refs or [each.ref_id for each in records if each.name == ref_or_name]


def reopened(records: list[StageRecord], request: PipelineRequest) -> list[StageRecord]:
    """Forgets the stages to rerun and, as Spinnaker's restart does, all that follow them. Each is after its parents."""
    again = {ref for each in request.rerun for ref in called(records, each)}
    for record in records:
        if again.intersection(record.requisite_stage_ref_ids):
            again.add(record.ref_id)
    # One that was skipped, or that failed, takes the outputs that it is given now.
    again |= {ref for each in request.given_outputs for ref in called(records, each)}
    return [_forgotten(each) if each.ref_id in again else each for each in records]


def _forgotten(record: StageRecord) -> StageRecord:
    """A denial still stands, and what was left behind is still there."""
    kept = record.model_dump(include={"ref_id", "name", "type", "requisite_stage_ref_ids", "left_behind"})
    return StageRecord.model_validate(kept | {"deniedEarlier": record.denial})
