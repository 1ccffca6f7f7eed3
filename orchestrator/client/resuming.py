"""A resumed pipeline is a new run under the same id, which starts from the earlier run's result."""

from temporalio.client import Client as Temporal

from orchestrator.client.runs import start_run
from orchestrator.client.transport import Arguments
from orchestrator.connection import translate_rpc_errors
from orchestrator.errors import Refused
from orchestrator.pipelines.contract import PipelineRequest
from orchestrator.pipelines.resuming import NOT_RESUMABLE, resumable_stages
from runner.contract import PIPELINE_WORKFLOW, Justification
from runner.identity import Identity
from runner.results import started_with


class Resumption(Arguments):
    id: str
    skip: list[str] = []
    # These three replace the earlier run's: whoever resumes answers for what happens next.
    actor: str | None = None
    identity: Identity | None = None
    break_glass: Justification | None = None


async def resume(temporal: Temporal, resumption: Resumption) -> None:
    id, skip = resumption.id, resumption.skip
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
        asker = {"actor": resumption.actor, "identity": resumption.identity, "break_glass": resumption.break_glass}
        request = earlier.model_copy(update={"resumes": run_id, "also_skip": [*earlier.also_skip, *skip]} | asker)
        await start_run(temporal, PIPELINE_WORKFLOW, request.to_wire(), id, request.memo(), again=True)
