"""What the operations on a service are asked. Unlike Spinnaker's stage contexts, these are strict."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from cloud_ops.core.formats import Since
from cloud_ops.core.inputs import Count, Fields, Names, OperationInput, Percent, Text, either
from cloud_ops.operations.service.values import (
    Command,
    Containers,
    Definition,
    ImageName,
    Images,
    VariableName,
    Waves,
    Word,
    _as_list,
)
from cloud_ops.release.watch_and_shift import Shift, StrictFields, Watch
from providers.durations import Duration
from providers.outcomes import Notice, invalid
from providers.variables import variables_problem, with_variables
from providers.versions import Build, Commit, Link, SettingsChange, Source

MAX_TASKS = 10
# The wire name of a deploy in place.
IN_PLACE = "rollingpush"
# Each adds to one run's history, in each of its regions.
MAX_SERVICES = 20
# Stands for `service` in a request that has `services`.
SEVERAL = "*"


class NamedServiceInput(OperationInput):
    model_config = ConfigDict(json_schema_extra={"additionalProperties": False})

    strict: ClassVar[bool] = True

    service: Word
    """A name that `cloudops clusters` shows: a cluster, or a group or ECS service with a name of its own."""
    cloud_provider: Literal["aws", "ecs", "schedule"] | None = None
    """Needed only where EC2 and ECS each have this name, or to mean a scheduled task that shares it with either."""
    ecs_cluster: Word | None = None
    """Needed only where several ECS clusters each have a service of this name."""
    regions: Waves = Field([], validation_alias=either("regions", "region"))
    """By default, each one that has the service. In a deploy, a list within the list is a wave."""
    deployed: dict[str, Names] = Field({}, validation_alias=either("deploy.server.groups"))
    """A pipeline sets it."""

    @property
    def all_regions(self) -> list[str]:
        return [region for wave in self.regions for region in wave]

    @property
    def each_service(self) -> list[Self]:
        """The request as it would be for each of its services alone."""
        return [self]

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic)
        if atomic:
            yield invalid(None, "An operation on a service waits for its outcome, so it cannot be atomic.")
        if len(set(self.all_regions)) < len(self.all_regions):
            yield invalid("regions", "regions names a region twice.")
        if self.ecs_cluster and self.cloud_provider == "aws":
            yield invalid("ecsCluster", "ecsCluster is for a service on ECS, and cloudProvider says EC2.")


class ListedService(StrictFields):
    service: Word
    cloud_provider: Literal["aws", "ecs", "schedule"] | None = None
    ecs_cluster: Word | None = None
    regions: Annotated[list[Word], BeforeValidator(_as_list)] = []
    """For a service that is in only some of the release's regions."""


def or_its_name(entry: type[ListedService]) -> BeforeValidator:
    """A name will do for a service of which there is nothing more to say."""
    return BeforeValidator(
        lambda each: {"service": each} if isinstance(each, str) else each, json_schema_input_type=entry | Word
    )


def _service_or_services(schema: dict[str, Any]) -> None:
    schema["required"].remove("service")
    schema |= {"additionalProperties": False, "oneOf": [{"required": ["service"]}, {"required": ["services"]}]}


class ServicesInput(NamedServiceInput):
    model_config = ConfigDict(json_schema_extra=_service_or_services)

    services: Annotated[
        Sequence[Annotated[ListedService, or_its_name(ListedService)]], Field(max_length=MAX_SERVICES)
    ] = []
    """In place of `service`: those that were released together, in the release's order."""

    @model_validator(mode="before")
    @classmethod
    def _needs_no_service(cls, bag: Any) -> Any:
        return {"service": SEVERAL} | bag if isinstance(bag, dict) and bag.get("services") else bag

    @property
    def each_service(self) -> list[Self]:
        """One that is in none of the regions that are asked for is left out."""
        alone = [(each, self._for(each)) for each in self.services]
        return [input for each, input in alone if input.regions or not each.regions] if alone else [self]

    @property
    def names_in_a_command(self) -> list[str]:
        """The words that tell a command which services are meant."""
        listed = [
            each.model_dump(by_alias=True, exclude_defaults=True, include=set(ListedService.model_fields))
            for each in self.services
        ]
        if len(listed) != 1 and all(len(each) == 1 for each in listed):
            return [each.service for each in self.each_service]
        return ["--set", f"services={json.dumps(listed)}"]

    def _for(self, listed: ListedService) -> Self:
        """What the request says beside `services` holds for each that does not say otherwise."""
        own = {name: getattr(listed, name) for name in listed.model_fields_set}
        own |= {name: (getattr(self, name, None) or {}) | each for name, each in own.items() if isinstance(each, dict)}
        if listed.cloud_provider == "aws":
            own.setdefault("ecs_cluster", None)
        wanted = [each for each in self.all_regions or listed.regions if each in (listed.regions or [each])]
        return self.model_copy(update=own | {"services": [], "regions": [[each] for each in wanted]})

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from (shared := list(super().problems(atomic)))
        names = [each.service for each in self.services]
        if names and self.service != SEVERAL:
            yield invalid("services", "Give service or services, not both.")
        if twice := next((each for each in names if names.count(each) > 1), None):
            yield invalid("services", f"services names {twice} twice.")
        if not self.each_service:
            yield invalid("services", f"None of the services is in {', '.join(self.all_regions)}.")
        for number, listed in enumerate(self.services):
            for each in self._for(listed).problems_as_one_of_several(atomic):
                if each not in shared:
                    yield invalid(f"services.{number}.{each.field}", f"{listed.service}: {each.message}")

    def problems_as_one_of_several(self, atomic: bool) -> Iterator[Notice]:
        return super().problems(atomic)


class TaskCommand(StrictFields):
    command: Command = Field(repr=False)
    """The program and its arguments, in place of the container's own command."""
    service: Word | None = None
    """With `services`, the one whose new image and settings it runs with."""
    each_region: bool = False
    """Run it in each region, just before that region is deployed, and not only in the first."""


class DeploySettings(Fields):
    """What a deploy may say of each of its services."""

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
    def changes_something(self) -> bool:
        return bool(self.image or self.task_definition or self.set_env or self.unset_env)


class ListedDeploy(DeploySettings, ListedService):
    pass


class DeployServiceInput(DeploySettings, ServicesInput):
    model_config = ServicesInput.model_config

    services: Annotated[
        Sequence[Annotated[ListedDeploy, or_its_name(ListedDeploy)]], Field(max_length=MAX_SERVICES)
    ] = []
    """In place of `service`: several, in order. In a region, all end on the new version or all go back."""
    before: Annotated[list[TaskCommand], Field(max_length=MAX_TASKS)] = []
    """On ECS, tasks to run once, in turn, on the new version in the first region. If one fails, nothing is deployed."""

    def _for(self, listed: ListedService) -> Self:
        """The request's own images go only where they fit, which takes a look at the services."""
        return super()._for(listed).model_copy(update={"image": getattr(listed, "image", [])})

    @property
    def named_strategy(self) -> str | None:
        return self.strategy or ("weighted" if self.shift else None)

    def problems(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems(atomic) if self.services else self.problems_as_one_of_several(atomic)
        if not any(each.changes_something for each in (self, *self.services)):
            yield invalid("image", "image is required, unless taskDefinition, setEnv or unsetEnv is given.")
        for field, value in (("container", self.container), ("taskDefinition", self.task_definition)):
            if value and self.services:
                yield invalid(field, f"With services, give {field} beside the service that it is for.")
        names = [each.service for each in self.services] or [self.service]
        for number, task in enumerate(self.before):
            if task.service not in names and (task.service or len(names) > 1):
                yield invalid(f"before.{number}.service", f"before.{number}.service should be {' or '.join(names)}.")

    def problems_as_one_of_several(self, atomic: bool) -> Iterator[Notice]:
        yield from super().problems_as_one_of_several(atomic)
        for field, value in (("taskDefinition", self.task_definition), ("setEnv", self.set_env)):
            if problem := variables_problem(value, self.variables):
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


class RollbackServiceInput(ServicesInput):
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
        if self.to and self.services:
            yield invalid("to", "A version is one service's. Name that service, or deploy the earlier image to all.")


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
