"""Runs range queries, and says what their errors mean."""

import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urlencode

import httpx
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from providers.attempts import Attempt
from providers.aws.client.errors import AWS_ERRORS, refusal
from providers.aws.client.sessions import Sessions
from providers.http import client, private_tls
from providers.outcomes import INVALID_INPUT, OperationFailed
from providers.prometheus.settings import PrometheusSettings
from providers.settings import Timing
from providers.steps import Step
from providers.systems import Fail, Retry, System
from providers.watching import Point

SOURCE_UNREADABLE = "SOURCE_UNREADABLE"
MAX_REPLY_BYTES = 8 * 2**20
# Some releases up to 2.53 send these as warnings, as for a counter whose name lacks _total. No data is missing.
HARMLESS_NOTE = "PromQL info:"
# By HTTP status. Any other, or none, may clear by itself.
FAILURE_CODES = {400: INVALID_INPUT, 422: INVALID_INPUT, 401: "ACCESS_DENIED", 403: "ACCESS_DENIED", 404: "NOT_FOUND"}


class PrometheusError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(" ".join(message.split())[:500])
        self.status = status


@dataclass(frozen=True)
class TimeSeries:
    labels: dict[str, str]
    # NaN is left out, as a time with no value. Infinities stay.
    points: list[Point]


def selector(labels: dict[str, str]) -> str:
    """Names a series as PromQL would. With no labels it is empty."""
    pairs = ", ".join(f"{key}={json.dumps(value)}" for key, value in sorted(labels.items()))
    return f"{{{pairs}}}" if pairs else ""


@dataclass(frozen=True)
class Answer:
    series: list[TimeSeries]
    # With any, some of the data may be missing.
    warnings: list[str]


@dataclass(frozen=True)
class Prometheus:
    """The client that a step is given."""

    post: Callable[[dict[str, str]], Any]

    def query_range(self, query: str, start: datetime, end: datetime, step_seconds: float) -> Answer:
        times = {"start": start.timestamp(), "end": end.timestamp(), "step": step_seconds}
        body = self.post({"query": query} | {key: f"{value:.3f}" for key, value in times.items()})
        try:
            series = [TimeSeries(dict(each["metric"]), _points(each)) for each in body["data"]["result"]]
            warnings = [str(each)[:200] for each in body.get("warnings") or []]
            return Answer(series, [each for each in warnings if not each.startswith(HARMLESS_NOTE)])
        except (KeyError, TypeError, ValueError):
            raise PrometheusError("Prometheus's reply is not the result of a range query.") from None


def _points(series: Any) -> list[Point]:
    points = [(float(at), float(value)) for at, value in series.get("values", [])]
    return [point for point in points if not math.isnan(point[1])]


class PrometheusSystem(System[Step]):
    name: ClassVar[str] = "prometheus"

    def __init__(self, settings: PrometheusSettings | None, sessions: Sessions, timing: Timing) -> None:
        self._settings = settings
        self._sessions = sessions
        self._timeout = timing.call_timeout_seconds

    def client(self, step: Step, attempt: Attempt) -> Prometheus:
        return Prometheus(lambda form: self._post(form, attempt))

    def diagnose(self, step: Step, error: Exception) -> Retry | Fail | None:
        if isinstance(error, AWS_ERRORS) and self._settings and self._settings.sigv4 and step.system == self.name:
            self._sessions.forget(self._settings.sigv4.account)
            return Fail(refusal(error, f"the account {self._settings.sigv4.account}"), may_clear=True)
        if not isinstance(error, PrometheusError):
            return None
        code = FAILURE_CODES.get(error.status or 0, SOURCE_UNREADABLE)
        return Fail(OperationFailed(code, str(error)), may_clear=code == SOURCE_UNREADABLE)

    @cached_property
    def _http(self) -> httpx.Client:
        ca_file = self._settings.ca_file if self._settings else None
        try:
            return client(self._timeout, tls=private_tls(ca_file))
        except OSError as error:
            raise OperationFailed(INVALID_INPUT, f"Cannot use prometheus.ca_file, {ca_file}: {error}.") from None

    def _post(self, form: dict[str, str], attempt: Attempt) -> Any:
        settings = self._settings
        if settings is None:
            raise OperationFailed(INVALID_INPUT, "A Prometheus query needs [prometheus] in the worker's cloudops.toml.")
        url, content = f"{settings.url.rstrip('/')}/api/v1/query_range", urlencode(form).encode()
        headers = self._headers(settings, url, content)
        basic = (settings.username or "", _secret(settings.password_variable)) if settings.password_variable else None
        attempt.admit_call()
        reply = bytearray()
        try:
            with self._http.stream("POST", url, content=content, headers=headers, auth=basic) as response:
                for chunk in response.iter_bytes():
                    reply += chunk
                    if len(reply) > MAX_REPLY_BYTES:
                        raise PrometheusError("The query gives too many series. Aggregate them, as with sum().", 422)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise PrometheusError(f"Prometheus at {settings.url} did not answer: {type(error).__name__}.") from None
        return _successful(bytes(reply), response.status_code)

    def _headers(self, settings: PrometheusSettings, url: str, content: bytes) -> dict[str, str]:
        headers = settings.headers | {"Content-Type": "application/x-www-form-urlencoded"}
        if settings.token_variable:
            return headers | {"Authorization": f"Bearer {_secret(settings.token_variable)}"}
        if signing := settings.sigv4:
            request = AWSRequest("POST", url, headers, content)
            SigV4Auth(self._sessions.keys(signing.account), signing.service, signing.region).add_auth(request)
            return dict(request.headers.items())
        return headers


def _secret(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise OperationFailed(INVALID_INPUT, f"The worker has no {variable}, which [prometheus] names.")


def _successful(reply: bytes, status: int) -> Any:
    try:
        body = json.loads(reply)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise PrometheusError(f"Prometheus answered {status}, and not in its own format.", status)
    if status != 200 or body.get("status") != "success":
        raise PrometheusError(f"Prometheus answered {status}: {body.get('error') or body.get('message')}", status)
    return body
