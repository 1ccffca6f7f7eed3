"""The three kinds of step, whichever outside system they call. Each is an activity, and its one argument too."""

import inspect
import re
from abc import abstractmethod
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar, cast, get_type_hints

from pydantic import BaseModel, ConfigDict, SkipValidation, TypeAdapter

from providers.activity_names import default_activity_name
from providers.outcomes import Change, Notice
from providers.poll_hint import PollHint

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


# The code with which a write hands itself back. It never reaches a result.
READ_AGAIN = "READ_AGAIN"


class Step(BaseModel):
    """One call, or a few, to an outside system. It is safe to repeat, since Temporal retries it."""

    # A worker that does not know a field must not run the step without it.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    # The `System` that supplies its client and says what its errors mean.
    system: ClassVar[str]
    # Set it to keep the name that histories hold when the class is renamed.
    activity_name: ClassVar[str]
    # Shortens the retry window, for a step that is safe to repeat only for so long.
    retry_limit_seconds: ClassVar[float | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "activity_name" not in vars(cls):
            cls.activity_name = default_activity_name(cls)

    def summary(self) -> str:
        """One line for progress and Temporal's UI. It must hold no secret."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", type(self).__name__).capitalize()

    def to_wire(self) -> dict[str, Any]:
        """Leaves out fields at their defaults, so that an older worker accepts a step whose new fields are unused."""
        unused = {name for name, field in type(self).model_fields.items() if getattr(self, name) == field.default}
        return self.model_dump(mode="json", exclude=unused)


class LookingStep(Step):
    """A read or a wait."""

    # The context sets these: the step's number in its run, and that of the one whose answers it may use.
    look_number: int | None = None
    follows_look: int | None = None


class ReadStep(LookingStep, Generic[T]):
    """Looks at an outside system and changes nothing."""

    @abstractmethod
    def run(self, client: Any, /) -> T: ...


class WriteStep(Step, Generic[T]):
    """Changes an outside system. Running it twice must equal running it once."""

    # Says why, where the system offers no way to make the call exactly once.
    may_repeat: ClassVar[str | None] = None
    # It changes only labels that are for later runs, so what this run has read stays true.
    only_marks: ClassVar[bool] = False

    # Until when the read that made it safe still counts. A later retry hands the step back, for a new read.
    justified_until: datetime | None = None

    @abstractmethod
    def run(self, client: Any, /) -> T: ...

    @abstractmethod
    def change(self) -> Change: ...

    def is_destructive(self) -> bool:
        """Whether it deletes something or removes capacity."""
        return False

    def shipped_images(self) -> list[str]:
        """The images that it puts to use. An approver is shown them, and the approval holds for no other."""
        return []

    def planned(self) -> T:
        """What stands in for the result in a plan."""
        return cast(T, None)


class Pending(BaseModel):
    """Why a wait goes on."""

    detail: str
    # Ends the wait before its deadline if it persists: briefly, or for `patience_seconds` where it may mend.
    give_up: Notice | None = None
    may_mend: bool = False
    # With this, `give_up` only says why the wait failed, once its deadline has come.
    until_deadline: bool = False
    hint: SkipValidation[PollHint | None] = None


class WaitStep(LookingStep):
    """Polls until `check` returns None."""

    timeout_code: ClassVar[str] = "TIMED_OUT"

    deadline: datetime | None = None

    @abstractmethod
    def check(self, client: Any, /) -> Pending | None: ...

    def is_urgent(self) -> bool:
        """False where it takes minutes, and no harm comes of noticing late that its worker has died."""
        return True


@cache
def result_adapter(step_type: type[Step]) -> TypeAdapter[Any]:
    run = getattr(step_type, "run", None)
    result_type: Any = get_type_hints(run)["return"] if run else None
    return TypeAdapter(result_type)


def step_types() -> dict[str, type[Step]]:
    """Every step class imported so far, by activity type."""
    found: dict[str, type[Step]] = {}
    unvisited: list[type[Step]] = [ReadStep, WriteStep, WaitStep]
    while unvisited:
        step_type = unvisited.pop()
        unvisited += step_type.__subclasses__()
        name = step_type.activity_name
        if not inspect.isabstract(step_type) and found.setdefault(name, step_type) is not step_type:
            raise TypeError(f"{step_type.__module__} and {found[name].__module__} both define a step named {name}.")
    return found
