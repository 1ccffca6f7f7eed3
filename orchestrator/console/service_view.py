"""What the pages about one service read of it."""

import asyncio
from dataclasses import dataclass

from cloud_ops.operations.service.outputs import VersionsOutput
from orchestrator.client.calls import freezes, runs, workers
from orchestrator.client.transport import Empty
from orchestrator.client.views import RUNNING, RunSummary
from orchestrator.console.fleet import Inventory, ListedService, read_fleet, recent_runs, services_of
from orchestrator.console.page_request import Gap, PageRequest
from orchestrator.errors import Refused
from runner.contract import OperationRequest
from runner.policy.contract import Freeze
from runner.questions import VersionsQuery

VERSIONS = "Its versions"


@dataclass
class ServiceView:
    account: str
    name: str
    fleet: Inventory
    # Several, if the address does not say which of the services with this name it means.
    found: list[ListedService]
    # The runs on it that have not ended, oldest first.
    under_way: list[RunSummary]
    freezes: list[Freeze]

    @property
    def service(self) -> ListedService | None:
        return self.found[0] if len(self.found) == 1 else None


async def read_service(
    page_request: PageRequest, account: str, name: str, provider: str | None, ecs_cluster: str | None
) -> ServiceView:
    if not name or account not in page_request.caller.roles():
        raise Refused("UNKNOWN_ID", "The link names no service in an account that you can see. Find it under Services.")
    recent = await recent_runs(page_request)
    fleet, frozen = await asyncio.gather(
        read_fleet(page_request, [account], recent), freezes_on(page_request, [account], [name])
    )
    named = services_of([group for group in fleet.groups if group.cluster == name])
    found = [
        each
        for each in named
        if provider in (None, each.cloud_provider) and (ecs_cluster is None or each.ecs_cluster in (None, ecs_cluster))
    ]
    holders = {id for each in found for id in each.lock_holders}
    under_way = [
        run
        for run in reversed(recent)
        if run.status == RUNNING and (run.operation_id in holders or (run.account == account and name in run.services))
    ]
    return ServiceView(account, name, fleet, found, under_way, frozen)


async def read_versions(page_request: PageRequest, view: ServiceView) -> VersionsOutput | None:
    if not (view.service and view.service.regions):
        return None
    query = VersionsQuery(
        account=view.account,
        service=view.name,
        cloud_provider=view.service.cloud_provider,
        ecs_cluster=view.service.ecs_cluster,
    )
    try:
        return await page_request.read(VERSIONS, workers.versions, query, view.fleet.changed.get(view.account))
    except Refused as refusal:
        page_request.gaps.append(Gap(VERSIONS, str(refusal)))
        return None


async def freezes_on(page_request: PageRequest, accounts: list[str], services: list[str]) -> list[Freeze]:
    """With no services, all those in the accounts."""
    listed = await page_request.read("Freezes", freezes.list_freezes, Empty())
    names = {name for account in accounts for name in page_request.caller.settings.names_of(account)}
    return [
        each
        for each in (listed.freezes if listed else [])
        if each.account in names
        and (not (each.service and services) or each.service.lower() in map(str.lower, services))
    ]


async def why_not_start(page_request: PageRequest, request: OperationRequest) -> str | None:
    return await page_request.why_not(runs.start_operation, runs.StartOperation(request=request))
