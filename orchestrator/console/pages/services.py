"""The first page: what needs a person, then what runs where."""

import asyncio
from datetime import UTC, datetime

from starlette.responses import Response

from orchestrator.client.attention import top_level, troubled
from orchestrator.client.calls import freezes, runs
from orchestrator.client.transport import Empty
from orchestrator.client.views import RUNNING, RunSummary
from orchestrator.console.fleet import ListedService, read_fleet, recent_runs, services_of
from orchestrator.console.page_request import PageRequest, page
from runner.contract import DeployedGroup

PAGE_SIZE = 50
# Each is asked whether it is held. Those that wait for a person are among the oldest.
RUNS_ASKED = 10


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
    running = [run for run in shown if run.status == RUNNING]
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
        running=running,
        held=await _held(page_request, running),
        freezes=frozen.freezes if frozen else [],
    )


async def _held(page_request: PageRequest, running: list[RunSummary]) -> list[RunSummary]:
    asked = sorted((run for run in running if not run.is_plan), key=lambda run: run.started)[:RUNS_ASKED]
    statuses = await asyncio.gather(
        *(page_request.read("Runs", runs.status, runs.RunAttempt(id=run.operation_id)) for run in asked)
    )
    return [run for run, each in zip(asked, statuses, strict=True) if each and each.progress and each.progress.holds]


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
