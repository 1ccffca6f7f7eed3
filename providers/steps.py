"""The three kinds of activity. A step's class name is its activity type, and the instance is its one argument."""

import inspect
import re
from abc import abstractmethod
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar, cast, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter

from providers.aws.clients import Aws
from providers.outcomes import Change, Notice

T = TypeVar("T")


class Location(BaseModel):
    """A named account and a region. Keys never travel with it."""

    model_config = ConfigDict(frozen=True)

    account: str
    region: str

    def change(self, type: str, name: str, detail: str) -> Change:
        return Change(type=type, account=self.account, region=self.region, name=name, detail=detail)

    def __str__(self) -> str:
        return f"{self.account}/{self.region}"


class Step(BaseModel):
    # A worker that does not know a field must not run the step without it.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    at: Location

    def summary(self) -> str:
        """One line for progress and Temporal's UI. It must hold no secret."""
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", type(self).__name__).capitalize()
        return f"{words} in {self.at}"


class Read(Step, Generic[T]):
    """Looks at the cloud and changes nothing."""

    @abstractmethod
    def run(self, aws: Aws) -> T: ...


class Write(Step, Generic[T]):
    """Changes the cloud. Running it twice must equal running it once."""

    # Says why, where AWS offers no way to make the call exactly once.
    may_repeat: ClassVar[str | None] = None

    @abstractmethod
    def run(self, aws: Aws) -> T: ...

    @abstractmethod
    def change(self) -> Change: ...

    def is_destructive(self) -> bool:
        """Whether it deletes something or removes capacity."""
        return False

    def planned(self) -> T:
        """What stands in for the result in a plan."""
        return cast(T, None)

    def summary(self) -> str:
        change = self.change()
        return f"{change.name} in {self.at}: {change.detail}"


class SharedRead(Read[dict[str, Any]]):
    """Describes many resources in one call, on behalf of the waits that are about to look at them."""

    names: list[str]


class Pending(BaseModel):
    """Why a wait goes on."""

    detail: str
    # Ends the wait before its deadline if it persists: briefly, or for `patience_seconds` where it may mend.
    give_up: Notice | None = None
    may_mend: bool = False


class Wait(Step):
    """Polls until `check` returns None."""

    timeout_code: ClassVar[str] = "TIMED_OUT"

    deadline: datetime | None = None

    def shared_read(self) -> tuple[type[SharedRead] | None, str]:
        """A read that `check` can use through `aws.already_read`, and the name to ask it for."""
        return None, ""

    @abstractmethod
    def check(self, aws: Aws) -> Pending | None: ...


@cache
def result_adapter(step_type: type[Step]) -> TypeAdapter[Any]:
    run = getattr(step_type, "run", None)
    result_type: Any = get_type_hints(run)["return"] if run else None
    return TypeAdapter(result_type)


def step_types() -> dict[str, type[Step]]:
    """Every step class imported so far, by activity type."""
    found: dict[str, type[Step]] = {}
    unvisited: list[type[Step]] = [Read, Write, Wait]
    while unvisited:
        step_type = unvisited.pop()
        unvisited += step_type.__subclasses__()
        if not inspect.isabstract(step_type) and found.setdefault(step_type.__name__, step_type) is not step_type:
            other = found[step_type.__name__].__module__
            raise TypeError(f"{step_type.__module__} and {other} both define a step named {step_type.__name__}.")
    return found
