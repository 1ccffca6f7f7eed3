"""Builds a task definition. This runs inside activities, so that what it inherits never enters a history."""

import re
from copy import deepcopy
from functools import cache
from typing import Any, Self

import botocore.session
from pydantic import BaseModel

from providers.aws.client.clients import Aws
from providers.aws.ecs.definitions import definition_of
from providers.aws.ecs.roles import Roles, UnusableRole
from providers.images import in_registry_of, parse_address
from providers.outcomes import Notice, OperationFailed, invalid
from providers.versions import SettingsChange

GROUP_LABEL = "spinnaker.servergroup"
# The variables with which Spinnaker tells a container about its server group, each with its label.
GROUP_FACTS = {"SERVER_GROUP": GROUP_LABEL, "CLOUD_STACK": "spinnaker.stack", "CLOUD_DETAIL": "spinnaker.detail"}
# The role that AWS's console and guides make for this purpose.
USUAL_EXECUTION_ROLE = "ecsTaskExecutionRole"
# Describing a task definition adds these, and exports keep them.
DESCRIBED_ONLY = frozenset(
    """compatibilities deleteRequestedAt deregisteredAt registeredAt registeredBy requiresAttributes revision status
    taskDefinitionArn""".split()  # noqa: SIM905
)
# What DescribeTaskDefinition returns, apart from the tags.
AROUND = ("taskDefinition", "ResponseMetadata")
PYTHON_TYPES = {"structure": dict, "map": dict, "list": list, "string": str, "boolean": bool, "integer": int}

Json = dict[str, Any]


class Port(BaseModel):
    # None means the main container.
    container: str | None = None
    number: int
    # For a Cloud Map registry, not a target group.
    for_discovery: bool = False


class ServiceIdentity(BaseModel):
    """What Spinnaker tells every container about its server group."""

    group: str
    cluster: str
    stack: str | None = None
    detail: str | None = None

    @property
    def container(self) -> str:
        return self.group.removeprefix(f"{self.cluster}-")


class TaskDefinitionSpec(BaseModel):
    """Where to start from, and what to change. With neither `revision` nor `document`, one empty container."""

    revision: str | None = None
    document: Json | None = None
    main_container: str | None = None
    # For the main container.
    container: Json = {}
    environment: dict[str, str] = {}
    secrets: dict[str, str] = {}
    labels: dict[str, str] = {}
    cpu: int | None = None
    memory: int | None = None
    # By container.
    images: dict[str, str] = {}
    ports: list[Port] = []
    protocol: str = "tcp"
    task_role: str | None = None
    execution_role: str | None = None
    # The account's, for a definition that names none.
    default_execution_role: str | None = None
    network_mode: str | None = None
    # For a definition that names none.
    default_network_mode: str | None = None
    fargate: bool = False
    # By default, the cluster's name.
    family: str | None = None
    # For a copy that keeps the revision's tags, and gains no variable, label or role that it did not have.
    faithful: bool = False
    # The one container whose exit ends the task.
    only_essential: str | None = None
    variables: SettingsChange | None = None
    # A new name for a lone container that Spinnaker's conventions named after another group.
    lone_container: str | None = None

    def with_settings(self, settings: SettingsChange | None) -> Self:
        if settings is None:
            return self
        given, variables = settings.definition or self.revision, settings.model_copy(update={"definition": None})
        revision, document = (None, given) if isinstance(given, dict) else (given, None)
        return self.model_copy(update={"revision": revision, "document": document, "variables": variables})

    @property
    def from_scratch(self) -> bool:
        return self.revision is None and self.document is None


@cache
def _registration_shape() -> Any:
    return botocore.session.Session().get_service_model("ecs").operation_model("RegisterTaskDefinition").input_shape


class TaskDefinition:
    """`arguments` are those of RegisterTaskDefinition. What is wrong with them is gathered in `problems`.

    With no `aws`, roles are taken as they are written, and the spec must not start from a revision. A `draft` may
    still lack images.
    """

    def __init__(
        self, aws: Aws | None, spec: TaskDefinitionSpec, identity: ServiceIdentity, draft: bool = False
    ) -> None:
        self._aws = aws
        self._spec = spec
        self.problems: list[Notice] = []
        self.roles = Roles(aws)
        self.arguments: Json = self._start(identity) | {"family": spec.family or identity.cluster}
        self._containers: dict[str, Json] = {each["name"]: each for each in self.arguments["containerDefinitions"]}
        self._set_task()
        self._set_main_container()
        if not draft:
            self._set_images()
        # The container behind each of the spec's ports.
        self.listeners = [self._open(port) for port in spec.ports]
        for container in self._containers.values():
            if spec.variables and container["name"] in spec.variables.containers:
                set_variables(container, spec.variables)
            if not spec.faithful or (GROUP_LABEL in container.get("dockerLabels", {}) and not draft):
                _introduce(container, identity)
            if spec.only_essential:
                container["essential"] = container["name"] == spec.only_essential
            if spec.lone_container and GROUP_LABEL in container.get("dockerLabels", {}):
                container["name"] = spec.lone_container
        self.guessed_execution_role = False
        if not spec.faithful and "executionRoleArn" not in self.arguments:
            self._choose_execution_role()

    @property
    def network_mode(self) -> str:
        return str(self.arguments.get("networkMode", "bridge"))

    @property
    def images(self) -> dict[str, str]:
        return {name: each.get("image", "") for name, each in self._containers.items()}

    def _start(self, identity: ServiceIdentity) -> Json:
        spec = self._spec
        if spec.from_scratch:
            return {"containerDefinitions": [{"name": identity.container, "essential": True}]}
        shape = _registration_shape()
        if spec.document is None:
            described = self._described(spec.revision or "")
            return {key: deepcopy(value) for key, value in described.items() if key in shape.members and value != []}
        # As `aws ecs describe-task-definition` prints it, or bare.
        document = spec.document.get("taskDefinition", spec.document)
        if isinstance(document, dict):
            document = {key: value for key, value in document.items() if key not in DESCRIBED_ONLY}
            if spec.faithful and "taskDefinition" in spec.document:
                beside = {key: value for key, value in spec.document.items() if key not in AROUND and value}
                document = beside | {key: value for key, value in document.items() if value or key not in beside}
        start: Json = self._fitted(document, shape, "taskDefinition")
        if not self.problems:
            names = [each.get("name") for each in start.get("containerDefinitions", [])]
            if not names or not all(names) or len(set(names)) < len(names):
                self._report("taskDefinition.containerDefinitions", "Give containers, each with a name of its own.")
        if self.problems:
            raise OperationFailed.of(self.problems)
        return start

    def _described(self, revision: str) -> Json:
        assert self._aws
        if found := definition_of(self._aws, revision):
            return {**found, "tags": found["tags"] if self._spec.faithful else []}
        message = f"There is no task definition {revision!r} in {self._aws.region}."
        raise OperationFailed.of([invalid("taskDefinition", message)])

    def _fitted(self, value: Any, shape: Any, path: str) -> Any:
        """Checks against ECS's own schema. botocore would too, but it quotes values, which may be secret."""
        kind = shape.type_name
        if kind == "string" and isinstance(value, int | float):
            return str(value).lower()
        if kind == "integer" and isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", value):
            return int(value)
        if kind == "boolean" and isinstance(value, str) and value.lower() in ("true", "false"):
            return value.lower() == "true"
        if kind in PYTHON_TYPES and type(value) is not PYTHON_TYPES[kind]:
            self._report(path, f"{path} should be of type {'object' if PYTHON_TYPES[kind] is dict else kind}.")
        elif kind == "list":
            return [self._fitted(each, shape.member, f"{path}.{index}") for index, each in enumerate(value)]
        elif kind == "map":
            return {
                key: self._fitted(each, shape.value, f"{path}.{key}") for key, each in value.items() if each is not None
            }
        elif kind == "structure":
            given = {key: each for key, each in value.items() if not _is_blank(key, each)}
            for key in [key for key in given if key not in shape.members]:
                self._report(f"{path}.{key}", f"{path}.{key} is not a field of an ECS task definition.")
                del given[key]
            for key in [
                key for key in shape.required_members if key not in given and shape is not _registration_shape()
            ]:
                self._report(f"{path}.{key}", f"{path}.{key} is required.")
            return {key: self._fitted(each, shape.members[key], f"{path}.{key}") for key, each in given.items()}
        return value

    def _set_task(self) -> None:
        spec, arguments = self._spec, self.arguments
        for key, role in (("taskRoleArn", spec.task_role), ("executionRoleArn", spec.execution_role)):
            if role := role or arguments.pop(key, None):
                self._set_role(key, role)
        if mode := spec.network_mode or arguments.get("networkMode") or spec.default_network_mode:
            arguments["networkMode"] = mode
        if spec.fargate:
            if not spec.faithful:
                arguments["requiresCompatibilities"] = sorted(
                    {*arguments.get("requiresCompatibilities", []), "FARGATE"}
                )
            if self.network_mode != "awsvpc":
                self._report("networkMode", f"Fargate runs only awsvpc tasks, and this one is {self.network_mode}.")
            for field, key, value in (("computeUnits", "cpu", spec.cpu), ("reservedMemory", "memory", spec.memory)):
                if not (value or key in arguments):
                    self._report(field, f"Fargate needs the task's {key}: give {field}.")

    def _set_main_container(self) -> None:
        spec = self._spec
        changes = (spec.container, spec.environment, spec.secrets, spec.labels, spec.cpu, spec.memory)
        images = self._homes_of(spec.container["image"]) if "image" in spec.container else {}
        name = next((each for each in (self._main_name(), *images) if each in images), None)
        main = self._container(name, "loadBalancedContainer") if any(changes) else None
        if main is None:
            return
        main |= spec.container
        for each, image in images.items():
            self._containers[each]["image"] = image
        _merge(main, "environment", "value", spec.environment)
        _merge(main, "secrets", "valueFrom", spec.secrets)
        if spec.labels:
            main["dockerLabels"] = main.get("dockerLabels", {}) | spec.labels
        # A container's hard limit would go on capping it, or be refused for exceeding the task's.
        if spec.memory and str(main.get("memory")) == self.arguments.get("memory"):
            main["memory"] = spec.memory
        for task_key, key, value in (("cpu", "cpu", spec.cpu), ("memory", "memoryReservation", spec.memory)):
            sized_by_task = spec.fargate or task_key in self.arguments
            # A container that had the whole task to itself still has.
            if value and (not sized_by_task or spec.from_scratch or str(main.get(key)) == self.arguments.get(task_key)):
                main[key] = value
            if value and sized_by_task:
                self.arguments[task_key] = str(value)

    def _homes_of(self, image: str) -> dict[str, str]:
        """The containers of the image's repository, each with the address that it gets.

        The container behind the load balancer may be only a proxy, so being that is no claim to the image.
        """
        spec, wanted, homes = self._spec, parse_address(image), {}
        if not (spec.revision or self._main_name()):
            # Whoever writes a whole definition with several containers says which one the inline fields amend.
            return {}
        for name, current in self.images.items():
            if current and wanted.shares_repository_with(parse_address(current)):
                homes[name] = in_registry_of(current, image) if wanted.ecr and spec.revision else image
        if spec.revision and len(self._containers) > 1 and not (homes or spec.main_container):
            listed = ", ".join(f"{name} ({current})" for name, current in self.images.items())
            message = (
                f"No container runs an image of the same repository as {image}. The task has: {listed}. "
                "If the image is the right one, say where it goes with containerToImageMap."
            )
            self._report("dockerImageAddress", message)
        return homes

    def _main_name(self) -> str | None:
        return self._spec.main_container or next((port.container for port in self._spec.ports if port.container), None)

    def _set_images(self) -> None:
        for name, image in self._spec.images.items():
            if container := self._container(name, "containerMappings"):
                container["image"] = image
        for name, container in self._containers.items():
            if not container.get("image") and not self.problems:
                self._report("containerMappings", f"The container {name!r} has no image.")

    def _open(self, port: Port) -> str:
        field = "serviceDiscoveryAssociations" if port.for_discovery else "targetGroupMappings"
        container = self._container(port.container, field)
        if container is None:
            return ""
        mappings = container.setdefault("portMappings", [])
        if all(each.get("containerPort") != port.number for each in mappings):
            if self._spec.document is not None:
                self._report(field, f"The container {container['name']!r} maps no port {port.number}.")
            host_port = port.number if self.network_mode in ("awsvpc", "host") else 0
            protocol = "tcp" if port.for_discovery else self._spec.protocol
            mappings.append({"containerPort": port.number, "hostPort": host_port, "protocol": protocol})
        return str(container["name"])

    def _container(self, name: str | None, field: str) -> Json | None:
        spec, containers = self._spec, self._containers
        name = name or self._main_name()
        # An inline container is named after its version, so no pipeline can know the name.
        if spec.from_scratch or (name is None and len(containers) == 1):
            return next(iter(containers.values()))
        if name not in containers:
            problem = f"has no container {name!r}" if name else "has several containers, so say which is meant"
            self._report(field, f"The task definition {problem}. It has: {', '.join(containers)}.")
        return containers.get(name or "")

    def _needs_execution_role(self) -> bool:
        for container in self._containers.values():
            log = container.get("logConfiguration", {})
            if any(map(container.get, ("secrets", "repositoryCredentials", "environmentFiles"))) or log.get(
                "secretOptions"
            ):
                return True
            if self._spec.fargate and (".dkr.ecr." in container.get("image", "") or log.get("logDriver") == "awslogs"):
                return True
        return False

    def _choose_execution_role(self) -> None:
        spec, needed = self._spec, self._needs_execution_role()
        if spec.default_execution_role and (needed or spec.fargate):
            self._set_role("executionRoleArn", spec.default_execution_role)
        elif needed:
            self.guessed_execution_role = True
            advice = " The task needs an execution role: give executionRole, or set the account's ecs_execution_role."
            self._set_role("executionRoleArn", USUAL_EXECUTION_ROLE, advice)

    def _set_role(self, key: str, role: str, advice: str = "") -> None:
        try:
            self.arguments[key] = self.roles.arn(role)
        except UnusableRole as error:
            self.arguments[key] = role
            self._report("iamRole" if key == "taskRoleArn" else "executionRole", f"{error}{advice}")

    def _report(self, field: str, message: str) -> None:
        self.problems.append(invalid(field, message))


def _is_blank(key: str, value: Any) -> bool:
    """The console exports what was not filled in as null or "". An empty variable is a value."""
    if key == "repositoryCredentials" and isinstance(value, dict):
        return not any(value.values())
    return value is None or (value == "" and key != "value")


def set_variables(container: Json, change: SettingsChange) -> None:
    for key in [key for key in ("environment", "secrets") if key in container]:
        container[key] = [entry for entry in container[key] if entry.get("name") not in change.unset_env]
    _merge(container, "environment", "value", change.set_env)


def _merge(container: Json, key: str, value_key: str, values: dict[str, str]) -> None:
    """Adds variables and secrets to a container.

    ECS refuses a name that is both a variable and a secret, so the new one replaces either.
    """
    for each in ("environment", "secrets"):
        if each in container:
            container[each] = [entry for entry in container[each] if entry.get("name") not in values]
    if values:
        container[key] = container.get(key, []) + [{"name": name, value_key: value} for name, value in values.items()]


def _introduce(container: Json, identity: ServiceIdentity) -> None:
    labels = container.setdefault("dockerLabels", {})
    for (variable, label), value in zip(
        GROUP_FACTS.items(), (identity.group, identity.stack, identity.detail), strict=True
    ):
        if value:
            _merge(container, "environment", "value", {variable: value})
            labels[label] = value
        elif labels.pop(label, None):
            # It was the source's.
            container["environment"] = [each for each in container["environment"] if each.get("name") != variable]
