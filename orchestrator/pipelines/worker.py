"""What a worker runs for pipelines."""

from orchestrator.pipelines.expressions.syntax import parser
from orchestrator.pipelines.preparation import Preparer
from orchestrator.pipelines.queue import PipelineQueue, join_pipeline_queue
from orchestrator.pipelines.webhooks.activities import Webhooks
from orchestrator.pipelines.workflow import Pipeline
from runner.settings import Settings
from runner.worker import Extras


def pipeline_extras(settings: Settings) -> Extras:
    # Built now, since a workflow task must be brief.
    parser()
    webhooks = Webhooks(settings)
    return Extras(
        workflows=[Pipeline, PipelineQueue],
        activities=[Preparer(settings).prepare, join_pipeline_queue],
        wait_activities=[webhooks.send, webhooks.poll],
    )
