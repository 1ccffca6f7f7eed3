"""What is where: each service's images in each account, and what one account has that another lacks."""

from dataclasses import dataclass

from starlette.responses import Response

from orchestrator.client.promotions import ahead_of
from orchestrator.console.fleet import ListedService, read_fleet, recent_runs, services_of
from orchestrator.console.page_request import PageRequest, page
from runner.contract import DeployedGroup


@dataclass
class Row:
    service: ListedService
    # By account: its enabled groups, and the accounts that have a newer version which it lacks.
    groups: dict[str, list[DeployedGroup]]
    lacks: dict[str, list[str]]


@page("/where")
async def where_page(page_request: PageRequest) -> Response:
    accounts, query = [*page_request.caller.roles()], page_request.query
    fleet = await read_fleet(page_request, accounts, await recent_runs(page_request))
    rows = [_row(each) for each in services_of(fleet.groups) if query.get("q", "").casefold() in each.name.casefold()]
    rows = [row for row in rows if "differ" not in query or any(row.lacks.values())]
    return await page_request.show(
        "where.html",
        every=10,
        fleet=fleet,
        accounts=accounts,
        rows=sorted(rows, key=lambda row: (not any(row.lacks.values()), row.service.name)),
    )


def _row(service: ListedService) -> Row:
    groups: dict[str, list[DeployedGroup]] = {}
    for place in service.placements:
        groups.setdefault(place.account, []).extend(place.enabled)
    lacks = {name: [other for other in groups if ahead_of(groups[other], own)] for name, own in groups.items()}
    return Row(service, groups, lacks)
