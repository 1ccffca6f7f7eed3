"""Starts and resumes pipelines. Apart from `runs.py`, since it loads the expression language."""

from temporalio.client import Client as Temporal

from orchestrator.client.calls.runs import Resumption, RunId, StartPipeline
from orchestrator.client.direct import resuming
from orchestrator.client.direct.starting import start_once
from orchestrator.client.runs import new_id
from orchestrator.pipelines.memo import pipeline_memo
from runner.contract import PIPELINE_WORKFLOW


async def start_pipeline(temporal: Temporal, start: StartPipeline) -> RunId:
    """Starts a pipeline. The same id and request attach to the earlier run; `retryFailed` resumes one that failed."""
    start.request.check_size()
    id = new_id("pipeline") if start.id is None else start.id
    await start_once(temporal, PIPELINE_WORKFLOW, start.request.to_wire(), id, pipeline_memo(start.request))
    if start.retry_failed:
        await resuming.retry_if_failed(temporal, id, start.request)
    return RunId(id=id)


async def resume_pipeline(temporal: Temporal, resumption: Resumption) -> RunId:
    """Runs again, under the same id, the stages that did not finish."""
    await resuming.resume(temporal, resumption)
    return RunId(id=resumption.id)
