"""One service in one account: its groups, its versions, what can be done to it, and what has been."""

import asyncio

from starlette.responses import Response

from cloud_ops.operations.service.outputs import ListedVersion
from orchestrator.client.calls import history
from orchestrator.console.page_request import PageRequest, page
from orchestrator.console.service_view import VERSIONS, read_service, read_versions
from runner.history.contract import HistoryQuery

HISTORY_ROWS = 15


@page("/service")
async def service_page(page_request: PageRequest) -> Response:
    query = page_request.query
    name, account = query.get("name", ""), query.get("account", "")
    view = await read_service(page_request, account, name, query.get("provider"), query.get("ecs_cluster"))
    latest = HistoryQuery(service=name, accounts=[account], limit=HISTORY_ROWS)
    versions, past = await asyncio.gather(
        read_versions(page_request, view), page_request.read("History", history.history, latest)
    )
    return await page_request.show(
        "service.html",
        every=5,
        view=view,
        versions=versions,
        versions_read_at=page_request.read_at.get(VERSIONS),
        by_version=_by_version,
        only_in=only_in,
        past=past,
    )


def only_in(version: list[ListedVersion], regions: list[str]) -> str | None:
    """The regions that list the version, as a form takes them. None if that is all of the service's."""
    having = [each.region for each in version]
    return None if set(having) >= set(regions) else ", ".join(having)


def _by_version(listed: list[ListedVersion]) -> list[list[ListedVersion]]:
    """Each version with its entry in each region, the latest deployed first."""
    found: dict[str, list[ListedVersion]] = {}
    for each in sorted(listed, key=lambda each: each.at, reverse=True):
        found.setdefault(each.id, []).append(each)
    return [sorted(same, key=lambda each: each.region) for same in found.values()]
