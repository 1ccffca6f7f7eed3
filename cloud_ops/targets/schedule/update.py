"""A change in place of a scheduled task: its targets get a new revision, and nothing runs until they fire."""

from collections.abc import Iterator

from cloud_ops.core.saga import UndoDeclined
from cloud_ops.release.model import Release
from cloud_ops.release.target import Target
from cloud_ops.targets.ecs.followers import has_ended, repoint
from cloud_ops.targets.ecs.revision import ExistingRevision, NewRevision, UpdateToRevision
from providers.aws.ecs.tasks import last_part
from providers.aws.schedules.roles import CheckScheduleRole
from providers.aws.schedules.targets import TaskTarget
from providers.aws.schedules.tasks import ScheduledTask
from providers.aws.schedules.writes import ReadScheduleTarget
from providers.outcomes import Notice, OperationFailed
from providers.server_groups import CHANGED_MEANWHILE


class ScheduleUpdate(UpdateToRevision):
    """A target that follows its family is not written. It has the revision once that is the newest."""

    def __init__(
        self,
        target: Target[ScheduledTask],
        task: ScheduledTask,
        release: Release,
        revision: NewRevision | ExistingRevision,
    ) -> None:
        super().__init__(revision, release)
        self._target, self._context, self._at, self._task = target, target.context, target.at, task
        # As they were just before each was written.
        self._written: list[TaskTarget] = []

    async def check(self) -> None:
        """Refuses what AWS would accept now, and fail on only when the schedule fires."""
        for each in self._task.targets:
            if has_ended(self._context, each):
                message = f"{self._task.name} in {self._at} will not fire again, so it would never run this version."
                raise OperationFailed("CONSTRAINT_NOT_MET", message, "service")
        problems = [*self._misfits(), *await self._denials()]
        if problems and not self._context.force:
            message = f"{' '.join(problems)} To go on all the same, use force."
            raise OperationFailed.of([Notice(code="CONSTRAINT_NOT_MET", message=message)])
        for problem in problems:
            self._context.warn("MAY_NOT_RUN", problem)

    def _misfits(self) -> Iterator[str]:
        assert self._release.version
        task, containers = self._task, {each.container for each in self._release.version.images}
        for each in task.targets:
            for name in sorted(set(each.overrides) - containers):
                yield f"The input of {each.address} overrides the container {name}, which this version lacks."
            if change := self._release.new_settings:
                overridden = {name for container in change.containers for name in each.overrides.get(container, [])}
                for name in sorted(overridden & {*change.set_env, *change.unset_env}):
                    yield f"The input of {each.address} sets {name}, which would overrule this change."
        differing = len({each.settings for each in task.versions}) > 1
        if differing and not (self._target.rolling_back or self._release.state.history.unfinished):
            names = " and ".join(each.reference for each in task.versions)
            yield f"The targets of {task.name} run {names}, whose settings differ. All would get those of the first."

    async def _denials(self) -> list[str]:
        new, denials = self._new, []
        family = self._task.task_definition.rpartition(":")[0]
        after = new.arn if isinstance(new, ExistingRevision) else f"{family}:{new.after + 1}"
        by_role = {
            each.role_arn: (each, arn) for each, arn in zip(self._task.targets, self._task.revisions, strict=True)
        }
        for role, (each, before) in by_role.items():
            step = CheckScheduleRole(at=self._at, target=each, before=before or after, after=after)
            if (allowed := await self._context.read(step)) is None:
                message = (
                    f"IAM does not say that {role} may run {last_part(after)}. It needs ecs:RunTask on {family}:*."
                )
                self._context.warn("ROLE_NOT_CHECKED", message)
            elif not allowed:
                denials.append(
                    f"{role} may run {last_part(before)} but not {last_part(after)}, so {each.address} would start "
                    f"no task. Allow it ecs:RunTask on {family}:*."
                )
        return denials

    async def apply(self) -> None:
        assert self._release.version
        # The release of a service of the same family may have held it back, or let it go, since it was read.
        now = await self._target.fresh(self._task.name)
        pinned = [each for each in now.targets if not each.follows]
        known = {last_part(each) for each in self._task.revisions + [one.task_definition for one in self._task.targets]}
        if moved := next((each for each in pinned if last_part(each.task_definition) not in known), None):
            message = f"Someone else has given {moved.address} in {self._at} {last_part(moved.task_definition)}."
            raise OperationFailed(CHANGED_MEANWHILE, message)
        self._revision = await self._new.register(self._task.name)
        images = [each.id for each in self._release.new_images or self._release.version.images[:1]]
        for each in pinned:
            self._written.append(each)
            await repoint(self._context, self._at, each.address, each.task_definition, self._revision, images)

    async def revert(self) -> None:
        theirs = None
        for before in reversed(self._written):
            now = await self._context.read(ReadScheduleTarget(at=self._at, address=before.address))
            if now and now.task_definition == self._revision:
                await repoint(self._context, self._at, before.address, now.task_definition, before.task_definition)
            elif now and now.task_definition != before.task_definition:
                theirs = last_part(now.task_definition)
        if theirs:
            raise UndoDeclined(f"someone else has since moved it to {theirs}")
