"""What the executor needs from each outside system that steps call: a client, and an error table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from providers.attempts import Attempt
from providers.outcomes import OperationFailed
from providers.steps import Step

S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class Retry:
    """Another attempt may get past the error, so the step is retried for the whole retry window."""

    message: str


@dataclass(frozen=True)
class Fail:
    """The error is a business failure. One that `may_clear` is first retried for `busy_seconds`."""

    failure: OperationFailed
    may_clear: bool = False


class System(ABC, Generic[S]):
    """An outside system, as one worker reaches it. It holds the settings and secrets, which never enter a step."""

    # Matches `Step.system`.
    name: ClassVar[str]

    @abstractmethod
    def client(self, step: S, attempt: Attempt) -> Any:
        """What the step's `run` or `check` is handed. It must call `attempt.admit_call` before each call it makes."""

    @abstractmethod
    def diagnose(self, step: S, error: Exception) -> Retry | Fail | None:
        """Looks the error up in the system's table. None means that it is not the system's, and so is our bug."""
