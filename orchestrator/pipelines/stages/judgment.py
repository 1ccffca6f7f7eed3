import asyncio

from orchestrator.approvals.judgment import approval_key, judge, judgment_problems
from orchestrator.approvals.wording import approve_command
from orchestrator.pipelines.execution import StageRun
from orchestrator.pipelines.findings import StageCheck
from orchestrator.pipelines.stages.base import StageType
from providers.outcomes import OperationFailed

JUDGMENT = "manualJudgment"


class JudgmentStage(StageType):
    def check(self, check: StageCheck) -> None:
        check.report(judgment_problems(check.context), check.context)

    async def run(self, run: StageRun) -> None:
        stage, id, ref = run.context() | {"name": run.stage.name}, run.execution.id, run.stage.ref
        key = run.record.outputs["approvalKey"] = approval_key(stage, pipeline_id=id, ref_id=ref)
        run.say(f"waiting for `{approve_command(key)}`")
        deciding = asyncio.create_task(judge(stage, pipeline_id=id, ref_id=ref, requester=run.actor or "unknown"))
        judgment = await run.unless_stopped(deciding)
        run.record.outputs |= judgment.context
        if not judgment.approved:
            raise OperationFailed("NOT_APPROVED", judgment.reason)
        run.record.detail = judgment.reason
