"""Watches every AWS call on behalf of the attempt that makes it."""

from typing import Any

from botocore.exceptions import ClientError

from providers.attempts import current_attempt
from providers.aws.errors import SERVICE_KEY, Kind, classify


def is_write(call: str) -> bool:
    return not call.startswith(("Describe", "Get", "List", "AssumeRole"))


def watch(client: Any) -> None:
    client.meta.events.register("before-call", _before_call, unique_id="cloudops-before-call")
    client.meta.events.register("after-call", _after_call, unique_id="cloudops-after-call")


def _before_call(model: Any, **_: Any) -> None:
    if attempt := current_attempt.get(None):
        attempt.admit_call()
        if is_write(model.name):
            attempt.in_doubt = True


def _after_call(model: Any, http_response: Any, parsed: Any, **_: Any) -> None:
    failed = http_response.status_code >= 300
    if failed:
        parsed[SERVICE_KEY] = model.service_model.service_name
    if (attempt := current_attempt.get(None)) and is_write(model.name):
        attempt.wrote |= not failed
        attempt.in_doubt = failed and classify(ClientError(parsed, model.name)) is Kind.TRANSIENT
