"""The routes."""

import logging
from datetime import timedelta
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from temporalio.client import Client as Temporal
from temporalio.service import RPCError

from cloud_ops.registry import installed_operations
from orchestrator.clouddriver_api.access import Caller, identify
from orchestrator.clouddriver_api.protocol import (
    CONTEXT,
    OPERATIONS,
    ErrorReply,
    Problem,
    Task,
    TaskReference,
    requests_in,
)
from orchestrator.clouddriver_api.tasks import Tasks
from orchestrator.errors import CloudOpsError, Refused
from runner.resolver import Resolver
from runner.routing.messages import SENDER_HEADER
from runner.settings import Settings
from runner.workflow_support.naming import clipped

MAX_BODY_BYTES = 1024 * 1024
log = logging.getLogger(__name__)

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
RequestId = Annotated[
    str | None, Query(alias="clientRequestId", description="A known id returns its task, and starts nothing.")
]


def _caller(request: Request, bearer: Bearer) -> Caller:
    return identify(request.app.state.tokens, bearer.credentials if bearer else None, "origin" in request.headers)


Identified = Annotated[Caller, Depends(_caller)]


def _writer(caller: Identified) -> Caller:
    if not caller.may_write:
        raise Problem(403, "This token may only read.")
    return caller


Writer = Annotated[Caller, Depends(_writer)]


def build_app(temporal: Temporal, settings: Settings) -> FastAPI:
    tasks = Tasks(temporal, Resolver(installed_operations(), settings))
    app = FastAPI(
        title="cloudops",
        version=version("cloud-ops-orchestrator"),
        # Both pages load scripts from other sites.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": ErrorReply}, 503: {"model": ErrorReply}},
        exception_handlers=dict.fromkeys((Problem, CloudOpsError, HTTPException), _error_reply),
    )
    app.state.tokens = settings.serve.tokens

    async def submit(request: Request, caller: Writer, client_request_id: RequestId = None) -> TaskReference:
        """Validates every operation, then runs them in order and stops at the first failure."""
        path = request.path_params
        requests = requests_in(await _body(request), path.get("cloudProvider"), path.get("name"))
        user = request.headers.get("X-SPINNAKER-USER")
        for each in requests:
            each.actor = clipped(f"{caller.name}, for {user}" if user else caller.name)
        if sender := request.headers.get(SENDER_HEADER):
            await tasks.refuse_own_work(sender)
        id = await tasks.submit(caller, requests, client_request_id)
        log.info("Accepted", extra={"fields": {"operationId": id, "actor": requests[0].actor}})
        return TaskReference(id=id, resource_uri=f"/task/{id}")

    @app.get("/task")
    async def list_tasks(caller: Identified) -> list[Task]:
        """The tasks that are running, without their history."""
        return await tasks.running(caller)

    @app.get("/task/{id}")
    async def read_task(id: str, caller: Identified) -> Task:
        return await tasks.read(caller, id)

    @app.post("/task/{id}:resume", status_code=409, response_model=ErrorReply)
    async def resume_task(id: str, caller: Writer) -> None:
        """No task is ever retryable, so none can be resumed."""
        await tasks.read(caller, id)
        raise Problem(409, "The task is not retryable. Submit it again under another clientRequestId.")

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Up when Temporal answers."""
        try:
            await temporal.service_client.check_health(timeout=timedelta(seconds=5))
        except RPCError:
            raise Problem(503, "Temporal does not answer.") from None
        return {"status": "UP"}

    for path in ("/ops", "/ops/{name}", "/{cloudProvider}/ops", "/{cloudProvider}/ops/{name}"):
        app.post(path, openapi_extra=_documentation(path))(submit)
    return app


def _documentation(path: str) -> dict[str, Any]:
    """Describes a route's body for OpenAPI.

    FastAPI is not told of the body, since it would read it before checking the token or the size.
    """
    schema = (CONTEXT if "{name}" in path else OPERATIONS).json_schema()
    example = installed_operations().named("resizeServerGroup")["aws"].example
    content = {"schema": schema, "example": example if "{name}" in path else [{"resizeServerGroup": example}]}
    names = [name for name in ("cloudProvider", "name") if f"{{{name}}}" in path]
    return {
        "parameters": [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names],
        "requestBody": {"required": True, "content": {"application/json": content}},
    }


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise Problem(413, "The body is over 1 MiB.")
    except ClientDisconnect:
        raise Problem.invalid("The body was cut short.") from None
    return bytes(body)


async def _error_reply(request: Request, error: Exception) -> JSONResponse:
    headers = {}
    if isinstance(error, Problem):
        problem = error
    elif isinstance(error, HTTPException):
        problem, headers = Problem(error.status_code, error.detail), dict(error.headers or {})
    elif isinstance(error, Refused):
        problem = Problem.invalid(str(error))
    else:
        problem = Problem(503, str(error))
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if problem.status in (401, 403, 503):
        fields = {"status": problem.status, "peer": request.client.host if request.client else None}
        log.warning("%s", problem, extra={"fields": fields})
    phrase = HTTPStatus(problem.status).phrase
    reply = ErrorReply(status=problem.status, error=phrase, message=str(problem), errors=problem.errors)
    return JSONResponse(reply.model_dump(), problem.status, headers)
