"""Which class runs each type of stage."""

from orchestrator.pipelines.images import BAKE, FINDERS
from orchestrator.pipelines.stages.bake import BakeStage
from orchestrator.pipelines.stages.base import StageType
from orchestrator.pipelines.stages.canary import CanaryStage
from orchestrator.pipelines.stages.cloud import (
    DeployStage,
    FindImageStage,
    LoadBalancersStage,
    OperationStage,
    TagImageStage,
)
from orchestrator.pipelines.stages.judgment import JudgmentStage
from orchestrator.pipelines.stages.mandates import JUDGMENT
from orchestrator.pipelines.stages.preconditions import PreconditionsStage
from orchestrator.pipelines.stages.variables import VariablesStage
from orchestrator.pipelines.stages.wait import WaitStage
from orchestrator.pipelines.stages.webhook import WebhookStage

STAGE_TYPES: dict[str, StageType] = {
    "deploy": DeployStage("createServerGroup"),
    "createServerGroup": DeployStage("createServerGroup"),
    "cloneServerGroup": DeployStage("cloneServerGroup"),
    "upsertLoadBalancers": LoadBalancersStage(),
    **dict.fromkeys(FINDERS, FindImageStage()),
    "upsertImageTags": TagImageStage(),
    BAKE: BakeStage(),
    "wait": WaitStage(),
    "evaluateVariables": VariablesStage(),
    "checkPreconditions": PreconditionsStage(),
    "webhook": WebhookStage(),
    "kayentaCanary": CanaryStage(),
    JUDGMENT: JudgmentStage(),
}


def stage_type(name: str) -> StageType:
    return STAGE_TYPES.get(name) or OperationStage()
