"""What a worker runs for pipelines."""

from dataclasses import replace

from orchestrator.canary.workflow import CanaryAnalysis
from orchestrator.pipelines.expressions.syntax import parser
from orchestrator.pipelines.preparation import Preparer
from orchestrator.pipelines.queue import PipelineQueue, join_pipeline_queue
from orchestrator.pipelines.webhooks.activities import Webhooks
from orchestrator.pipelines.workflow import Pipeline
from runner.settings import Settings
from runner.worker import Extras


def with_pipelines(extras: Extras, settings: Settings, searchable: bool) -> Extras:
    # Built now, since a workflow task must be brief.
    parser()
    webhooks = Webhooks(settings)
    return replace(
        extras,
        workflows=[*extras.workflows, Pipeline, PipelineQueue, CanaryAnalysis],
        activities=[*extras.activities, Preparer(settings, searchable).prepare, join_pipeline_queue],
        wait_activities=[*extras.wait_activities, webhooks.send, webhooks.poll],
    )
