"""A bake is another system's work, so the caller says what it made."""

from collections.abc import Iterator
from typing import Any

from orchestrator.pipelines.definition import Stage
from orchestrator.pipelines.execution import StageRun
from orchestrator.pipelines.expressions.syntax import has_expression
from orchestrator.pipelines.findings import StageCheck
from orchestrator.pipelines.images import BAKE, DETAILS, supplied_key
from orchestrator.pipelines.stages.base import StageType
from runner.contract import UNSUPPORTED
from runner.stage_context import regions_of

IMAGE_KEYS = ("ami", "amiName", "imageId", "imageName")


def _regions(context: dict[str, Any]) -> list[str]:
    return [region for region in regions_of(context) if not has_expression(region)] or [""]


class BakeStage(StageType):
    def check(self, check: StageCheck) -> None:
        stage = check.stage
        bakes = [each for each in check.definition.stages.values() if each.type == BAKE]
        # One image cannot stand for two packages.
        several = len({str(each.context.get("package")) for each in bakes}) > 1
        keys = {supplied_key(check.request.images, stage, region) for region in _regions(stage.context)} - {None}
        if not keys or (several and any(key.partition("/")[0] not in (stage.ref, stage.name) for key in keys if key)):
            flag = f"--image {stage.ref}=IMAGE" if several else "--image IMAGE"
            check.need(flag, "Images are baked by another system.", UNSUPPORTED)
        check.findings.images_used |= set(check.request.images)

    def may_output(self, stage: Stage, name: str) -> bool:
        return name in (*IMAGE_KEYS, "region", DETAILS)

    def describe(self, run: StageRun) -> None:
        return None

    async def run(self, run: StageRun) -> None:
        images = run.execution.request.images
        keys = {region: supplied_key(images, run.stage, region) for region in _regions(run.stage.context)}
        details = [dict.fromkeys(IMAGE_KEYS, images[key]) | {"region": region} for region, key in keys.items() if key]
        run.record.outputs |= details[0] | {DETAILS: details}
        run.say(f"given {details[0]['ami']}")

    def expressions(self, context: dict[str, Any]) -> Iterator[str]:
        yield from ()
