"""Lets a public workflow take anything at all, so that bad input is a result and never a task-failure loop."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RawValue

R = TypeVar("R")
Run = Callable[[Any, RawValue], Coroutine[Any, Any, R]]


def any_argument_count(run: Run[R]) -> Run[R]:
    """Goes under `@workflow.run`. The SDK still sees one raw argument, which *args would not give it."""

    @wraps(run)
    async def tolerant(self: Any, *arguments: Any) -> R:
        return await run(self, arguments[0] if len(arguments) == 1 else None)  # type: ignore[arg-type]

    return tolerant


def decoded(raw: RawValue | None) -> Any:
    """Decodes a workflow's argument, giving None unless it is one readable JSON value."""
    if raw is not None and raw.payload.metadata.get("encoding") == b"json/plain":
        with suppress(ValueError, RuntimeError):
            return workflow.payload_converter().from_payload(raw.payload)
    return None
