"""What a webhook stage asks of a worker."""

import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

SEND_ACTIVITY = "SendWebhook"
POLL_ACTIVITY = "AwaitWebhookStatus"
PATH_STEP = r"""\.([^.\[\]*?@()\s]+)|\[(-?[0-9]{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]"""


def _checked_path(path: str) -> str:
    path = path.strip()
    steps = path[1:] if path.startswith("$") else path if path.startswith((".", "[")) else f".{path}"
    if re.sub(PATH_STEP, "", steps):
        raise ValueError("should be a plain JSON path, such as $.runs[0].state")
    return steps


JsonPath = Annotated[str, AfterValidator(_checked_path)]


def at_path(document: Any, path: str) -> Any:
    """The value at a JSON path, or None where there is nothing."""
    for name, place, single_quoted, double_quoted in re.findall(PATH_STEP, path):
        if place:
            fits = isinstance(document, list) and -len(document) <= int(place) < len(document)
            document = document[int(place)] if fits else None
        else:
            document = document.get(name or single_quoted or double_quoted) if isinstance(document, dict) else None
    return document


class WebhookCall(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    method: str
    url: str
    # The stage's own URL. Headers go only to its host.
    home: str
    headers: dict[str, str] = {}
    # By header, the name of a secret in the worker's settings.
    secret_headers: dict[str, str] = {}
    payload: Any = None
    idempotency_key: str | None = None
    retry_codes: list[int] = []
    fail_fast_codes: list[int] = []
    deadline: datetime | None = None


class Poll(BaseModel):
    call: WebhookCall
    status_path: str
    progress_path: str | None = None
    successes: list[str]
    failures: list[str]
    # By status code, how often it may be retried in all.
    retries: dict[int, int] = {}


class WebhookReply(BaseModel):
    code: int
    body: Any = None
    location: str | None = None
    # Of a poll: the status that ended it.
    status: str | None = None
    succeeded: bool = True
