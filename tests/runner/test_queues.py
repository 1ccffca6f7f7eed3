"""A queue whose workflow is terminated comes back, still knowing whose turn it is."""

import pytest

from runner.workflow_support import queues
from tests.support import pipelines
from tests.support.cli import eventually
from tests.support.runs import cancel, start, status, until_doing, wait
from tests.support.shop import deploy, serving, succeeded


@pytest.fixture(autouse=True)
def quick_rejoin(monkeypatch):
    monkeypatch.setattr(queues, "FIRST_REJOIN_SECONDS", 0.5)


def terminate_and_await_return(stack, workflow_type, holder, waiter):
    async def running():
        query = f"WorkflowType = '{workflow_type}' AND ExecutionStatus = 'Running'"
        return [run async for run in stack._temporal.list_workflows(query)]

    eventually(lambda: (progress := status(stack, waiter).progress) and progress.waiting_for == holder)
    (queue,) = eventually(lambda: stack.call(running()))
    handle = stack._temporal.get_workflow_handle(queue.id)
    stack.call(handle.terminate())
    # It watches the holder only while somebody waits behind it.
    eventually(
        lambda: (now := stack.call(handle.describe())).run_id != queue.run_id and now.raw_description.pending_activities
    )
    assert status(stack, waiter).progress.waiting_for == holder


def test_a_pipelines_queue(local_stack):
    header = {"limitConcurrent": True}
    first = pipelines.start(local_stack, pipelines.request(pipelines.wait("a", seconds=9999), header=header))
    pipelines.until_running(local_stack, first, "a")
    second = pipelines.start(local_stack, pipelines.request(pipelines.wait("a"), header=header))

    terminate_and_await_return(local_stack, "PipelineQueue", first, second)

    assert cancel(local_stack, first).status == "CANCELLED"
    succeeded(wait(local_stack, second))


def test_a_cluster_lock(local_stack):
    first = start(local_stack, "createServerGroup", deploy(amiName="shop-unhealthy"))
    until_doing(local_stack, first, "healthy")
    second = start(local_stack, "createServerGroup", deploy())

    terminate_and_await_return(local_stack, "ClusterLock", first, second)

    assert cancel(local_stack, first).status == "CANCELLED"
    succeeded(wait(local_stack, second))
    assert serving(local_stack) == {"shop-main-v000": 2}
