"""The first page: what needs a person, then what runs where."""

import asyncio
from datetime import UTC, datetime

from starlette.responses import Response

from orchestrator.client.attention import top_level, troubled
from orchestrator.client.calls import freezes
from orchestrator.client.transport import Empty
from orchestrator.client.views import RUNNING
from orchestrator.console.fleet import ListedService, read_fleet, recent_runs, services_of
from orchestrator.console.page_request import PageRequest, page
from runner.contract import DeployedGroup

PAGE_SIZE = 50


@page("/")
async def services_page(page_request: PageRequest) -> Response:
    query, readable = page_request.query, [*page_request.caller.roles()]
    accounts = [each for each in readable if query.get("account") in (None, each)]
    recent = await recent_runs(page_request)
    fleet, waiting, frozen = await asyncio.gather(
        read_fleet(page_request, accounts, recent),
        page_request.waiting_approvals(),
        page_request.read("Freezes", freezes.list_freezes, Empty()),
    )
    words = query.get("q", "").casefold().split()
    groups = [group for group in fleet.groups if query.get("region") in (None, group.region)]
    services = [each for each in services_of(groups) if _has(each, words) and _is_in_state(each, query.get("state"))]
    last = max(1, -(-len(services) // PAGE_SIZE))
    asked = query.get("page", "")[:6]
    number = min(max(int(asked), 1), last) if asked.isdecimal() else 1
    shown = top_level(recent)
    return await page_request.show(
        "services.html",
        every=5,
        fleet=fleet,
        services=services[(number - 1) * PAGE_SIZE : number * PAGE_SIZE],
        total=len(services),
        number=number,
        last=last,
        accounts=readable,
        regions=sorted({region for each in readable for region in page_request.caller.settings.accounts[each].regions}),
        waiting=waiting,
        troubled=troubled(shown, datetime.now(UTC)),
        running=[run for run in shown if run.status == RUNNING],
        freezes=frozen.freezes if frozen else [],
    )


def _has(service: ListedService, words: list[str]) -> bool:
    if not words:
        return True
    text = " ".join([service.name, *(_text_of(group) for each in service.placements for group in each.groups)])
    return all(word in text.casefold() for word in words)


def _text_of(group: DeployedGroup) -> str:
    return f"{group.name} {group.image or ''} {group.image_name or ''}"


def _is_in_state(service: ListedService, state: str | None) -> bool:
    if state == "unhealthy":
        return any(each.unhealthy for each in service.placements)
    return state != "changing" or bool(service.lock_holders)
