"""A resumed pipeline is a new run under the same id, which starts from the earlier run's result."""

from collections.abc import Iterable

from temporalio.client import Client as Temporal

from cloud_ops.core.execution import Status
from orchestrator.client.calls.runs import Resumption
from orchestrator.client.direct.starting import start_run
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from orchestrator.pipelines.contract import PipelineRequest, StageRecord, StageStatus
from orchestrator.pipelines.memo import pipeline_memo
from orchestrator.pipelines.resuming import NOT_RESUMABLE, called, resumable_stages
from providers.outcomes import INVALID_INPUT
from runner.contract import PIPELINE_WORKFLOW
from runner.results import result_of_run, started_with


async def resume(temporal: Temporal, resumption: Resumption) -> None:
    id = resumption.id
    with translate_rpc_errors(temporal, id):
        run_id = (await temporal.get_workflow_handle(id).describe()).run_id
        workflow, argument = await started_with(temporal, temporal.get_workflow_handle(id, run_id=run_id))
        if workflow != PIPELINE_WORKFLOW:
            raise Refused(NOT_RESUMABLE, f"{id} is not a pipeline. To try an operation again, use --retry-failed.")
        stages = await resumable_stages(temporal, id, run_id, rerun=bool(resumption.rerun))
        request = _amended(PipelineRequest.model_validate(argument), resumption, stages)
        request.resumes = run_id
        request.check_size()
        await start_run(temporal, PIPELINE_WORKFLOW, request.to_wire(), id, pipeline_memo(request), follows=run_id)


async def retry_if_failed(temporal: Temporal, id: str, request: PipelineRequest) -> None:
    """Resumes the pipeline if it has ended without success. One that was refused before any stage starts anew."""
    with translate_rpc_errors(temporal, id):
        last = await temporal.get_workflow_handle(id).describe()
        if last.close_time is None or (result := await result_of_run(temporal, id, last.run_id)).succeeded:
            return
        if result.status is Status.FAILED and "stages" not in result.output:
            await start_run(
                temporal, PIPELINE_WORKFLOW, request.to_wire(), id, pipeline_memo(request), follows=last.run_id
            )
            return
    asker = {"actor": request.actor, "identity": request.identity, "break_glass": request.break_glass}
    await resume(temporal, Resumption(id=id).model_copy(update=asker))


def _amended(earlier: PipelineRequest, resumption: Resumption, stages: list[StageRecord]) -> PipelineRequest:
    def refs(names: Iterable[str]) -> set[str]:
        return {ref for each in names for ref in called(stages, each)}

    asked = {"skip": resumption.skip, "rerun": resumption.rerun, "give outputs to": list(resumption.outputs)}
    for verb, names in asked.items():
        for each in [each for each in names if len(called(stages, each)) != 1]:
            raise Refused(INVALID_INPUT, f"Cannot {verb} {each!r}: give the refId or name of one stage.")
    again = refs(resumption.rerun)
    for ref in sorted(again & refs([*earlier.skip, *earlier.outputs, *resumption.skip, *resumption.outputs])):
        raise Refused(INVALID_INPUT, f"Cannot rerun {ref!r}, since this pipeline was told to leave it out.")
    succeeded = {each.ref_id for each in stages if each.status is StageStatus.SUCCEEDED}
    for ref in sorted(succeeded & refs(resumption.outputs)):
        raise Refused(INVALID_INPUT, f"Cannot give outputs to {ref!r}, since it succeeded and has its own.")
    # Outputs are kept by refId, so that a later resumption's replace an earlier one's.
    given = {called(stages, each)[0]: outputs for each, outputs in resumption.outputs.items()}
    return earlier.model_copy(
        update={
            "also_skip": [each for each in [*earlier.also_skip, *resumption.skip] if not refs([each]) & again],
            "also_outputs": {ref: each for ref, each in (earlier.also_outputs | given).items() if ref not in again},
            "rerun": resumption.rerun,
            "actor": resumption.actor,
            "identity": resumption.identity,
            "break_glass": resumption.break_glass,
        }
    )
