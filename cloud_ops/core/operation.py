"""The class that every operation extends."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict

from cloud_ops.core.context import Context
from cloud_ops.core.inputs import OperationInput
from providers.steps import Location

Input = TypeVar("Input", bound=OperationInput)
Output = TypeVar("Output", bound=BaseModel)


class Credentials(BaseModel):
    """Names an account. It holds no keys, so it is safe in a workflow's history."""

    model_config = ConfigDict(frozen=True)

    name: str
    account_id: str
    regions: list[str]
    image_owners: list[str] = []
    max_share_removed: float = 1
    # Whether a result may quote the log of a task or an instance, which can hold secrets.
    logs_in_results: bool = False
    ecs_execution_role: str | None = None
    ecs_moniker_tags: bool = False
    # The account that a promotion reads.
    source: "Credentials | None" = None

    def at(self, region: str) -> Location:
        return Location(account=self.name, region=region)


class CloudOperation(ABC, Generic[Input, Output]):
    """Reads, decides, then acts, all through `self.context`. It is workflow code, so it must be deterministic.

    The first line of the docstring is the operation's entry in the catalogue.
    """

    operation_type: ClassVar[str]
    cloud_provider: ClassVar[str] = "aws"
    # Those that it also answers for, where it finds out for itself which provider to act on.
    other_providers: ClassVar[tuple[str, ...]] = ()
    # Other wire names for it.
    aliases: ClassVar[tuple[str, ...]] = ()
    # For a whole rewrite: new requests get the highest. A smaller change uses `Context.patched`.
    version: ClassVar[int] = 1
    # It writes nothing, so no policy applies to it and it leaves no row in the history.
    read_only: ClassVar[bool] = False
    # A rollback does not queue behind the deploys and restarts of its service: it stops them.
    role: ClassVar[Literal["deploy", "restart", "rollback"] | None] = None
    iam_actions: ClassVar[tuple[str, ...]]
    example: ClassVar[dict[str, Any]]

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    async def operate(self, input: Input, credentials: Credentials) -> Output: ...

    async def clusters(self, input: Input, credentials: Credentials) -> list[tuple[str, str]]:
        """The (region, cluster) pairs that the runner locks first. It may read, but not write."""
        return []

    def lock_scope(self, region: str, name: str) -> str:
        """After `clusters`: what the request has said to tell the service from any other of its name in the region."""
        return ""

    @classmethod
    def providers(cls) -> tuple[str, ...]:
        return (cls.cloud_provider, *cls.other_providers)

    @classmethod
    def input_type(cls) -> type[OperationInput]:
        hint: type[OperationInput] = get_type_hints(cls.operate)["input"]
        return hint

    @classmethod
    def output_type(cls) -> type[BaseModel]:
        hint: type[BaseModel] = get_type_hints(cls.operate)["return"]
        return hint
