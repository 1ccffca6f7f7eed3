"""Arranges server groups as the services that they make up."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from orchestrator.client.calls import runs, workers
from orchestrator.client.listing import MAX_PAGE, RunQuery
from orchestrator.client.views import RunSummary
from orchestrator.console.page_request import PageRequest
from providers.outcomes import Notice
from runner.contract import SCHEDULE, ClusterQuery, DeployedGroup

RECENT = RunQuery(since=timedelta(days=7), limit=MAX_PAGE)
PLATFORMS = {"aws": "EC2", "ecs": "ECS", SCHEDULE: "ECS, scheduled"}


@dataclass
class RegionalService:
    """A service in one account and region."""

    account: str
    region: str
    # Those in service first, then the newest.
    groups: list[DeployedGroup] = field(default_factory=list)

    @property
    def enabled(self) -> list[DeployedGroup]:
        """A scheduled task has its version whether or not its schedule is on."""
        return [group for group in self.groups if group.state == "enabled" or group.cloud_provider == SCHEDULE]

    @property
    def lock_holder(self) -> str | None:
        return self.groups[0].lock_holder

    @property
    def unhealthy(self) -> bool:
        return not self.enabled or any(group.healthy < group.capacity.desired for group in self.enabled)


@dataclass
class ListedService:
    name: str
    cloud_provider: str
    # Set only where another ECS cluster has a service of the same name.
    ecs_cluster: str | None
    placements: list[RegionalService]

    @property
    def platform(self) -> str:
        return PLATFORMS.get(self.cloud_provider, self.cloud_provider) + (
            f" {self.ecs_cluster}" if self.ecs_cluster else ""
        )

    @property
    def naming(self) -> dict[str, str | None]:
        """What tells it from its namesakes, in an address."""
        return {"provider": self.cloud_provider, "ecs_cluster": self.ecs_cluster}

    @property
    def has_capacity(self) -> bool:
        """A scheduled task has none to size or to restart."""
        return self.cloud_provider != SCHEDULE

    @property
    def regions(self) -> list[str]:
        return sorted({each.region for each in self.placements if each.enabled})

    @property
    def lock_holders(self) -> list[str]:
        return list(dict.fromkeys(each.lock_holder for each in self.placements if each.lock_holder))

    @property
    def urgency(self) -> tuple[bool, bool, str, str]:
        """Sorts first what is unhealthy, then what is changing."""
        return not any(each.unhealthy for each in self.placements), not self.lock_holders, self.name, self.platform


@dataclass
class Inventory:
    groups: list[DeployedGroup]
    warnings: list[Notice]
    # The oldest of the reads, and whether each region gave one.
    read_at: datetime | None
    complete: bool
    # By account, when a run last started or ended there.
    changed: dict[str, datetime]


async def recent_runs(page_request: PageRequest) -> list[RunSummary]:
    """The changes, newest first."""
    page = await page_request.read("Runs", runs.list_runs, RECENT)
    changes = [run for run in (page.runs if page else []) if run.is_change]
    return sorted(changes, key=lambda run: run.started, reverse=True)


async def read_fleet(page_request: PageRequest, accounts: list[str], recent: list[RunSummary]) -> Inventory:
    """Reads each region by itself, so that one which does not answer costs only its own rows."""
    changed: dict[str, datetime] = {}
    for run in recent:
        if run.account:
            changed[run.account] = max(run.ended or run.started, changed.get(run.account, run.started))
    places = {
        f"{account}/{region}": ClusterQuery(account=account, region=region)
        for account in accounts
        for region in page_request.caller.settings.accounts[account].regions
    }
    parts = await asyncio.gather(
        *(
            page_request.read(name, workers.clusters, query, changed.get(query.account or ""))
            for name, query in places.items()
        )
    )
    return Inventory(
        groups=[group for part in parts if part for group in part.server_groups],
        warnings=[warning for part in parts if part for warning in part.warnings],
        read_at=min((page_request.read_at[name] for name in places if name in page_request.read_at), default=None),
        complete=all(parts),
        changed=changed,
    )


def services_of(groups: list[DeployedGroup]) -> list[ListedService]:
    """ECS clusters may be named differently in each region, so they tell services apart only within one."""
    ecs_clusters: dict[tuple[str, str, str], set[str]] = {}
    for group in groups:
        if group.ecs_cluster:
            ecs_clusters.setdefault((group.cluster, group.account, group.region), set()).add(group.ecs_cluster)
    shared = {key[:2] for key, names in ecs_clusters.items() if len(names) > 1}
    found: dict[tuple[str, str, str | None], dict[tuple[str, str], RegionalService]] = {}
    for group in sorted(groups, key=lambda group: (group.state == "enabled", group.created), reverse=True):
        name = (
            group.cluster,
            group.cloud_provider,
            group.ecs_cluster if (group.cluster, group.account) in shared else None,
        )
        place = (group.account, group.region)
        found.setdefault(name, {}).setdefault(place, RegionalService(*place)).groups.append(group)
    services = [ListedService(*name, [placed[place] for place in sorted(placed)]) for name, placed in found.items()]
    return sorted(services, key=lambda service: service.urgency)
