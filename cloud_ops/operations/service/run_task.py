from typing import Any

from cloud_ops.core.branches import side_by_side
from cloud_ops.core.operation import Credentials
from cloud_ops.operations.service.inputs import RunTaskInput
from cloud_ops.operations.service.lookup import ServiceLocation
from cloud_ops.operations.service.operation import ServiceOperation
from cloud_ops.operations.service.outputs import ServiceOutput
from cloud_ops.operations.service.task import TASK_ACTIONS, OneOffTask, ecs_of, require_ecs
from cloud_ops.release.model import VersionChange
from cloud_ops.release.service_journal import ServiceJournal
from cloud_ops.release.state import read_state
from cloud_ops.targets.ecs.revision import images_as_they_ran
from cloud_ops.targets.ecs.target import EcsTarget
from cloud_ops.targets.schedule.target import ScheduleTarget
from providers.outcomes import OperationFailed


class RunTask(ServiceOperation[RunTaskInput, ServiceOutput]):
    """Run one ECS task with a service's settings, exactly once, and judge it by its exit code."""

    operation_type = "runTask"
    other_providers = ("ecs", "schedule")
    iam_actions = tuple(
        sorted(
            {
                *EcsTarget.iam_actions["read"],
                *EcsTarget.iam_actions["versions"],
                *ScheduleTarget.iam_actions["read"],
                *TASK_ACTIONS,
                "autoscaling:DescribeAutoScalingGroups",
                "ecr:BatchGetImage",
            }
        )
    )
    example = {"account": "local", "service": "shop-ecs", "command": ["./migrate"]}

    async def location(self, input: RunTaskInput, credentials: Credentials) -> ServiceLocation:
        where = await super().location(input, credentials)
        require_ecs(where.provider, input.service, "service")
        if len(where.regions) > 1:
            message = f"A task runs once, so give one region of {input.service}: {' or '.join(where.regions)}."
            raise OperationFailed("AMBIGUOUS", message, "regions")
        return where

    async def operate(self, input: RunTaskInput, credentials: Credentials) -> ServiceOutput:
        self.refuse_to_run_tasks_twice()
        [region] = (await self.location(input, credentials)).regions
        target = self.target(input, credentials, region, self.context.branch())
        assert isinstance(target, EcsTarget | ScheduleTarget)
        try:
            # The run before a retry may have failed only in tidying up.
            if not self.tasks:
                await side_by_side(self.context, [(target.context, (await self._task(input, target)).run)])
        finally:
            output = self.report(input, credentials)
        return output

    async def _task(self, input: RunTaskInput, target: Any) -> OneOffTask:
        if not (groups := await target.find_cluster(input.service)):
            raise OperationFailed("NOT_FOUND", f"{input.service} in {target.at} is being deleted.", "service")
        journal = await ServiceJournal.open(target, input.service, groups, required=False)
        state = await read_state(
            journal, input.service, groups, kept=[groups[-1].name] if all(each.disabled for each in groups) else None
        )
        service = state.group or groups[-1]
        base, named = state.versions[service.name].launches, [input.container] if input.container else []
        own = base.image_of(state.history.container).container
        if input.image is None:
            # A tag may have moved since the service's tasks pulled it.
            pinned = await images_as_they_ran(ecs_of(target), base, base)
            return OneOffTask(target, service, 0, input.command, None, input.container or own, self.tasks, pinned)
        placed = (await target.draft(input.service, service, base, VersionChange([input.image], named))).images
        main, *others = sorted(placed, key=lambda each: each.container != own)
        images = {each.container or "": each.id for each in others}
        return OneOffTask(target, service, 0, input.command, main.id, main.container, self.tasks, images)
