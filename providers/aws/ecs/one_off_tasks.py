"""Runs one task with a service's settings, and reads how it ended."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar

from pydantic import BaseModel, Field

from providers.aws.client.clients import OWNER_TAG, Aws
from providers.aws.client.errors import Kind, ignoring
from providers.aws.ecs.containers import choose_container
from providers.aws.ecs.definitions import describe_definition
from providers.aws.ecs.logs import excerpt_of
from providers.aws.ecs.lookup import is_ours_to_set
from providers.aws.ecs.services import known_service, primary_deployment, tags_of
from providers.aws.ecs.tasks import Raw, describe_tasks, is_alive, last_part
from providers.aws.steps import Read, Wait, Write
from providers.logs import LogExcerpt
from providers.outcomes import Change, Notice, NotYet, OperationFailed, invalid
from providers.steps import Pending

# The arguments of RunTask that a service has too.
BORROWED = (
    *("capacityProviderStrategy", "launchType", "platformVersion", "networkConfiguration"),
    *("placementConstraints", "placementStrategy", "enableExecuteCommand", "enableECSManagedTags"),
)
MAX_TAGS = 50


class TaskSettings(BaseModel):
    task_definition: str
    container: str
    image: str
    # Further arguments of RunTask.
    arguments: dict[str, Any]
    # ECS runs no task from a revision that is deregistered, though a service goes on running it.
    deregistered: bool = False
    # Whether another container's exit would stop the command.
    others_essential: bool = False
    # ECS gives Service Connect only to the tasks of a service.
    lacks_service_connect: bool = False


def _as_pairs(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in tags.items()]


def _arguments_like(service: Raw) -> dict[str, Any]:
    """RunTask cannot propagate a service's tags, to the task or to its volumes, so they are spelt out."""
    arguments = {key: service[key] for key in BORROWED if service.get(key)}
    if "capacityProviderStrategy" in arguments:
        arguments.pop("launchType", None)
    tags = {key: value for key, value in tags_of(service).items() if is_ours_to_set(key)}
    if service.get("propagateTags") == "SERVICE":
        arguments["tags"] = _as_pairs(tags)
    elif service.get("propagateTags") == "TASK_DEFINITION":
        arguments["propagateTags"] = "TASK_DEFINITION"
    if volumes := deepcopy(primary_deployment(service).get("volumeConfigurations")):
        arguments["volumeConfigurations"] = volumes
    for volume in [each["managedEBSVolume"] for each in volumes or [] if "managedEBSVolume" in each]:
        volume["terminationPolicy"] = {"deleteOnTermination": True}
        for each in volume.get("tagSpecifications", []):
            if each.get("propagateTags") == "SERVICE":
                each |= {"propagateTags": "NONE", "tags": _as_pairs(tags | tags_of(each))}
    return arguments


class ReadEcsTaskSettings(Read[TaskSettings]):
    ecs_cluster: str
    group: str
    container: str | None
    # Only the runs of format 2 leave the choice of the container to this step, by the image.
    image: str | None = None
    # By default, the service's.
    task_definition: str | None = None

    def service(self, aws: Aws) -> Raw:
        return known_service(aws, self.ecs_cluster, self.group)

    def run(self, aws: Aws) -> TaskSettings:
        service = self.service(aws)
        revision = self.task_definition or service["taskDefinition"]
        if not (definition := describe_definition(aws, revision)):
            raise NotYet(f"ECS does not list {last_part(revision)}")
        container = choose_container(service, definition, self.container, self.image)
        if not container.get("essential", True):
            message = f"The container {container['name']} is not essential, so its task would not end when it exits."
            raise OperationFailed.of([invalid("container", message)])
        others = [each for each in definition["containerDefinitions"] if each["name"] != container["name"]]
        return TaskSettings(
            task_definition=definition["taskDefinitionArn"],
            container=container["name"],
            image=container["image"],
            arguments=_arguments_like(service),
            deregistered=definition["status"] != "ACTIVE",
            others_essential=any(each.get("essential", True) for each in others),
            lacks_service_connect=primary_deployment(service)
            .get("serviceConnectConfiguration", {})
            .get("enabled", False),
        )


def tasks_started_by(aws: Aws, ecs_cluster: str, token: str) -> list[str]:
    """Those that are meant to run. ECS takes no other filter beside this one."""
    pages = aws.ecs.get_paginator("list_tasks").paginate(cluster=ecs_cluster, startedBy=token)
    return [last_part(arn) for page in pages for arn in page["taskArns"]]


class RunEcsTask(Write[str]):
    """Returns the task's id. ECS answers a repeated token with the task that the first call started."""

    # ECS forgets the token an hour after its task has stopped, and would then run the command again.
    retry_limit_seconds: ClassVar[float | None] = 50 * 60

    ecs_cluster: str
    group: str
    owner: str
    token: str
    settings: TaskSettings
    command: list[str] = Field(repr=False)

    def change(self) -> Change:
        # The arguments may hold a secret.
        program = self.command[0].split()[0] + (" ..." if len(" ".join(self.command).split()) > 1 else "")
        return self.at.change("task", self.group, f"{program} run once on {self.settings.image}")

    def shipped_images(self) -> list[str]:
        return [self.settings.image]

    def planned(self) -> str:
        return "(new)"

    def overrides(self, aws: Aws) -> Any:
        return {"containerOverrides": [{"name": self.settings.container, "command": self.command}]}

    def run(self, aws: Aws) -> str:
        # Ours is only a courtesy, and gives way where the service's leave no room.
        tags = [*self.settings.arguments.get("tags", []), {"key": OWNER_TAG, "value": self.owner}][:MAX_TAGS]
        arguments: dict[str, Any] = self.settings.arguments | {"tags": tags}
        reply = aws.ecs.run_task(
            cluster=self.ecs_cluster,
            taskDefinition=self.settings.task_definition,
            clientToken=self.token,
            startedBy=self.token,
            overrides=self.overrides(aws),
            **arguments,
        )
        if not reply["tasks"]:
            reasons = "; ".join(f"{each.get('reason')} {each.get('detail', '')}".strip() for each in reply["failures"])
            raise OperationFailed("LAUNCH_FAILED", f"ECS did not start the task in {self.at}: {reasons}.")
        return last_part(reply["tasks"][0]["taskArn"])


class FindEcsTasksStartedBy(Read[list[str]]):
    ecs_cluster: str
    token: str

    def run(self, aws: Aws) -> list[str]:
        with ignoring(Kind.MISSING):
            return tasks_started_by(aws, self.ecs_cluster, self.token)
        return []


class AwaitEcsTaskEnded(Wait):
    ecs_cluster: str
    task: str

    def summary(self) -> str:
        return f"Wait for task {self.task} in {self.at} to end"

    def check(self, aws: Aws) -> Pending | None:
        for task in describe_tasks(aws, self.ecs_cluster, [self.task]):
            return Pending(detail=f"the task {task['lastStatus']}") if is_alive(task) else None
        # At first ECS may not list it yet, and an hour after its end no longer.
        message = f"ECS does not list task {self.task} in {self.at}, so how it ended is not known. Read its log."
        return Pending(
            detail="the task not listed", give_up=Notice(code="STATE_UNKNOWN", message=message), may_mend=True
        )


class TaskEnding(BaseModel):
    # None if the container never started.
    exit_code: int | None
    # False if ECS or a person stopped it. A command that is told to stop may still exit with 0.
    by_itself: bool
    log: LogExcerpt

    @property
    def succeeded(self) -> bool:
        return self.by_itself and self.exit_code == 0


class ReadEcsTaskEnding(Read[TaskEnding]):
    ecs_cluster: str
    task: str
    container: str
    with_lines: bool

    def run(self, aws: Aws) -> TaskEnding:
        task = next(iter(describe_tasks(aws, self.ecs_cluster, [self.task])), None)
        if task is None or is_alive(task):
            raise NotYet(f"ECS does not show task {self.task} as stopped")
        code = next((each.get("exitCode") for each in task["containers"] if each["name"] == self.container), None)
        by_itself = task.get("stopCode", "EssentialContainerExited") == "EssentialContainerExited"
        failed = not (by_itself and code == 0)
        log = excerpt_of(aws, task, self.container, with_lines=self.with_lines and failed)
        return TaskEnding(exit_code=code, by_itself=by_itself, log=log)
