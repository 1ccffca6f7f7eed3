"""What the operations on a service are asked. Unlike Spinnaker's stage contexts, these are strict."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from cloud_ops.core.formats import Since, began_before_v3
from cloud_ops.core.inputs import Count, Names, OperationInput, Percent, Text, either
from cloud_ops.release.model import StrategyOptions
from cloud_ops.release.watch_and_shift import Shift, StrictFields, Watch
from providers.aws.ecs.documents import REVISION_NAME
from providers.durations import Duration
from providers.outcomes import Notice, invalid
from providers.variables import unknown_variables, with_variables
from providers.versions import SettingsChange, Source

MAX_TASKS = 10
# ECS allows a task's overrides 8,192 characters, with their punctuation.
MAX_COMMAND_LENGTH = 7000
# The wire name of a deploy in place.
IN_PLACE = "rollingpush"
MAX_IMAGES = 10
MAX_LINK = 300


def _trimmed(text: str) -> str:
    if text != text.strip() or not text.isprintable():
        raise ValueError("should have no space at either end, and no control character")
    return text


def _whole_image(text: str) -> str:
    if text.endswith((":", "@", "/")) or text.startswith((":", "@", "/")):
        raise ValueError("lacks its name, tag or digest. Is a variable unset?")
    return text


def _each_an_image(images: list[str]) -> list[str]:
    if not all(0 < len(each) <= 2048 for each in images):
        raise ValueError("should not be empty, or over 2,048 characters")
    return [_whole_image(_trimmed(each)) for each in images]


def _runnable(command: list[str]) -> list[str]:
    if not command[0].strip():
        raise ValueError("should start with a program")
    if sum(len(word) + 3 for word in command) > MAX_COMMAND_LENGTH:
        raise ValueError(f"should have at most {MAX_COMMAND_LENGTH} characters")
    return command


def _definition(value: Any) -> Any:
    if not (isinstance(value, dict) or (isinstance(value, str) and REVISION_NAME.fullmatch(value))):
        raise ValueError("should be a task definition, or its FAMILY or FAMILY:N. Only the command line reads a file")
    return value


def _web_address(text: str) -> str:
    if not (
        re.fullmatch(r"https?://[^/@?#]+([/?#].*)?", text)
        and re.fullmatch(r"[^\s<>\"`|\\]+", text)
        and text.isprintable()
    ):
        raise ValueError("should be an http or https address, with no space, quote or password in it")
    return text


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Word = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_trimmed)]
ImageName = Annotated[str, Field(min_length=1, max_length=2048), AfterValidator(_trimmed), AfterValidator(_whole_image)]
Images = Annotated[
    list[str],
    Field(min_length=1, max_length=MAX_IMAGES),
    BeforeValidator(_as_list, json_schema_input_type=ImageName | list[ImageName]),
    AfterValidator(_each_an_image),
]
Containers = Annotated[
    list[Word], Field(max_length=MAX_IMAGES), BeforeValidator(_as_list, json_schema_input_type=Word | list[Word])
]
Definition = Annotated[dict[str, Any] | str, BeforeValidator(_definition)]
VariableName = Annotated[Word, Field(pattern=r"^[^=]+$")]
Build = Annotated[int, Field(ge=0, lt=2**53), BeforeValidator(lambda value: None if isinstance(value, bool) else value)]
Commit = Annotated[str, Field(pattern=r"^[0-9A-Za-z][0-9A-Za-z._+-]{0,63}$")]
Link = Annotated[str, Field(max_length=MAX_LINK), AfterValidator(_web_address)]
Command = Annotated[list[Text], Field(min_length=1), AfterValidator(_runnable)]
Wave = Annotated[list[Word], Field(min_length=1), BeforeValidator(_as_list, json_schema_input_type=Word | list[Word])]


class NamedServiceInput(OperationInput):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    strict: ClassVar[bool] = True

    service: Word
    """A name that `cloudops clusters` shows: a cluster, or a group or ECS service with a name of its own."""
    cloud_provider: Literal["aws", "ecs"] | None = None
    """Needed only where EC2 and ECS each have a service of this name."""
    ecs_cluster: Word | None = None
    """Needed only where several ECS clusters each have a service of this name."""
    regions: Annotated[list[Wave], BeforeValidator(_as_list)] = Field([], validation_alias=either("regions", "region"))
    """By default, each one that has the service. In a deploy, a list within the list is a wave."""
    deployed: dict[str, Names] = Field({}, validation_alias=either("deploy.server.groups"))
    """A pipeline sets it."""

    @property
    def all_regions(self) -> list[str]:
        return [region for wave in self.regions for region in wave]

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if atomic:
            yield invalid(None, "An operation on a service waits for its outcome, so it cannot be atomic.")
        if len(set(self.all_regions)) < len(self.all_regions):
            yield invalid("regions", "regions names a region twice.")
        if self.ecs_cluster and self.cloud_provider == "aws":
            yield invalid("ecsCluster", "ecsCluster is for a service on ECS, and cloudProvider says EC2.")


class TaskCommand(StrictFields):
    command: Command = Field(repr=False)
    """The program and its arguments, in place of the container's own command."""


class DeployServiceInput(NamedServiceInput):
    image: Images = []
    """An AMI's name or id, or one or more container images' addresses."""
    container: Containers = []
    """On ECS, where the images go. By default, each goes to every container of its repository."""
    task_definition: Annotated[Definition | None, Since(3)] = Field(None, repr=False)
    """On ECS, a whole task definition; or FAMILY:N; or FAMILY, for its newest revision that another tool registered."""
    set_env: Annotated[dict[VariableName, Text], Since(3)] = Field({}, repr=False)
    """On ECS, environment variables to set, in `container` or else in the service's own."""
    unset_env: Annotated[list[VariableName], BeforeValidator(_as_list), Since(3)] = []
    """On ECS, environment variables and secrets to remove."""
    variables: Annotated[dict[Word, Text], Since(3)] = Field({}, repr=False)
    """The value of each ${var.NAME} in `taskDefinition` and `setEnv`."""
    build: Annotated[Build | None, Since(3)] = None
    """A rising number. One below that of what serves is refused."""
    commit: Annotated[Commit | None, Since(3)] = None
    """Kept with the version, and in the history."""
    link: Annotated[Link | None, Since(3)] = None
    """The address of the build or the change. It is kept likewise."""
    allow_known_bad: bool = False
    """Deploy it even if this version was rolled back or failed its watch."""
    before: Annotated[list[TaskCommand], Field(max_length=MAX_TASKS)] = []
    """On ECS, tasks to run once, in turn, on the new version in the first region. If one fails, nothing is deployed."""
    strategy: Literal["redblack", "highlander", "rollingredblack", "weighted", "rollingpush"] | None = None
    """By default redblack for numbered groups, and rollingpush, which launches first, for one with its own name."""
    watch: Watch | None = None
    """What must stay well in each region before it commits."""
    shift: Shift | None = None
    """The steps of the strategy weighted, which it implies."""
    target_percentages: list[Percent] = []
    """With rollingredblack, the shares of traffic to move, in turn."""
    delay_before_disable_sec: Duration = 0
    """How long old and new groups serve side by side."""
    scale_down: bool = False
    """Empty every old group once it is disabled. By default, the one to go back to keeps its size."""
    delay_before_scale_down_sec: Duration = 0
    max_remaining_asgs: Count = 0
    """With redblack, destroy the oldest groups beyond this many. 0 keeps all."""

    @property
    def named_strategy(self) -> str | None:
        return self.strategy or ("weighted" if self.shift else None)

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if not (self.image or self.settings):
            yield invalid("image", "image is required, unless taskDefinition, setEnv or unsetEnv is given.")
        for field, value in (("taskDefinition", self.task_definition), ("setEnv", self.set_env)):
            if problem := unknown_variables(value, self.variables):
                yield invalid(field, f"In {field}, {problem}")
        if both := sorted(set(self.set_env) & set(self.unset_env)):
            yield invalid("unsetEnv", f"{both[0]} is in both setEnv and unsetEnv.")
        if self.shift and self.named_strategy != "weighted":
            yield invalid("shift", f"shift needs the strategy weighted, not {self.strategy}.")

    @property
    def settings(self) -> SettingsChange | None:
        if not (self.task_definition or self.set_env or self.unset_env):
            return None
        definition, set_env = with_variables([self.task_definition, self.set_env], self.variables)
        return SettingsChange(
            definition=definition, set_env=set_env, unset_env=self.unset_env, containers=self.container
        )

    @property
    def source(self) -> Source | None:
        source = Source(build=self.build, commit=self.commit, link=self.link)
        return source if source != Source() else None

    @property
    def options(self) -> StrategyOptions:
        return StrategyOptions(
            delay_before_disable=self.delay_before_disable_sec,
            scale_down=self.scale_down,
            empties_older=not began_before_v3(),
            delay_before_scale_down=self.delay_before_scale_down_sec,
            max_remaining=self.max_remaining_asgs,
            percentages=self.target_percentages,
            shift=self.shift or Shift(),
        )


class RollbackServiceInput(NamedServiceInput):
    to: ImageName | None = None
    """A version's id, an image that the service ran, or one of its groups. By default, the last version that served."""
    further: bool = False
    """Go one more, where the last thing that happened was a rollback or a failed deploy."""

    @property
    def names_a_version(self) -> bool:
        return self.to is not None

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if self.to and self.further:
            yield invalid("further", "Give to or further, not both.")


class ScaleServiceInput(NamedServiceInput):
    desired: Count
    """In each region. The minimum and the maximum move only as far as they must."""
    min: Count | None = None
    """Set it too, or a scaling policy may shrink the service again."""
    max: Count | None = None

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if self.min is not None and self.min > self.desired:
            yield invalid("min", f"min ({self.min}) is above desired ({self.desired}).")
        if self.max is not None and self.max < self.desired:
            yield invalid("max", f"max ({self.max}) is below desired ({self.desired}).")


class RunTaskInput(NamedServiceInput):
    command: Command = Field(repr=False)
    """The program and its arguments, in place of the container's own command."""
    image: ImageName | None = None
    """By default, the service's own."""
    container: Word | None = None
    """By default, one of the image's repository, or else the service's own."""
