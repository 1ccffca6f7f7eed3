"""One viewer's request for a page, and what a page is written with.

To add a page, write a function in `pages/` marked with `@page`, and a template that extends `layout.html`. A form posts
to a function marked with `@action`, which makes its change through `page_request.client` and returns `redirect(...)`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from orchestrator.api.gateway import CheckedTransport
from orchestrator.client.calls import approvals, workers
from orchestrator.client.client import Client
from orchestrator.client.listing import MAX_PAGE
from orchestrator.client.transport import Answer, Argument, Call, Empty
from orchestrator.console.forms import Form
from orchestrator.console.rendering import link, render
from orchestrator.console.shared_reads import SLOW, Entry, SharedReads
from orchestrator.console.wording import for_a_page
from orchestrator.errors import Refused, Unavailable
from runner.approvals.contract import ApprovalStatus, ApprovalSummary

# A rule may ask Temporal what a run touches, and Temporal's client tries for a long time.
READ_SECONDS = 6
WAITING = approvals.ApprovalQuery(limit=MAX_PAGE)
NO_TEMPORAL = "Temporal is not answering. No run can go on until it does, and none is lost."
NO_WORKER = "No worker is answering. Runs wait until one does."

Page = Callable[["PageRequest"], Awaitable[Response]]
# Given the fields of its form, trimmed, without the empty ones.
Action = Callable[["PageRequest", Mapping[str, str]], Awaitable[Response]]
PAGES: dict[str, Page] = {}
ACTIONS: dict[str, Action] = {}


def page(path: str) -> Callable[[Page], Page]:
    return lambda function: PAGES.setdefault(path, function)


def action(name: str) -> Callable[[Action], Action]:
    """Its form posts to /console/NAME."""
    return lambda function: ACTIONS.setdefault(f"/console/{name}", function)


def redirect(path: str, **query: object) -> Response:
    return RedirectResponse(link(path, **query), 303)


@dataclass(frozen=True)
class Gap:
    """Something on the page that is old or missing."""

    what: str
    # None while its first read is under way.
    why: str | None
    # Of what is shown instead, if anything is.
    at: datetime | None = None


@dataclass
class _SharedTransport:
    reads: SharedReads
    changed: datetime | None
    entry: Entry | None = None

    async def send(self, call: Call[Argument, Answer], argument: Argument) -> Answer:
        entry = self.entry = await self.reads.entry(call, argument, self.changed)
        if entry.at is None:
            # A new one, since an exception that is raised again and again grows its traceback.
            kind = Refused if isinstance(entry.error, Refused) else Unavailable
            raise kind(entry.error.code if entry.error else "LOADING", entry.problem or "")
        answer: Answer = entry.answer
        return answer


class PageRequest:
    def __init__(self, request: Request, transport: CheckedTransport, shared: SharedReads) -> None:
        self.request = request
        # The query string, trimmed, without the empty values.
        self.query = filled(request.query_params)
        self.caller = transport.access.caller
        # Its calls are made afresh, and raise. A page that stays open uses `read`.
        self.client = Client(transport)
        self.gaps: list[Gap] = []
        # The form to show, and the page's own address where that is not the request's.
        self._shown: dict[str, Any] = {"form": Form()}
        # When each thing that was read, was read.
        self.read_at: dict[str, datetime] = {}
        self._transport = transport
        self._shared = shared

    async def read(
        self, what: str, call: Call[Argument, Answer], argument: Argument, changed: datetime | None = None
    ) -> Answer | None:
        """Shares the read with other viewers, so the answer must not be changed.

        If it is old, or None, the page says why under the name `what`. Only `Refused` is raised.
        """
        shared, answer = _SharedTransport(self._shared, changed), None
        try:
            async with asyncio.timeout(READ_SECONDS):
                answer = await CheckedTransport(self._transport.access, shared).send(call, argument)
        except (Unavailable, TimeoutError) as error:
            self.gaps.append(
                Gap(what, await self._silent_part() if isinstance(error, TimeoutError) else str(error) or None)
            )
        if answer and shared.entry and shared.entry.at:
            self.read_at[what] = shared.entry.at
            if problem := shared.entry.problem:
                self.gaps.append(Gap(what, problem, shared.entry.at))
        return answer

    async def require(self, what: str, call: Call[Argument, Answer], argument: Argument) -> Answer:
        """For what a page cannot do without. One that is open keeps what it shows, and says how old that is."""
        if (answer := await self.read(what, call, argument)) is None:
            why = self.gaps[-1].why
            if why == SLOW:
                why = await self._silent_part()
            raise Unavailable("NO_ANSWER", why or f"{what} is still being read.")
        return answer

    def return_to(self, path: str, form: Form, **query: object) -> None:
        """Has the next `show` be of the page that sent this form, with its mistakes."""
        self.query = filled(query)
        self._shown = {"form": form, "path": path, "here": link(path, **query)}

    async def _silent_part(self) -> str:
        """Listing the approvals takes Temporal and no worker, so it tells which of the two is at fault."""
        entry = await self._shared.entry(approvals.list_approvals, WAITING)
        return NO_TEMPORAL if entry.error or entry.reading else NO_WORKER

    async def why_not(self, call: Call[Argument, Answer], argument: Argument) -> str | None:
        """Why the viewer may not make the call, for the button that would make it. None if they may."""
        try:
            async with asyncio.timeout(READ_SECONDS):
                why = await self._transport.why_not(call, argument)
        except (Unavailable, TimeoutError):
            return await self._silent_part()
        return why and for_a_page(why)

    async def waiting_approvals(self) -> list[ApprovalSummary]:
        listed = await self.read("Approvals", approvals.list_approvals, WAITING)
        return [each for each in (listed.approvals if listed else []) if each.status is ApprovalStatus.PENDING]

    async def show(self, template: str, **context: Any) -> Response:
        """With `every=SECONDS`, the page keeps itself up to date."""
        waiting, found = await asyncio.gather(self.waiting_approvals(), self.read("Workers", workers.workers, Empty()))
        by_cause: dict[str | None, dict[str, Gap]] = {}
        for gap in self.gaps:
            by_cause.setdefault(gap.why, {})[gap.what] = gap
        shell = {"caller": self.caller, "waiting_count": len(waiting), "no_worker": found and not found.polling}
        status = 400 if self._shown["form"].mistakes else 200
        return render(self.request, template, status, gaps=by_cause, query=self.query, **shell | self._shown | context)


def filled(fields: Mapping[str, Any]) -> dict[str, str]:
    return {name: value.strip() for name, value in fields.items() if isinstance(value, str) and value.strip()}
