"""Says what is deployed. A worker does the reading, so that a client needs no AWS keys."""

import asyncio
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.service import RPCError
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from cloud_ops.context import Context, Mode
from cloud_ops.naming import application_pattern, cluster_of
from cloud_ops.registry import installed_operations
from cloud_ops.server_groups.interface import ServerGroups
from cloud_ops.server_groups.operation import ServerGroupOperation
from providers.attempts import Attempt, Transient
from providers.executor import Executor
from providers.outcomes import Notice, OperationFailed, invalid
from providers.steps import ReadStep, Step
from runner.contract import CLUSTERS_WORKFLOW, ClusterQuery, Deployed, DeployedGroup
from runner.lock.messages import LOCK_WORKFLOW, lock_id
from runner.lock.workflow import ClusterLock
from runner.settings import Settings
from runner.workflow_support.naming import wait_queue

INVENTORY_ACTIVITY = "TakeInventory"
READ_ATTEMPTS = 6


@workflow.defn(name=CLUSTERS_WORKFLOW)
class DescribeClusters:
    @workflow.run
    async def run(self, query: ClusterQuery) -> Deployed:
        # One activity, since the instances of a whole region would not fit in a history.
        deployed: Deployed = await workflow.execute_activity(
            INVENTORY_ACTIVITY,
            query,
            result_type=Deployed,
            task_queue=wait_queue(workflow.info().task_queue),
            schedule_to_close_timeout=timedelta(minutes=10),
            retry_policy=RetryPolicy(maximum_attempts=2),
        )
        return deployed


class ReadOnlyRuntime:
    """As much of a runtime as reading takes. Someone is waiting at a prompt, so it gives up soon."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def perform(self, step: Step) -> Any:
        assert isinstance(step, ReadStep)
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Transient),
            stop=stop_after_attempt(READ_ATTEMPTS),
            wait=wait_exponential(self._executor.timing.first_retry_seconds / 4),
            reraise=True,
        )
        return await retrying(asyncio.to_thread, self._executor.run, step, Attempt())

    async def sleep(self, seconds: float, why: str) -> None:
        await asyncio.sleep(seconds)

    def now(self) -> datetime:
        return datetime.now(UTC)  # noqa: TID251 (it runs in an activity)

    def patched(self, change: str) -> bool:
        return True

    def raise_if_interrupted(self) -> None: ...

    def went_unanswered(self, step: Step) -> bool:
        return False

    def begin_undo(self) -> None: ...

    def branch(self) -> "ReadOnlyRuntime":
        return self

    def report(self, progress: str) -> None: ...


class Inventory:
    def __init__(self, settings: Settings, executor: Executor) -> None:
        self._settings = settings
        self._executor = executor

    @activity.defn(name=INVENTORY_ACTIVITY)
    async def take(self, query: ClusterQuery) -> Deployed:
        places = [
            (name, region)
            for name, account in self._settings.accounts.items()
            for region in account.regions
            if query.account in (None, name) and query.region in (None, region)
        ]
        if not places:
            return Deployed(errors=[invalid("account", "The worker's settings list no such account and region.")])
        parts = await asyncio.gather(*(self._region(name, region, query.application) for name, region in places))
        groups = [group for part in parts for group in part.server_groups]
        accounts = self._settings.accounts
        locks = [lock_id(accounts[group.account].account_id, group.region, group.cluster) for group in groups]
        holders = await _lock_holders(set(locks))
        for group, lock in zip(groups, locks, strict=True):
            group.lock_holder = holders.get(lock)
        return Deployed(
            server_groups=sorted(groups, key=lambda group: (group.account, group.region, group.cluster, group.created)),
            errors=[error for part in parts for error in part.errors],
            warnings=[warning for part in parts for warning in part.warnings],
        )

    async def _region(self, account: str, region: str, application: str | None) -> Deployed:
        context = Context(ReadOnlyRuntime(self._executor), "", Mode(plan=True), self._settings.timing, 0)
        operations = installed_operations().current
        providers = {
            each.cloud_provider: each.provider for each in operations if issubclass(each, ServerGroupOperation)
        }
        found: list[DeployedGroup] = []
        failures: list[Notice] = []
        for name, provider in providers.items():
            try:
                found += await _listed(
                    name, provider(context, self._settings.credentials(account), region), application
                )
            except (OperationFailed, Transient) as error:
                message = f"Cannot list {name} groups in {account}/{region}: {error}"
                failures.append(Notice(code="NOT_LISTED", message=message, field=name))
        if len(failures) == len(providers):
            return Deployed(errors=failures[:1])
        return Deployed(server_groups=found, warnings=failures)


async def _listed(provider: str, groups: ServerGroups[Any], application: str | None) -> list[DeployedGroup]:
    listed = await groups.matching(application_pattern(application))
    # Health and images come by name, which services of two ECS clusters may share.
    counts = Counter(group.name for group in listed)
    found = await _described(provider, groups, [group for group in listed if counts[group.name] == 1])
    for namesake in (group for group in listed if counts[group.name] > 1):
        found += await _described(provider, groups, [namesake])
    return found


async def _described(provider: str, groups: ServerGroups[Any], listed: list[Any]) -> list[DeployedGroup]:
    health, images = await groups.health(listed), await groups.images(listed)
    return [
        DeployedGroup(
            account=groups.at.account,
            region=groups.at.region,
            cloud_provider=provider,
            cluster=cluster_of(group.name),
            name=group.name,
            created=group.created,
            state="deleting" if group.deleting else "disabled" if group.disabled else "enabled",
            image=images[group.name],
            capacity=group.capacity,
            instances=len(group.instances),
            healthy=len(health[group.name].healthy),
            serving=len(health[group.name].serving),
            traffic_share=health[group.name].traffic_share,
        )
        for group in listed
    ]


async def _lock_holders(wanted: set[str]) -> dict[str, str]:
    client = activity.client()
    holders: dict[str, str] = {}
    async for lock in client.list_workflows(f"WorkflowType = '{LOCK_WORKFLOW}' AND ExecutionStatus = 'Running'"):
        if lock.id not in wanted:
            continue
        with suppress(RPCError):
            holder = await client.get_workflow_handle(lock.id).query(ClusterLock.holder)
            # A lock that nobody waits for has not noticed if its holder was terminated.
            if holder and (await client.get_workflow_handle(holder).describe()).close_time is None:
                holders[lock.id] = holder
    return holders
