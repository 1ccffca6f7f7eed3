"""Says what is deployed. A worker does the reading, so that a client needs no AWS keys."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import Any

from temporalio import activity, workflow
from temporalio.service import RPCError

from cloud_ops.core.naming import application_pattern, cluster_of
from cloud_ops.release.marks import service_of, serving_since
from cloud_ops.release.running import read_running
from cloud_ops.release.target import Target
from cloud_ops.targets.providers import LAST_RESORT, TARGETS, USUAL
from providers.attempts import Transient
from providers.executor import Executor
from providers.outcomes import Notice, OperationFailed, invalid
from providers.server_groups import Health, ServerGroup
from runner.contract import CLUSTERS_WORKFLOW, ClusterQuery, Deployed, DeployedGroup
from runner.lock.messages import LOCK_WORKFLOW, lock_id
from runner.lock.workflow import ClusterLock
from runner.read_only import reading_context
from runner.settings import Settings
from runner.workflow_support.reads import read_on_worker

INVENTORY_ACTIVITY = "TakeInventory"


@workflow.defn(name=CLUSTERS_WORKFLOW)
class DescribeClusters:
    @workflow.run
    async def run(self, query: ClusterQuery) -> Deployed:
        # One activity, since the instances of a whole region would not fit in a history.
        return await read_on_worker(INVENTORY_ACTIVITY, query, Deployed)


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
        parts = await asyncio.gather(*(self._region(*place, query, USUAL) for place in places))
        # The brief listing of one name is how a command finds its account, and it should cost a service nothing more.
        if not (
            query.brief and any(each.cluster == query.application for part in parts for each in part.server_groups)
        ):
            reachable = [place for place, part in zip(places, parts, strict=True) if not part.errors]
            parts += await asyncio.gather(*(self._region(*place, query, [LAST_RESORT]) for place in reachable))
        groups = [group for part in parts for group in part.server_groups]
        accounts = self._settings.accounts
        # A run that names its ECS cluster takes a lock for that too, and then holds no other service of the name.
        locks = [
            [
                lock_id(accounts[each.account].account_id, each.region, each.cluster, scope)
                for scope in ("", each.ecs_cluster or "")
            ]
            for each in groups
        ]
        holders = {} if query.brief else await _lock_holders({lock for either in locks for lock in either})
        scoped = {(name, holders.get(own)) for name, own in locks if own != name}
        for group, (name, own) in zip(groups, locks, strict=True):
            group.lock_holder = holders.get(own) or (None if (name, holders.get(name)) in scoped else holders.get(name))
        return Deployed(
            server_groups=sorted(groups, key=lambda group: (group.account, group.region, group.cluster, group.created)),
            errors=[error for part in parts for error in part.errors],
            warnings=[warning for part in parts for warning in part.warnings],
        )

    async def _region(self, account: str, region: str, query: ClusterQuery, providers: list[str]) -> Deployed:
        async def listing(name: str) -> list[DeployedGroup] | Notice:
            context = reading_context(self._executor, gives_way=True)
            try:
                return await _listed(name, TARGETS[name](context, self._settings.credentials(account), region), query)
            except (OperationFailed, Transient) as error:
                message = f"Cannot list {name} groups in {account}/{region}: {error}"
                return Notice(code="NOT_LISTED", message=message, field=name)

        listings = await asyncio.gather(*map(listing, providers))
        failures = [each for each in listings if isinstance(each, Notice)]
        found = [group for each in listings if isinstance(each, list) for group in each]
        if len(failures) == len(USUAL):
            return Deployed(errors=failures[:1])
        return Deployed(server_groups=found, warnings=failures)


async def _listed(provider: str, groups: Target[Any], query: ClusterQuery) -> list[DeployedGroup]:
    listed = await groups.matching(application_pattern(query.application))
    if query.brief:
        return [_outline(provider, groups, group) for group in listed]
    # Health and images come by name, which services of two ECS clusters may share.
    counts = Counter(group.name for group in listed)
    found = await _described(provider, groups, [group for group in listed if counts[group.name] == 1])
    for namesake in (group for group in listed if counts[group.name] > 1):
        found += await _described(provider, groups, [namesake])
    return found


def _outline(provider: str, groups: Target[Any], group: ServerGroup) -> DeployedGroup:
    off = group.disabled or getattr(group, "turned_off", False)
    return DeployedGroup(
        account=groups.at.account,
        region=groups.at.region,
        cloud_provider=provider,
        cluster=group.name if groups.lacks_capacity else service_of(group),
        twin=service_of(group) != cluster_of(group.name),
        name=group.name,
        created=group.created,
        state="deleting" if group.deleting else "disabled" if off else "enabled",
        image=None,
        capacity=group.capacity,
        instances=len(group.instances),
        healthy=0,
        since=serving_since(group),
        ecs_cluster=getattr(group, "ecs_cluster", None),
    )


async def _described(provider: str, groups: Target[Any], listed: list[Any]) -> list[DeployedGroup]:
    health, running = await groups.health(listed), await read_running(groups, listed)
    clusters: dict[str, list[ServerGroup]] = {}
    for group in listed:
        clusters.setdefault(groups.record_name(service_of(group), [group]), []).append(group)
    traffic: dict[str, float] = {}
    for cluster in [] if groups.lacks_capacity else clusters.values():
        traffic |= _traffic([group for group in cluster if health[group.name].serving], health)
    found = [_outline(provider, groups, group) for group in listed]
    for each in found:
        each.healthy, each.serving = len(health[each.name].healthy), len(health[each.name].serving)
        each.traffic = traffic.get(each.name, 0)
        if runs := running.get(each.name):
            each.image, each.image_name = runs.image.id, runs.image.name if runs.image.name != runs.image.id else None
            each.since, each.deployed_by, each.image_digest = runs.since, runs.by, runs.image.digest
    return found


def _traffic(serving: list[ServerGroup], health: dict[str, Health]) -> dict[str, float]:
    """Shares out one cluster's traffic: between target groups by weight, and within one by capacity."""
    totals = sum((Counter(health[group.name].serving_in) for group in serving), Counter[str]())

    def share(group: ServerGroup) -> float:
        own = health[group.name]
        within = max((units / totals[name] for name, units in own.serving_in.items()), default=group.units(own.serving))
        return within * (own.traffic_share or 100)

    whole = sum(map(share, serving)) or 1
    return {group.name: round(100 * share(group) / whole, 1) for group in serving}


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
