"""The steps that call AWS. Each runs in one account and region, and is handed the clients for it."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from providers.aws.client.clients import Aws
from providers.steps import Location, Pending, ReadStep, Step, WaitStep, WriteStep

T = TypeVar("T")


class AwsStep(Step):
    system: ClassVar[str] = "aws"

    at: Location

    def summary(self) -> str:
        return f"{super().summary()} in {self.at}"


class Read(ReadStep[T], AwsStep, Generic[T]):
    """Looks at the cloud and changes nothing."""

    @abstractmethod
    def run(self, aws: Aws) -> T: ...


class Write(WriteStep[T], AwsStep, Generic[T]):
    """Changes the cloud. Running it twice must equal running it once."""

    @abstractmethod
    def run(self, aws: Aws) -> T: ...

    def summary(self) -> str:
        change = self.change()
        return f"{change.name} in {self.at}: {change.detail}"


class SharedRead(Read[dict[str, Any]]):
    """Describes many resources in one call, on behalf of the waits that are about to look at them."""

    names: list[str]


class Wait(WaitStep, AwsStep):
    """Polls the cloud until `check` returns None."""

    def shared_read(self) -> tuple[type[SharedRead] | None, str]:
        """A read that `check` can use through `aws.already_read`, and the name to ask it for."""
        return None, ""

    @abstractmethod
    def check(self, aws: Aws) -> Pending | None: ...
