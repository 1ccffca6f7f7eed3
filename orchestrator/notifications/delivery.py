"""Hands a message to a workflow of its own, which outlives the sender."""

import asyncio
from collections.abc import Iterable
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError

from orchestrator.notifications.message import DEFAULT_CHANNEL, Channels, EndedRun, Message, tidy
from runner.contract import TASK_QUEUE
from runner.workflow_support.naming import wait_queue

CHOOSE_ACTIVITY = "ChooseNotificationHooks"
POST_ACTIVITY = "PostNotification"
# A hook that hangs must not use up the slots that cloud writes need.
POST_QUEUE = wait_queue(TASK_QUEUE)
ATTEMPT_TIMEOUT = timedelta(seconds=20)
OUTCOME_SECONDS = 30
GIVE_UP_AFTER = timedelta(days=30)
RETRIES = RetryPolicy(maximum_interval=timedelta(minutes=1))


@workflow.defn(name="Notification")
class Notification:
    @workflow.run
    async def run(self, message: Message) -> None:
        await workflow.execute_activity(
            POST_ACTIVITY,
            message,
            task_queue=POST_QUEUE,
            start_to_close_timeout=ATTEMPT_TIMEOUT + timedelta(seconds=OUTCOME_SECONDS if message.about else 0),
            schedule_to_close_timeout=GIVE_UP_AFTER,
            retry_policy=RETRIES,
        )


async def announce(
    lines: Iterable[str], channels: Iterable[str] = (), page: str | None = None, about: EndedRun | None = None
) -> None:
    """Sends a message from workflow code. It returns once Temporal holds it, without waiting for any hook."""
    await asyncio.shield(_hand_over(tidy(lines), list(channels) or [DEFAULT_CHANNEL], page, about))


async def _hand_over(lines: list[str], channels: list[str], page: str | None, about: EndedRun | None) -> None:
    try:
        hooked = await workflow.execute_local_activity(
            CHOOSE_ACTIVITY, Channels(names=channels), result_type=Channels, start_to_close_timeout=ATTEMPT_TIMEOUT
        )
        for channel in hooked.names:
            id = f"notification/{workflow.uuid4()}"
            await workflow.start_child_workflow(
                Notification.run,
                Message(id=id, channel=channel, lines=lines, page=page, about=about),
                id=id,
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                cancellation_type=workflow.ChildWorkflowCancellationType.ABANDON,
            )
    except FailureError as error:
        workflow.logger.warning("A notification could not be queued: %s", error)
