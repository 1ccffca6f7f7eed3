"""A call is one question that a client can ask, and a transport is the way that it travels.

To add a method to `Client`:

1. In `client/direct/`, write its body: a function of Temporal and one model that returns one model.
2. In `client/calls/`, declare it with `call`.
3. In `Client`, send it: `await self._transport.send(the_call, argument)`.
4. In `api/rules.py`, say who may make it. It then has a route under /api/v1, and works with CLOUDOPS_URL.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, Protocol, TypeVar, cast, runtime_checkable

from pydantic import BaseModel, ConfigDict, Field

from providers.outcomes import Notice
from runner.contract import Wire

if TYPE_CHECKING:
    from temporalio.client import Client as Temporal

API_PREFIX = "/api/v1"

Argument = TypeVar("Argument", bound=BaseModel)
Answer = TypeVar("Answer", bound=BaseModel)
# A GET changes nothing, and its argument is flat, since it goes in the query string.
Method = Literal["GET", "POST"]


class Arguments(Wire):
    """The base of a call's argument. A misspelt key is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Empty(Arguments):
    """The argument, or the answer, of a call that needs none."""


class Errors(Wire):
    """The body of an HTTP error, in the shape that `--json` prints."""

    errors: Annotated[list[Notice], Field(min_length=1)]


@dataclass(frozen=True)
class Call(Generic[Argument, Answer]):
    method: Method
    path: str
    takes: type[Argument]
    gives: type[Answer]
    # MODULE:FUNCTION in `client/direct/`. It is loaded only by a process that talks to Temporal itself.
    body: str
    # False for a POST that puts nothing of a user's in this namespace, and so needs no encryption key for it.
    stores_text: bool = True

    @property
    def perform(self) -> Callable[["Temporal", Argument], Awaitable[Answer]]:
        """Its name and docstring become the route's in /openapi.json."""
        return cast(Callable[..., Awaitable[Answer]], resolve_name(f"orchestrator.client.direct.{self.body}"))


CALLS: list[Call[Any, Any]] = []


def call(
    method: Method, path: str, takes: type[Argument], gives: type[Answer], body: str, *, stores_text: bool = True
) -> Call[Argument, Answer]:
    CALLS.append(declared := Call(method, path, takes, gives, body, stores_text))
    return declared


@runtime_checkable
class Transport(Protocol):
    async def send(self, call: Call[Argument, Answer], argument: Argument) -> Answer:
        """Returns the answer, or raises a `CloudOpsError`."""
