"""Watches every AWS call on behalf of the attempt that makes it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from providers.attempts import current_attempt
from providers.aws.client.errors import SERVICE_KEY, Kind, classify

ON_THROTTLE = "cloudops_on_throttle"


def is_write(call: str) -> bool:
    return not call.startswith(("Describe", "Get", "BatchGet", "List", "Simulate", "AssumeRole"))


def watch(client: Any, count: Callable[[str, str, str], None]) -> None:
    """Hooks every call of the client. `count` is told each call's service, name and outcome."""
    service = client.meta.service_model.service_name

    def answered(model: Any, http_response: Any, parsed: Any, **_: Any) -> None:
        failed = http_response.status_code >= 300
        count(service, model.name, classify(ClientError(parsed, model.name)).name.lower() if failed else "ok")

    def unanswered(event_name: str, **_: Any) -> None:
        count(service, event_name.rpartition(".")[2], "unanswered")

    client.meta.events.register("before-call", _before_call, unique_id="cloudops-before-call")
    client.meta.events.register_first("before-send", _before_send, unique_id="cloudops-before-send")
    client.meta.events.register("after-call", _after_call, unique_id="cloudops-after-call")
    client.meta.events.register("after-call", answered, unique_id="cloudops-answered")
    client.meta.events.register("after-call-error", unanswered, unique_id="cloudops-unanswered")


def _before_call(model: Any, context: dict[str, Any], **_: Any) -> None:
    if attempt := current_attempt.get(None):
        if attempt.rate_limiters:
            rate_limiter = attempt.rate_limiters(model.service_model.service_name, context["client_region"])
            context[ON_THROTTLE] = partial(rate_limiter.throttled, rate_limiter.wait_turn(attempt.operation_began))
        attempt.admit_call()


def _before_send(event_name: str, **_: Any) -> None:
    # Once more, since signing may have waited for fresh credentials.
    if attempt := current_attempt.get(None):
        attempt.admit_call()
        if is_write(event_name.rpartition(".")[2]):
            attempt.in_doubt = True


def _after_call(model: Any, http_response: Any, parsed: Any, context: dict[str, Any], **_: Any) -> None:
    failed = http_response.status_code >= 300
    if failed:
        parsed[SERVICE_KEY] = model.service_model.service_name
    kind = classify(ClientError(parsed, model.name)) if failed else None
    if kind is Kind.THROTTLED and ON_THROTTLE in context:
        context[ON_THROTTLE]()
    if (attempt := current_attempt.get(None)) and is_write(model.name):
        attempt.wrote |= not failed
        attempt.in_doubt = kind is Kind.TRANSIENT
