"""Has a worker run the checks, since its settings, credentials and network are the ones that count."""

from datetime import timedelta

from temporalio import workflow

from orchestrator.doctor.findings import Finding
from runner.contract import Wire
from runner.workflow_support.reads import read_on_worker

CHECK_ACTIVITY = "CheckWorkerSetUp"
CHECK_TIMEOUT = timedelta(minutes=2)


class CheckRequest(Wire):
    pass


class CheckResult(Wire):
    findings: list[Finding]


@workflow.defn(name="CheckWorker")
class CheckWorker:
    @workflow.run
    async def run(self, request: CheckRequest) -> CheckResult:
        return await read_on_worker(CHECK_ACTIVITY, request, CheckResult, CHECK_TIMEOUT, attempts=1)
