"""A worker that wakes from a pause carries out the tasks that it held, and must not move a queue by them."""

from dataclasses import replace

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from orchestrator.pipelines.queue import QueueEntry, join_pipeline_queue
from providers.local.seed import ACCOUNT_ID
from runner.lock import activities
from runner.lock.activities import join_lock_queue, leave_lock_queue
from runner.lock.messages import JOIN_ACTIVITY, LEAVE_ACTIVITY, LockRelease, LockRequest, lock_id
from runner.workflow_support.stale_tasks import refuse_if_stale
from tests.support.cli import eventually
from tests.support.runs import start, status, until_doing
from tests.support.shop import deploy, serving, succeeded

LOCK = lock_id(ACCOUNT_ID, "us-east-1", "shop-main")
# The history that a run's first workflow task sees.
FIRST_TASK = 3


def run_of(stack, id):
    return stack.call(stack._temporal.get_workflow_handle(id).describe())


def is_refused(stack, run, activity, argument):
    woken = ActivityEnvironment(stack._temporal)
    woken.info = replace(woken.info, workflow_id=run.id, workflow_run_id=run.run_id)
    with pytest.raises(ApplicationError, match="gone on without this task"):
        stack.call(woken.run(activity, argument))


def holder(stack):
    return stack.call(stack._temporal.get_workflow_handle(LOCK).query("holder"))


def regular_activities(stack, id):
    events = stack.call(stack._temporal.get_workflow_handle(id).fetch_history()).events
    return {each.activity_task_scheduled_event_attributes.activity_type.name for each in events}


def test_a_stale_task_neither_preempts_nor_releases_nor_queues(local_stack):
    ended = run_of(local_stack, succeeded(local_stack.run("createServerGroup", deploy())).operation_id)
    id = start(local_stack, "createServerGroup", deploy(amiName="shop-unhealthy"))
    until_doing(local_stack, id, "Wait for 2 healthy")
    holding = run_of(local_stack, id)

    preempting = LockRequest(lock=LOCK, operation_id=ended.id, run_id=ended.run_id, preempt=True, fence_seconds=0)
    is_refused(local_stack, ended, join_lock_queue, preempting)
    release = LockRelease(lock=LOCK, run_id=holding.run_id, history_length=FIRST_TASK)
    is_refused(local_stack, holding, leave_lock_queue, release)
    entry = QueueEntry(queue="pipeline-queue/q", id=ended.id, run_id=ended.run_id, slots=1, keeps_waiting=False)
    is_refused(local_stack, ended, join_pipeline_queue, entry)

    assert (holder(local_stack), status(local_stack, id).status) == (id, "RUNNING")


def test_a_current_task_that_is_taken_for_stale_still_takes_and_frees_the_lock(local_stack, monkeypatch):
    monkeypatch.setattr(activities, "refuse_if_stale", lambda length: refuse_if_stale(length and length - FIRST_TASK))

    id = succeeded(local_stack.run("createServerGroup", deploy())).operation_id

    assert {JOIN_ACTIVITY, LEAVE_ACTIVITY} <= regular_activities(local_stack, id)
    eventually(lambda: run_of(local_stack, LOCK).close_time)
    assert serving(local_stack) == {"shop-main-v000": 2}
