"""The body of a workflow that only has a worker read something, for someone who is waiting."""

from datetime import timedelta
from typing import TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy

from runner.workflow_support.naming import wait_queue

T = TypeVar("T")


async def read_on_worker(
    activity: str, query: object, gives: type[T], within: timedelta = timedelta(minutes=10), attempts: int = 2
) -> T:
    answer: T = await workflow.execute_activity(
        activity,
        query,
        result_type=gives,
        task_queue=wait_queue(workflow.info().task_queue),
        schedule_to_close_timeout=within,
        retry_policy=RetryPolicy(maximum_attempts=attempts),
    )
    return answer
