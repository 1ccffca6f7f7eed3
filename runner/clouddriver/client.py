"""The activities that speak to Clouddriver."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, Field, ValidationError
from temporalio import activity
from temporalio.exceptions import ApplicationError

from providers.http import async_client, private_tls
from providers.lease import LEASE_LAPSED
from providers.retries import poll_pauses
from providers.settings import Timing
from runner.clouddriver.messages import (
    FOLLOW_ACTIVITY,
    SENDER_HEADER,
    SUBMIT_ACTIVITY,
    Delivery,
    Receipt,
    Submission,
    TaskEnd,
    TaskToWatch,
    as_sent,
)
from runner.contract import Forwarded
from runner.errors import SettingsError
from runner.limits import excess
from runner.settings import RoutingSettings
from runner.workflow_support.heartbeats import heartbeating
from runner.workflow_support.leases import leased

TOKEN_VARIABLE = "CLOUDOPS_CLOUDDRIVER_TOKEN"
NOT_CONFIGURED = "this worker's settings have no [routing] table"
MAX_DETAIL = 1000
MAX_REFUSAL_BYTES = 32 * 1024
NEVER_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Accepted(BaseModel, coerce_numbers_to_str=True):
    id: str = Field(min_length=1, max_length=1000)


class RemoteHistoryLine(BaseModel):
    phase: str | None = None
    status: str | None = None


class RemoteTaskStatus(RemoteHistoryLine):
    completed: bool
    failed: bool


class RemoteTask(BaseModel):
    status: RemoteTaskStatus
    history: list[RemoteHistoryLine] | None = None
    result_objects: list[Any] | None = Field(None, alias="resultObjects")

    def end(self) -> TaskEnd | None:
        """How the task ended, or None while it runs."""
        if not (self.status.failed or self.status.completed):
            return None
        objects = [each for each in self.result_objects or [] if isinstance(each, dict)]
        exceptions = [each for each in objects if each.get("type") == "EXCEPTION"]
        results = [each for each in objects if each.get("type") != "EXCEPTION"]
        end = TaskEnd(result_too_big=True) if excess(results) else TaskEnd(result_objects=results)
        if self.status.failed or exceptions:
            # Some operations fail with nothing but a line of history.
            lines = [line.status for line in [*(self.history or [])[-3:], self.status] if line.status]
            said = exceptions[0].get("message") if exceptions else " / ".join(dict.fromkeys(lines))
            end.failure = str(said or "it gave no reason")[:MAX_DETAIL]
        return end


class Clouddriver:
    def __init__(self, http: httpx.AsyncClient | None, timing: Timing) -> None:
        self._http = http
        self._timing = timing

    @activity.defn(name=SUBMIT_ACTIVITY)
    async def submit(self, submission: Submission) -> Receipt:
        """One POST. The workflow does the repeating, so that its history says whether any may have got through."""
        if self._http is None:
            return Receipt(delivery=Delivery.NOT_SENT, detail=NOT_CONFIGURED)
        async with leased() as lease:
            if lease.lapsed:
                return Receipt(delivery=Delivery.NOT_SENT, detail=LEASE_LAPSED)
        info, sent = activity.info(), submission.forwarded or Forwarded()
        headers = sent.headers | {SENDER_HEADER: f"{path_segment(info.workflow_id or '')}/{info.workflow_run_id}"}
        path = f"/{path_segment(submission.cloud_provider)}/ops" if sent.provider_in_path else "/ops"
        bag = as_sent(submission.stage_context, sent)
        try:
            reply = await self._http.post(
                f"{path}/{path_segment(submission.operation_type)}" if sent.name_in_path else path,
                params={"clientRequestId": sent.client_request_id or submission.client_request_id},
                headers=[(name.encode(), value.encode("latin-1", "replace")) for name, value in headers.items()],
                json=bag if sent.name_in_path else [*sent.preceding, {submission.operation_type: bag}],
            )
        except httpx.HTTPError as error:
            delivery = Delivery.NOT_SENT if isinstance(error, NEVER_CONNECTED) else Delivery.UNCLEAR
            return Receipt(delivery=delivery, detail=_described(error))
        return _receipt(reply)

    @activity.defn(name=FOLLOW_ACTIVITY)
    async def follow(self, watch: TaskToWatch) -> TaskEnd:
        """Polls until the task ends, or has been missing for too long to be a replica's lag."""
        if self._http is None:
            raise ApplicationError(NOT_CONFIGURED)
        missing_since = None
        pauses = poll_pauses(self._timing)
        async with heartbeating() as heartbeat:
            while True:
                found, detail = await _look(self._http, watch)
                heartbeat.show(detail)
                if found and not found.lost:
                    return found
                missing_since = (missing_since or time.monotonic()) if found else None
                if found and missing_since and time.monotonic() - missing_since > self._timing.patience_seconds:
                    return found
                await asyncio.sleep(next(pauses))


@asynccontextmanager
async def connected(settings: RoutingSettings | None, timing: Timing) -> AsyncIterator[Clouddriver]:
    if settings is None:
        yield Clouddriver(None, timing)
        return
    async with clouddriver_client(settings, timing) as http:
        yield Clouddriver(http, timing)


def clouddriver_client(settings: RoutingSettings, timing: Timing, *, keep_alive: bool = True) -> httpx.AsyncClient:
    """Makes the HTTP client for Clouddriver. A request's own X-SPINNAKER-USER replaces the configured one."""
    headers = {"X-SPINNAKER-USER": settings.clouddriver_user} if settings.clouddriver_user else {}
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        if not (token.isascii() and token.isprintable()):
            raise SettingsError(f"{TOKEN_VARIABLE} holds characters that cannot go in a header.")
        headers["Authorization"] = f"Bearer {token}"
    try:
        tls = private_tls(settings.clouddriver_ca, settings.clouddriver_certificate)
    except OSError as error:
        raise SettingsError(f"Cannot load routing.clouddriver_ca or clouddriver_certificate as PEM: {error}.") from None
    return async_client(
        base_url=settings.clouddriver_url,
        headers=headers,
        tls=tls,
        timeout=timing.call_timeout_seconds,
        limits=httpx.Limits(max_connections=100, max_keepalive_connections=20 if keep_alive else 0),
        proxies=False,
    )


async def _look(http: httpx.AsyncClient, watch: TaskToWatch) -> tuple[TaskEnd | None, str]:
    """The end, if it has come, and a word on how things stand."""
    try:
        reply = await http.get(f"/task/{path_segment(watch.task_id)}")
        if reply.status_code == httpx.codes.NOT_FOUND:
            return TaskEnd(lost="Clouddriver no longer knows the task"), "task not found"
        if not reply.is_success:
            return None, f"Clouddriver answers {reply.status_code}"
        task = RemoteTask.model_validate_json(reply.content)
    except httpx.HTTPError as error:
        return None, _described(error)
    except ValidationError:
        return None, "Clouddriver's reply is not a task"
    end = task.end()
    if end and watch.expects_result and not (end.failure or end.result_objects or end.result_too_big):
        end.lost = "Clouddriver calls the task complete, but does not say what it made"
    # The phase alone: the lines beside it can quote the request.
    return end, (task.status.phase or "running")[:80]


def _receipt(reply: httpx.Response) -> Receipt:
    code = reply.status_code
    if reply.is_success:
        try:
            return Receipt(delivery=Delivery.ACCEPTED, task_id=Accepted.model_validate_json(reply.content).id)
        except ValidationError:
            return Receipt(delivery=Delivery.UNCLEAR, detail=f"a {code} with no task id")
    if code == httpx.codes.TOO_MANY_REQUESTS:
        delivery = Delivery.NOT_SENT
    elif reply.is_server_error or code == httpx.codes.REQUEST_TIMEOUT:
        delivery = Delivery.UNCLEAR
    else:
        delivery = Delivery.REFUSED
    body = reply.text if delivery is Delivery.REFUSED and len(reply.content) <= MAX_REFUSAL_BYTES else ""
    return Receipt(delivery=delivery, status_code=code, detail=f"{code} {_complaint(reply)}"[:MAX_DETAIL], reply=body)


class Complaint(BaseModel):
    message: str | None = None
    errors: list[Any] | None = None


def _complaint(reply: httpx.Response) -> str:
    try:
        complaint = Complaint.model_validate_json(reply.content)
    except ValidationError:
        return reply.reason_phrase
    return "; ".join(map(str, [complaint.message or reply.reason_phrase, *(complaint.errors or [])]))


def _described(error: httpx.HTTPError) -> str:
    return f"{type(error).__name__} {error}".strip()[:MAX_DETAIL]


def path_segment(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")
