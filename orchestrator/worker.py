"""Puts together everything that one worker runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from temporalio.client import Client as Temporal

from orchestrator.approvals.service import ApprovalService
from orchestrator.approvals.workflow import ApprovalWorkflow
from orchestrator.client.direct.acknowledging import Acknowledged
from orchestrator.clouddriver.sequence import OperationSequence
from orchestrator.doctor.activities import SetUpChecks
from orchestrator.doctor.workflow import CheckWorker
from orchestrator.history.activities import HistoryActivities, await_change_end
from orchestrator.history.workflows import ReadHistory, RecordChange, RecordFreeze
from orchestrator.notifications.delivery import Notification
from orchestrator.notifications.hooks import Hooks
from orchestrator.pipelines.canary.workflow import CanaryAnalysis
from orchestrator.pipelines.expressions.syntax import parser
from orchestrator.pipelines.preparation import Preparer
from orchestrator.pipelines.queue import PipelineQueue, join_pipeline_queue
from orchestrator.pipelines.webhooks.activities import Webhooks
from orchestrator.pipelines.workflow import Pipeline
from orchestrator.policy.freezes import DescribeFreezes, FreezeChecker, Freezes
from orchestrator.worker_identity import WorkerIdentity
from providers.attempts import Attempt, Transient
from providers.aws.client.sessions import Sessions
from providers.aws.identity import CheckIdentity
from providers.executor import Executor
from providers.outcomes import OperationFailed
from providers.steps import Location
from runner.approvals.endpoint import ensure_endpoint
from runner.approvals.reachability import ApprovalsProbe, EndpointLookup
from runner.settings import Settings
from runner.systems import systems_for
from runner.worker import WorkerRegistrations, running_worker


def all_extras(settings: Settings, searchable: bool = False) -> WorkerRegistrations:
    extras = with_pipelines(approval_extras(settings), settings, searchable)
    history = HistoryActivities(settings)
    return replace(
        extras,
        workflows=[
            *extras.workflows,
            OperationSequence,
            Freezes,
            DescribeFreezes,
            RecordChange,
            RecordFreeze,
            ReadHistory,
            CheckWorker,
            Acknowledged,
        ],
        activities=[*extras.activities, FreezeChecker(settings).check],
        wait_activities=[*extras.wait_activities, await_change_end, history.write, history.read],
    )


@asynccontextmanager
async def full_worker(
    temporal: Temporal, settings: Settings, sessions: Sessions, searchable: bool = False
) -> AsyncIterator[None]:
    if settings.approvals.create_endpoint:
        await ensure_endpoint(temporal)
    extras = all_extras(settings, searchable)
    extras = replace(extras, wait_activities=[*extras.wait_activities, SetUpChecks(settings, sessions).run])
    identity = str(WorkerIdentity.of_this_process(temporal, settings))
    async with running_worker(temporal, settings, sessions, extras, searchable, identity):
        yield


async def account_problems(sessions: Sessions, settings: Settings) -> list[str]:
    """Tries each account's credentials, so that a mistake shows at start-up and not in the first deploy."""
    executor = Executor(systems_for(settings, sessions), settings.timing)

    def problem(name: str) -> str | None:
        try:
            executor.run(CheckIdentity(at=Location(account=name, region=settings.accounts[name].regions[0])), Attempt())
        except (OperationFailed, Transient) as error:
            return f"account {name} is not usable: {error}"
        return None

    return [
        each for each in await asyncio.gather(*(asyncio.to_thread(problem, name) for name in settings.accounts)) if each
    ]


def approval_extras(settings: Settings) -> WorkerRegistrations:
    hooks = Hooks(settings.notifications, settings.serve.url)
    return WorkerRegistrations(
        workflows=[ApprovalWorkflow, ApprovalsProbe, Notification],
        activities=[hooks.choose, EndpointLookup(settings.approvals).look],
        wait_activities=[hooks.post],
        nexus_services=[ApprovalService(hooks)],
    )


def with_pipelines(extras: WorkerRegistrations, settings: Settings, searchable: bool) -> WorkerRegistrations:
    # Built now, since a workflow task must be brief.
    parser()
    webhooks = Webhooks(settings)
    return replace(
        extras,
        workflows=[*extras.workflows, Pipeline, PipelineQueue, CanaryAnalysis],
        activities=[*extras.activities, Preparer(settings, searchable).prepare, join_pipeline_queue],
        wait_activities=[*extras.wait_activities, webhooks.send, webhooks.poll],
    )
