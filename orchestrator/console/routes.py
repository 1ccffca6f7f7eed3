"""A route for each page and each action, and the page that says what went wrong."""

import importlib
import logging
import pkgutil
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from orchestrator.api.gateway import ApiGateway
from orchestrator.api.routes import status_of
from orchestrator.auth.caller import NOT_SIGNED_IN
from orchestrator.console import pages
from orchestrator.console.page_request import ACTIONS, PAGES, Action, Page, PageRequest, filled
from orchestrator.console.rendering import STATIC, link, render
from orchestrator.console.shared_reads import SharedReads
from orchestrator.console.wording import for_a_page
from orchestrator.errors import CloudOpsError, Refused, Unavailable
from providers.outcomes import INVALID_INPUT

log = logging.getLogger(__name__)
HEADINGS = {
    401: "You are not signed in",
    403: "That is not allowed",
    404: "There is no such thing",
    503: "Something is not answering",
}


class LastingFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
        return response


def console_routes(gateway: ApiGateway) -> list[BaseRoute]:
    for module in pkgutil.iter_modules(pages.__path__):
        importlib.import_module(f"{pages.__name__}.{module.name}")
    shared = SharedReads(gateway.temporal)

    def endpoint(handle: Page) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            page_request, authenticator = None, gateway.authenticator
            try:
                page_request = PageRequest(request, await gateway.transport_for(request), shared)
                return await handle(page_request)
            except ValidationError:
                refusal = Refused(INVALID_INPUT, "The address or the form is not whole. Start again from its page.")
                return error_page(request, refusal, page_request)
            except CloudOpsError as error:
                signed_out = error.code == NOT_SIGNED_IN and page_request is None and authenticator.sessions
                login = f"{authenticator.url}/auth/login"
                # A page that is refreshing itself cannot follow a redirect to the issuer, and says so itself.
                if signed_out and request.method == "GET" and "hx-request" not in request.headers:
                    here = f"{request.url.path}?{request.url.query}".removesuffix("?")
                    return RedirectResponse(link(login, next=here), 303)
                # Another site must not have a form of its own offered for sending.
                ours = page_request or request.headers.get("origin") == authenticator.url
                if request.method == "POST" and ours and (signed_out or isinstance(error, Unavailable)):
                    return await _unsent_page(request, error, page_request, login if signed_out else None)
                return error_page(request, error, page_request)

        return respond

    def with_form(act: Action) -> Page:
        async def handle(page_request: PageRequest) -> Response:
            fields = await _fields_of(page_request.request)
            try:
                response = await act(page_request, fields)
            finally:
                shared.note_change()
            log.info(
                "Accepted", extra={"fields": {"path": page_request.request.url.path, "actor": page_request.caller.name}}
            )
            return response

        return handle

    return [
        *(Route(path, endpoint(handle)) for path, handle in PAGES.items()),
        *(Route(path, endpoint(with_form(act)), methods=["POST"]) for path, act in ACTIONS.items()),
        Mount("/static", LastingFiles(directory=STATIC)),
    ]


def error_page(request: Request, error: CloudOpsError, page_request: PageRequest | None = None) -> Response:
    status = status_of(error)
    heading = HEADINGS.get(status, "That cannot be done")
    caller = page_request.caller if page_request else None
    # It tries again by itself where that could help. A download cannot take the place of a page.
    again = status == 503 and request.method == "GET" and page_request is not None
    every = 5 if again and not request.url.path.endswith(".csv") else None
    said = {"heading": heading, "text": for_a_page(str(error)), "code": None}
    return render(request, "message.html", status, caller=caller, every=every, again=again, **said)


async def _unsent_page(
    request: Request, error: CloudOpsError, page_request: PageRequest | None, login: str | None
) -> Response:
    """Keeps a form that did not get through. Every action finds what an earlier try did, so it can be sent again."""
    return render(
        request,
        "unsent.html",
        status_of(error),
        caller=page_request.caller if page_request else None,
        fields=await _fields_of(request),
        login=login,
        no_answer=error.code != "NO_WORKER",
    )


async def _fields_of(request: Request) -> dict[str, str]:
    return filled(await request.form(max_files=0, max_fields=100))
