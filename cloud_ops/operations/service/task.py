"""Runs one ECS task with a service's settings, exactly once, and judges it by its exit code."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cloud_ops.core.formats import began_before_v3
from cloud_ops.operations.service.outputs import TaskResult
from cloud_ops.release.target import Target
from cloud_ops.targets.ecs.revision import NewRevision
from cloud_ops.targets.ecs.target import EcsTarget
from cloud_ops.targets.schedule.target import ScheduleTarget
from providers.aws.ecs.one_off_tasks import (
    AwaitEcsTaskEnded,
    FindEcsTasksStartedBy,
    ReadEcsTaskEnding,
    ReadEcsTaskSettings,
    RunEcsTask,
    TaskEnding,
)
from providers.aws.ecs.services import EcsService
from providers.aws.ecs.stopping import FoundTask, StopEcsTask
from providers.aws.ecs.versions import family_of
from providers.aws.schedules.one_off_tasks import ReadScheduledTaskSettings, RunScheduledTaskOnce
from providers.aws.schedules.tasks import ScheduledTask
from providers.outcomes import Notice, OperationFailed
from providers.versions import SettingsChange

TASK_ACTIONS = (
    *("ecs:RunTask", "ecs:StopTask", "ecs:TagResource", "iam:PassRole", "logs:GetLogEvents"),
    *("ecs:RegisterTaskDefinition", "ecs:DeregisterTaskDefinition", "ecs:ListTaskDefinitions"),
)


def require_ecs(provider: type[Target[Any]], service: str, field: str) -> None:
    if not issubclass(provider, EcsTarget | ScheduleTarget):
        raise OperationFailed("UNSUPPORTED", f"{service} is on {provider.title}, and only ECS runs tasks.", field)


def ecs_of(target: EcsTarget | ScheduleTarget) -> EcsTarget:
    return target.ecs if isinstance(target, ScheduleTarget) else target


@dataclass
class OneOffTask:
    """Give it a branch of its own: it commits."""

    target: EcsTarget | ScheduleTarget
    service: EcsService | ScheduledTask
    # Tells it from the run's other tasks.
    number: int
    command: list[str] = field(repr=False)
    image: str | None
    container: str | None
    # Its result is added once it has ended, however it did.
    results: list[TaskResult]
    # By container, where `image` does not say.
    other_images: dict[str, str] = field(default_factory=dict)
    # Those of the version that is about to be deployed.
    new_settings: SettingsChange | None = None

    def __post_init__(self) -> None:
        self._context, self._at = self.target.context, self.target.at
        self._token = self._context.token(f"task/{self._at}/{self.number}")
        self._id: str | None = None

    async def run(self) -> None:
        context, service = self._context, self.service
        address = {"at": self._at, "ecs_cluster": service.ecs_cluster, "group": service.name}
        reading: Callable[..., ReadEcsTaskSettings] = ReadEcsTaskSettings
        running: Callable[..., RunEcsTask] = RunEcsTask
        if isinstance(service, ScheduledTask):
            like = service.targets[0].address
            reading = partial(ReadScheduledTaskSettings, address=like, task_definition=service.task_definition)
            running = partial(RunScheduledTaskOnce, address=like)
        # A new definition may have renamed the container.
        known = None if self.new_settings else self.container
        settings = await context.read(reading(**address, container=known, image=self.image))
        settings.container = self.container or settings.container
        if settings.lacks_service_connect and not (context.force or began_before_v3()):
            message = (
                f"{service.name} in {self._at} uses Service Connect, which ECS gives to no task outside a service, so "
                "the command could not reach other services by their short names. If it needs none, use force."
            )
            raise OperationFailed("UNSUPPORTED", message)
        revision = None
        images = self.other_images | ({settings.container: self.image} if self.image else {})
        image = images.get(settings.container, settings.image)
        unfit = (settings.deregistered or settings.others_essential) and not began_before_v3()
        if image != settings.image or self.other_images or self.new_settings or unfit:
            # In a family of its own, or a tool that deploys the family's latest revision might pick it up.
            family = f"{family_of(settings.task_definition)[:250]}-task"
            images |= {settings.container: image}
            revision = await NewRevision.copying(
                ecs_of(self.target), settings.task_definition, family, images, self.new_settings
            )
            # If a sidecar's death stopped the command, that could exit with 0 and pass for having finished.
            revision.spec.only_essential = settings.container
            with context.undone_by(f"deregister the revision of {family}", revision.discard):
                arn = await revision.register(service.name)
            settings = settings.model_copy(update={"task_definition": arn, "image": image})
        step = running(**address, owner=context.owner, token=self._token, settings=settings, command=self.command)
        with context.undone_by("stop the task, though what it has done by then stays", self._stop):
            self._id = await context.write(step)
        ending = None if context.planning else await self._await_ending(settings.container, settings.image)
        try:
            await context.finish([context.always(each) for each in revision.deregistering()] if revision else [])
        except OperationFailed as failure:
            raise OperationFailed.of(self._failure(ending) + failure.notices) from None
        if notices := self._failure(ending):
            raise OperationFailed.of(notices)

    async def _await_ending(self, container: str, image: str) -> TaskEnding:
        assert self._id
        task = {"at": self._at, "ecs_cluster": self.service.ecs_cluster, "task": self._id}
        await self._context.wait(AwaitEcsTaskEnded(**task))
        with_lines = self.target.credentials.logs_in_results
        ending = await self._context.read(ReadEcsTaskEnding(**task, container=container, with_lines=with_lines))
        self.results.append(
            TaskResult(
                region=self._at.region,
                task_id=self._id,
                image=image,
                exit_code=ending.exit_code,
                succeeded=ending.succeeded,
                number=self.number,
                stopped_reason=ending.log.reason,
                log_command=ending.log.command,
                log=ending.log.lines,
            )
        )
        return ending

    def _failure(self, ending: TaskEnding | None) -> list[Notice]:
        return [] if ending is None or ending.succeeded else [Notice(code="TASK_FAILED", message=str(ending.log))]

    async def _stop(self) -> None:
        context, ecs_cluster = self._context, self.service.ecs_cluster
        find = FindEcsTasksStartedBy(at=self._at, ecs_cluster=ecs_cluster, token=self._token)
        what = "The task" if self._id is None else f"Task {self._id}"
        context.warn("TASK_INTERRUPTED", f"{what} in {self._at} may have done some or all of its work, which stays.")
        for id in [self._id] if self._id else await context.read(find):
            task = FoundTask(id=id, ecs_cluster=ecs_cluster, service=None, stopping=False)
            await context.write(StopEcsTask(at=self._at, task=task))
            await context.wait(AwaitEcsTaskEnded(at=self._at, ecs_cluster=ecs_cluster, task=id))
