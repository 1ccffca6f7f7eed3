"""The watch of a scheduled task, which is well for as long as it has the release's revision."""

from providers.aws.schedules.targets import TaskTarget
from providers.aws.schedules.tasks import AwaitScheduledRevision
from providers.server_groups import HealthGoal
from providers.watch.steps import WatchRelease


class WatchScheduledTask(WatchRelease):
    targets: list[TaskTarget]

    def health_wait(self, goal: HealthGoal) -> AwaitScheduledRevision:
        return AwaitScheduledRevision(
            at=self.at, group=self.group, targets=self.targets, task_definition=goal.launches_from
        )
