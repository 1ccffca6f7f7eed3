"""A route for each call that has a rule."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from cloud_ops.core.holds import ALREADY_CONTINUED, NOTHING_TO_CONTINUE, NOTHING_TO_PAUSE
from orchestrator.api.gateway import ApiGateway, CheckedTransport
from orchestrator.api.rules import RULES
from orchestrator.auth.caller import NOT_SIGNED_IN
from orchestrator.client.calls import runs
from orchestrator.client.transport import API_PREFIX, Call, Errors
from orchestrator.errors import CloudOpsError, Refused
from providers.outcomes import INVALID_INPUT, Notice
from runner.approvals.contract import ALREADY_DECIDED, NOT_AN_APPROVER, NOT_REQUESTED, SELF_APPROVAL
from runner.policy.contract import NOT_ALLOWED

log = logging.getLogger(__name__)
# Well inside the idle timeout of any proxy, and the time that a stopping server gives its requests.
RESULT_WAIT_SECONDS = 10
STATUSES = {
    NOT_SIGNED_IN: 401,
    **dict.fromkeys((NOT_ALLOWED, NOT_AN_APPROVER, SELF_APPROVAL), 403),
    **dict.fromkeys(("UNKNOWN_ID", NOT_REQUESTED), 404),
    **dict.fromkeys(("ID_IN_USE", ALREADY_DECIDED, ALREADY_CONTINUED, NOTHING_TO_CONTINUE, NOTHING_TO_PAUSE), 409),
}


def status_of(error: CloudOpsError) -> int:
    return STATUSES.get(error.code, 400) if isinstance(error, Refused) else 503


def error_reply(request: Request, error: CloudOpsError, status: int | None = None) -> Response:
    status = status or status_of(error)
    if status in (401, 403, 503):
        fields = {"status": status, "path": request.url.path, "peer": request.client.host if request.client else None}
        log.warning("%s", error, extra={"fields": fields})
    # A message may quote a lone surrogate from the request, which has no UTF-8.
    message = str(error).encode(errors="backslashreplace").decode()
    body = Errors(errors=[Notice(code=error.code, message=message)]).model_dump_json()
    return Response(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else {}, "application/json")


def api_router(gateway: ApiGateway) -> APIRouter:
    class SignedInRoute(APIRoute):
        """Finds the caller before FastAPI reads the body, and gives every error one shape."""

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def signed_in(request: Request) -> Response:
                try:
                    request.state.transport = await gateway.transport_for(request)
                    return await handle(request)
                except CloudOpsError as error:
                    return error_reply(request, error)
                except RequestValidationError as error:
                    return error_reply(request, Refused(INVALID_INPUT, _problems(error)))
                except HTTPException as error:
                    return error_reply(request, Refused(INVALID_INPUT, f"{error.detail}."), error.status_code)

            return signed_in

    router = APIRouter(
        prefix=API_PREFIX,
        route_class=SignedInRoute,
        tags=["api"],
        # Only so that /openapi.json says that a token is needed.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Errors}, 503: {"model": Errors}},
    )
    for call in RULES:
        router.add_api_route(
            call.path,
            _endpoint(call),
            methods=[call.method],
            response_model=call.gives,
            name=call.perform.__name__,
            operation_id=call.perform.__name__,
            description=call.perform.__doc__,
        )
    return router


def _endpoint(call: Call[Any, Any]) -> Callable[..., Coroutine[Any, Any, Response]]:
    async def endpoint(request: Request, argument: Any) -> Response:
        transport: CheckedTransport = request.state.transport
        try:
            argument.model_dump_json()
        except ValueError:
            raise Refused(INVALID_INPUT, "The body is nested too deeply, or holds text that is not Unicode.") from None
        try:
            async with asyncio.timeout(RESULT_WAIT_SECONDS if call is runs.result else None) as waiting:
                answer = await transport.send(call, argument)
        except TimeoutError:
            if not waiting.expired():
                raise
            # This raises if it was Temporal, and not the run, that took so long.
            await transport.send(runs.exists, argument)
            answer = runs.Ending()
        if call.method == "POST":
            log.info("Accepted", extra={"fields": {"path": call.path, "actor": transport.access.caller.name}})
        return Response(answer.model_dump_json(by_alias=True), media_type="application/json")

    endpoint.__annotations__["argument"] = Annotated[call.takes, Query() if call.method == "GET" else Body()]
    return endpoint


def _problems(error: RequestValidationError) -> str:
    """Leaves out the values, which may be secret."""
    found = [f"{'.'.join(map(str, each['loc'][1:] or each['loc']))[:200]}: {each['msg']}" for each in error.errors()]
    return f"{'; '.join(found[:20])}."
