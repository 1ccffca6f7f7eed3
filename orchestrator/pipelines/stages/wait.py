from datetime import timedelta
from typing import Annotated

from pydantic import Field
from temporalio import workflow

from orchestrator.pipelines.definition import Stage, read
from orchestrator.pipelines.execution import StageRun
from orchestrator.pipelines.findings import StageCheck
from orchestrator.pipelines.stages.base import TIMED_OUT, YEAR_SECONDS, StageType, Timed
from providers.outcomes import OperationFailed


class WaitInput(Timed):
    wait_time: Annotated[float, Field(ge=0, le=YEAR_SECONDS)]
    skip_remaining_wait: bool = False


class WaitStage(StageType):
    def check(self, check: StageCheck) -> None:
        check.read(WaitInput)

    def may_output(self, stage: Stage, name: str) -> bool:
        return False

    def describe(self, run: StageRun) -> str:
        input = read(WaitInput, run.context())
        return f"would wait {0 if input.skip_remaining_wait else input.wait_time:g} s"

    async def run(self, run: StageRun) -> None:
        input = read(WaitInput, run.context())
        end = workflow.now() + timedelta(seconds=0 if input.skip_remaining_wait else input.wait_time)
        deadline = input.deadline() or end
        run.say(f"waiting until {end:%Y-%m-%d %H:%M:%S} UTC")
        await run.sleep_until(min(end, deadline), run.stage.name)
        if deadline < end:
            raise OperationFailed(TIMED_OUT, "stageTimeoutMs is shorter than waitTime.", "stageTimeoutMs")
        run.record.detail = f"{input.wait_time:g} s"
