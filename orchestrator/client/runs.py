"""What a client does before it starts a run, whichever way its calls travel."""

import re
import uuid
from collections.abc import Awaitable, Callable
from operator import not_

from tenacity import AsyncRetrying, RetryError, retry_if_result, stop_after_delay, wait_fixed

from orchestrator.errors import NO_WORKER, Refused, Unavailable
from providers.outcomes import INVALID_INPUT
from runner.contract import OperationRequest
from runner.limits import excess

WORKER_GRACE_SECONDS = 6


def new_id(kind: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]', '', kind)[:60]}-{uuid.uuid4().hex[:12]}"


def check_size(request: OperationRequest) -> None:
    if problem := excess({"operationType": request.operation_type, "stageContext": request.stage_context}):
        raise Refused(INVALID_INPUT, f"The request is {problem}. Make it smaller.")


async def wait_for_worker(may_go_on: Callable[[], Awaitable[bool]]) -> None:
    """Gives a worker that is starting a few seconds, then raises `Unavailable`."""
    retrying = AsyncRetrying(
        retry=retry_if_result(not_), stop=stop_after_delay(WORKER_GRACE_SECONDS), wait=wait_fixed(0.2)
    )
    try:
        await retrying(may_go_on)
    except RetryError:
        raise Unavailable("NO_WORKER", f"{NO_WORKER} Nothing was submitted.") from None
