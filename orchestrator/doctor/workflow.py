"""Has a worker run the checks, since its settings, credentials and network are the ones that count."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from orchestrator.doctor.findings import Finding
from runner.contract import Wire
from runner.workflow_support.naming import wait_queue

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
        result: CheckResult = await workflow.execute_activity(
            CHECK_ACTIVITY,
            request,
            result_type=CheckResult,
            task_queue=wait_queue(workflow.info().task_queue),
            schedule_to_close_timeout=CHECK_TIMEOUT,
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
        return result
