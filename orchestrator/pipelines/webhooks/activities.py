"""Sends webhooks and polls for their outcome. Secrets are read here, and never leave in a result."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import httpx
from temporalio import activity
from temporalio.exceptions import ApplicationError
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_fixed

from orchestrator.pipelines.expressions.library import read_json
from orchestrator.pipelines.webhooks.calls import POLL_ACTIVITY, SEND_ACTIVITY, Poll, WebhookCall, WebhookReply, at_path
from orchestrator.pipelines.webhooks.hosts import REFUSED, host_of, parsed, require_allowed, secret_for
from orchestrator.pipelines.webhooks.redaction import redacted
from providers.http import async_client
from providers.lease import LEASE_LAPSED, Lease
from providers.outcomes import OperationFailed
from runner.limits import excess
from runner.settings import Settings
from runner.workflow_support.heartbeats import Heartbeat, heartbeating
from runner.workflow_support.leases import leased

FAILED = "WEBHOOK_FAILED"
MAX_REPLY_BYTES = 64 * 1024
MAX_REDIRECTS = 5
CALL_SECONDS = 60
RETRY_SECONDS = 300
MAX_PAUSE_SECONDS = 10


class Unanswered(Exception):
    """Worth another try."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class Webhooks:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings.pipelines
        self._timing = settings.timing

    @activity.defn(name=SEND_ACTIVITY)
    async def send(self, call: WebhookCall) -> WebhookReply:
        async with self._as_activity(), leased() as lease:
            return await self._answered(call, lease=lease)

    @activity.defn(name=POLL_ACTIVITY)
    async def poll(self, poll: Poll) -> WebhookReply:
        """The deadline is judged only after a look, so that time spent with no worker fails nothing."""
        async with self._as_activity() as heartbeat:
            retries_left = dict(poll.retries)
            while True:
                asked = datetime.now(UTC)
                reply = await self._answered(poll.call, retries_left)
                status = at_path(reply.body, poll.status_path)
                word = (status if isinstance(status, str) else json.dumps(status)).strip().lower()
                # A number is a percentage.
                done = word in poll.successes or (word in ("100", "100.0") and not isinstance(status, str))
                if done or word in poll.failures:
                    return reply.model_copy(update={"status": word, "succeeded": word not in poll.failures})
                seen = "nothing at statusJsonPath" if status is None else f"the status {word[:100]!r}"
                if poll.call.deadline and asked >= poll.call.deadline:
                    raise OperationFailed("TIMED_OUT", f"The webhook timed out with {seen}.")
                progress = poll.progress_path and at_path(reply.body, poll.progress_path)
                heartbeat.show(str(progress or seen)[:200])
                await asyncio.sleep(self._timing.poll_seconds)

    @asynccontextmanager
    async def _as_activity(self) -> AsyncIterator[Heartbeat]:
        try:
            async with heartbeating() as heartbeat:
                yield heartbeat
        except OperationFailed as failure:
            raise ApplicationError(str(failure), type=failure.notices[0].code, non_retryable=True) from None

    async def _answered(
        self, call: WebhookCall, retries_left: dict[int, int] | None = None, lease: Lease | None = None
    ) -> WebhookReply:
        """`retries_left` counts down, for each status code that has a limit of its own."""

        async def attempt() -> WebhookReply:
            if lease and lease.lapsed:
                raise Unanswered(f"{LEASE_LAPSED}.")
            return await self._attempt(call)

        def worth_retrying(error: BaseException) -> bool:
            if isinstance(error, Unanswered) and retries_left and error.code in retries_left:
                retries_left[error.code] -= 1
                return retries_left[error.code] >= 0
            return isinstance(error, Unanswered)

        def overdue() -> bool:
            return call.deadline is not None and datetime.now(UTC) >= call.deadline

        out_of_time = stop_after_delay(min(RETRY_SECONDS, self._timing.retry_window_seconds))
        retrying = AsyncRetrying(
            retry=retry_if_exception(worth_retrying),
            stop=lambda state: overdue() or out_of_time(state),
            wait=wait_fixed(min(MAX_PAUSE_SECONDS, self._timing.max_retry_seconds)),
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except Unanswered as error:
            raise OperationFailed("TIMED_OUT" if overdue() else FAILED, f"Gave up retrying: {error}") from None

    async def _attempt(self, call: WebhookCall) -> WebhookReply:
        url, method, payload = parsed(call.url), call.method, call.payload
        for _ in range(MAX_REDIRECTS + 1):
            response, content = await self._exchange(call, url, method, payload)
            if not response.has_redirect_location:
                return self._reply(call, response, content)
            url = parsed(response.headers["location"], base=url)
            if response.status_code == 303:
                method, payload = "GET", None
            elif response.status_code in (301, 302) and method != "GET":
                # Browsers turn it into a GET, which would report success for a call that was never made.
                raise OperationFailed(FAILED, f"The {method} was redirected to {host_of(url)}. Give the final URL.")
        raise OperationFailed(FAILED, f"The webhook was redirected more than {MAX_REDIRECTS} times.")

    async def _exchange(
        self, call: WebhookCall, url: httpx.URL, method: str, payload: Any
    ) -> tuple[httpx.Response, bytes]:
        require_allowed(url, self._settings.webhook_hosts)
        text = payload if isinstance(payload, str) else None if payload is None else json.dumps(payload)
        content = b""
        try:
            headers = self._headers(call, url, has_body=text is not None)
            async with (
                asyncio.timeout(CALL_SECONDS),
                async_client(timeout=None, proxies=False) as client,
                client.stream(method, url, headers=headers, content=text) as response,
            ):
                # Raw, since a small compressed reply can unpack to any size.
                async for chunk in response.aiter_raw():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES:
                        break
        except (httpx.LocalProtocolError, UnicodeError):
            raise OperationFailed(FAILED, "A header holds a character that HTTP does not allow.") from None
        except httpx.InvalidURL:
            raise OperationFailed(FAILED, f"{host_of(url)} redirected to something that is not a URL.") from None
        except (httpx.HTTPError, TimeoutError) as error:
            raise Unanswered(f"{host_of(url)} did not answer ({type(error).__name__}).") from None
        return response, content

    def _headers(self, call: WebhookCall, url: httpx.URL, has_body: bool) -> httpx.Headers:
        home = parsed(call.home)
        if home.scheme == "https" and url.scheme != "https":
            raise OperationFailed(REFUSED, f"An https webhook may not go on to plain http at {host_of(url)}.")
        headers = httpx.Headers({"Content-Type": "application/json"} if has_body else {})
        headers.update({"Idempotency-Key": call.idempotency_key} if call.idempotency_key else {})
        if host_of(url) == host_of(home):
            headers.update(call.headers)
            for header, name in call.secret_headers.items():
                variable = secret_for(self._settings, name, url).variable
                if not (value := os.environ.get(variable, "").strip()):
                    raise OperationFailed("SECRET_MISSING", f"The secret {name!r} needs {variable} set on the worker.")
                headers[header] = value
        headers.update({"Host": host_of(url), "Accept-Encoding": "identity"})
        return headers

    def _reply(self, call: WebhookCall, response: httpx.Response, content: bytes) -> WebhookReply:
        code, host = response.status_code, host_of(response.url)
        text = self._redacted(content.decode(errors="replace"))
        if code not in call.fail_fast_codes and (code == 429 or code >= 500 or code in call.retry_codes):
            raise Unanswered(f"{host} answered {code}.", code)
        if not response.is_success:
            raise OperationFailed(FAILED, f"{host} answered {code}: {text[:200]!r}")
        if len(content) > MAX_REPLY_BYTES:
            raise OperationFailed(FAILED, f"{host} answered {code} with more than {MAX_REPLY_BYTES // 1024} KiB.")
        body: Any = text
        with suppress(ValueError, RecursionError):
            # Once more, now that JSON's escapes cannot hide a secret.
            document = read_json(self._redacted(json.dumps(json.loads(text), ensure_ascii=False)))
            body = text if excess(document) else document
        location = response.headers.get("location")
        return WebhookReply(code=code, body=body, location=location and self._redacted(location))

    def _redacted(self, text: str) -> str:
        return redacted(text, (os.environ.get(each.variable, "") for each in self._settings.secrets.values()))
