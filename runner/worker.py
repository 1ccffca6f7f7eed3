"""The stateless worker."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.runtime import Runtime
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from cloud_ops.core.registry import installed_operations
from providers.aws.client.sessions import Sessions
from providers.executor import Executor
from providers.steps import WaitStep, step_types
from runner.clouddriver.client import connected
from runner.clouddriver.explain import Explainer, ExplainRoute
from runner.contract import TASK_QUEUE, OperationRequest
from runner.history.notes import start_recording, start_row
from runner.history.service_state import ServiceStates
from runner.inventory import DescribeClusters, Inventory
from runner.lock.activities import LOCK_ACTIVITIES, await_lock_holder_end
from runner.lock.workflow import ClusterLock
from runner.metrics import aws_call_counter
from runner.outcome.mended import acknowledge_mended
from runner.policy.lookup import PolicyLookup
from runner.refused_deploys import RefusedDeploy, last_refused, note_refused_deploy
from runner.resolver import Resolution, Resolver
from runner.service_versions import DescribeVersions, ServiceVersions
from runner.settings import Settings
from runner.steps.activities import StepActivities
from runner.systems import systems_for
from runner.version import installed_version
from runner.workflow import RESOLVE_ACTIVITY, Unresolved, UntypedCloudOperationRunner
from runner.workflow_support.naming import wait_queue

RUNNER_WORKFLOWS = (
    UntypedCloudOperationRunner,
    ClusterLock,
    RefusedDeploy,
    DescribeClusters,
    DescribeVersions,
    ExplainRoute,
)

CALL_SLOTS = 32
LOCAL_ACTIVITY_SLOTS = 100
WORKFLOW_TASK_SLOTS = 500
POLL_THREADS = 16
WAIT_SLOTS = 5000
CACHED_WORKFLOWS = 2000
# Each poll that a paused worker has open swallows a task, which is then lost until it times out. So a worker keeps as
# few open as it can. Workflows need two: one for the runs that it has cached, and one for the rest.
ACTIVITY_POLLS = PollerBehaviorSimpleMaximum(1)
WORKFLOW_POLLS = PollerBehaviorSimpleMaximum(2)
# How long a stopping worker lets its writes finish. Kubernetes and ECS kill a process 30 seconds after SIGTERM.
STOP_GRACE = timedelta(seconds=20)


@dataclass(frozen=True)
class WorkerRegistrations:
    """What the layers above run on the same task queues."""

    workflows: Sequence[type] = ()
    activities: Sequence[Callable[..., Any]] = ()
    # Long, heartbeating ones.
    wait_activities: Sequence[Callable[..., Any]] = ()
    nexus_services: Sequence[Any] = ()


@asynccontextmanager
async def running_worker(
    client: Client,
    settings: Settings,
    sessions: Sessions,
    extras: WorkerRegistrations = WorkerRegistrations(),
    searchable: bool = False,
    identity: str | None = None,
) -> AsyncIterator[None]:
    resolver = Resolver(installed_operations(), settings)
    resolver.searchable = searchable
    resolver.encrypted = client.data_converter.payload_codec is not None
    policy = PolicyLookup(settings)
    sessions.count_call = aws_call_counter((client.service_client.config.runtime or Runtime.default()).metric_meter)

    @activity.defn(name=RESOLVE_ACTIVITY)
    async def resolve(unresolved: Unresolved) -> Resolution:
        # In a thread, since a large request would hold up every heartbeat on this loop.
        resolution = await asyncio.to_thread(resolver.resolve, unresolved.argument, unresolved.pinned)
        source = resolution.credentials.source if resolution.credentials else None
        if source and (refusal := policy.unreadable(OperationRequest.model_validate(unresolved.argument), source.name)):
            # With no operation, it is not planned for further mistakes either.
            resolution.errors, resolution.operation = resolution.errors + refusal, None
        if not resolution.errors and not (request := OperationRequest.model_validate(unresolved.argument)).plan:
            resolution.policy = await policy.rules_for(request, resolution.accounts_at_stake(request))
        resolution.deploy_refused_at = await last_refused(resolution.looks_for_refusal)
        return resolution

    executor = Executor(systems_for(settings, sessions), settings.timing)
    steps = step_types().values()
    heartbeats = timedelta(seconds=settings.timing.heartbeat_seconds / 2)
    # The SDK's own is a hash of every module that is loaded, which takes half a second.
    build_id = installed_version()
    async with AsyncExitStack() as held:
        call_threads = held.enter_context(ThreadPoolExecutor(CALL_SLOTS + LOCAL_ACTIVITY_SLOTS, "call"))
        poll_threads = held.enter_context(ThreadPoolExecutor(POLL_THREADS, "poll"))
        clouddriver = await held.enter_async_context(connected(settings.routing, settings.timing))
        calls, polls = StepActivities(executor, call_threads), StepActivities(executor, poll_threads)
        main = Worker(
            client,
            task_queue=TASK_QUEUE,
            identity=identity,
            build_id=build_id,
            workflows=[*RUNNER_WORKFLOWS, *extras.workflows],
            activities=[
                resolve,
                policy.freezes,
                policy.may_steer,
                start_recording,
                start_row,
                acknowledge_mended,
                note_refused_deploy,
                ServiceStates(settings, executor).read,
                Explainer(resolver.rules).explain,
                clouddriver.submit,
                *LOCK_ACTIVITIES,
                *(calls.definition(step) for step in steps),
                *extras.activities,
            ],
            nexus_service_handlers=extras.nexus_services,
            # The registry and every operation would have to pass through a sandbox, leaving it nothing to guard.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_concurrent_activities=CALL_SLOTS,
            max_concurrent_local_activities=LOCAL_ACTIVITY_SLOTS,
            max_concurrent_workflow_tasks=WORKFLOW_TASK_SLOTS,
            max_cached_workflows=CACHED_WORKFLOWS,
            activity_task_poller_behavior=ACTIVITY_POLLS,
            workflow_task_poller_behavior=WORKFLOW_POLLS,
            graceful_shutdown_timeout=STOP_GRACE,
            max_heartbeat_throttle_interval=heartbeats,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        )
        waits = Worker(
            client,
            task_queue=wait_queue(TASK_QUEUE),
            identity=identity,
            build_id=build_id,
            activities=[
                await_lock_holder_end,
                clouddriver.follow,
                Inventory(settings, executor).take,
                ServiceVersions(settings, executor).read,
                *(polls.definition(step) for step in steps if issubclass(step, WaitStep)),
                *extras.wait_activities,
            ],
            max_concurrent_activities=WAIT_SLOTS,
            activity_task_poller_behavior=ACTIVITY_POLLS,
            max_heartbeat_throttle_interval=heartbeats,
        )
        async with main, waits:
            yield
