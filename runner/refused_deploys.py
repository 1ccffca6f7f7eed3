"""Remembers whose deploy was refused, so that their `deploy || rollback` does not take back the version that serves.

A deploy that a freeze, an approver or a mistake in its request has stopped holds no lock, and may not write to the
service's record. So it is noted in Temporal, as a workflow that ends at once. Its id names the caller and the service.
"""

import hashlib
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import BaseModel
from temporalio import activity, workflow
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.exceptions import FailureError

from cloud_ops.core.execution import Outcome, Status
from runner.contract import TASK_QUEUE, OperationRequest
from runner.identity import identity_of
from runner.lock.activities import unless_gone
from runner.stage_context import account_of, ecs_cluster_of, listed_services, services_named

# A rollback that comes later than this is a decision of its own.
REMEMBERED_FOR = timedelta(hours=1)
MAX_SERVICES = 50
# In place of an ECS cluster: the deploy named none, and the deploy named any or none.
UNNAMED, WHEREVER = "", "*"


class Refusal(BaseModel):
    ids: list[str]


@workflow.defn(name="RefusedDeploy")
class RefusedDeploy:
    @workflow.run
    async def run(self, _: Refusal) -> None:
        """Its id and its start time are all that it has to say."""


def ids_to_note(deploy: OperationRequest) -> list[str]:
    return [id for service, home in _services(deploy) for id in _ids(deploy, service, home, WHEREVER)]


def ids_to_look_for(rollback: OperationRequest) -> list[str]:
    """A namesake in another ECS cluster is another service. A request that names no ECS cluster may mean either."""
    homes = [(service, (home, UNNAMED) if home else (WHEREVER,)) for service, home in _services(rollback)]
    return [id for service, places in homes for id in _ids(rollback, service, *places)]


def _services(request: OperationRequest) -> list[tuple[str, str]]:
    bag = request.stage_context
    named = {
        (service, ecs_cluster_of(bag | part))
        for part in listed_services(bag) or [bag]
        for service in services_named(part)
    }
    return sorted(named)[:MAX_SERVICES]


def _ids(request: OperationRequest, service: str, *ecs_clusters: str) -> list[str]:
    """Digests, since workflow ids are never encrypted."""
    who, account = identity_of(request.identity, request.actor).name, account_of(request.stage_context)
    keys = (f"{account}\n{service}\n{ecs_cluster}\n{who}" for ecs_cluster in ecs_clusters)
    return [f"refused-deploy/{hashlib.sha256(key.encode()).hexdigest()[:32]}" for key in keys]


@activity.defn(name="NoteRefusedDeploy")
async def note_refused_deploy(refusal: Refusal) -> None:
    for id in refusal.ids:
        await activity.client().start_workflow(
            RefusedDeploy.run,
            Refusal(ids=[id]),
            id=id,
            task_queue=TASK_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )


async def note_if_refused(ids: list[str], outcome: Outcome) -> None:
    """For a deploy's workflow, as it ends."""
    acted = outcome.status is Status.SUCCEEDED or outcome.changes or outcome.rolled_back or outcome.left_behind
    if acted or not ids:
        return
    with suppress(FailureError):
        await workflow.execute_local_activity(
            note_refused_deploy,
            Refusal(ids=ids),
            start_to_close_timeout=timedelta(seconds=20),
            retry_policy=RetryPolicy(maximum_attempts=3),
            summary="Note that this deploy changed nothing",
        )


async def last_refused(ids: list[str]) -> datetime | None:
    """For the activity that resolves a rollback."""
    times = []
    for id in ids:
        with unless_gone():
            times.append((await activity.client().get_workflow_handle(id).describe()).start_time)
    return max((each for each in times if activity.info().started_time - each < REMEMBERED_FOR), default=None)
