"""The watch beside one stage of ECS's own deployment."""

from providers.aws.ecs.stages import AwaitEcsNewTasksHealthy, has_moved_on
from providers.outcomes import Notice
from providers.server_groups import HealthGoal
from providers.stages import Stage
from providers.steps import Pending
from providers.watch.ecs import WatchEcsService
from providers.watch.steps import WatchRelease
from providers.watch.system import Monitors


class WatchEcsStage(WatchEcsService):
    """It ends when ECS moves on, which may be before or after the phase's end. Without a stage it takes one look."""

    stage: Stage | None

    def health_wait(self, goal: HealthGoal) -> AwaitEcsNewTasksHealthy:
        return AwaitEcsNewTasksHealthy(at=self.at, ecs_cluster=self.ecs_cluster, group=self.group, goal=goal)

    def check(self, monitors: Monitors) -> Pending | None:
        if self.stage is None:
            return super().check(monitors)
        if has_moved_on(monitors.aws, self.stage):
            return None
        # Past its end, a phase reads everything at every poll.
        whole = self.model_copy(update={"phase": self.phase.model_copy(update={"end": self.deadline})})
        pending = WatchRelease.check(whole, monitors)
        if (memory := monitors.memory.watch) and memory.progress:
            memory.progress.until = max(self.phase.end, monitors.now)
        if pending and pending.give_up:
            return pending
        late = Pending(detail=f"ECS still at {self.stage.name}")
        if self.deadline and monitors.now >= self.deadline:
            # The release has failed no watch, and must not be marked as bad.
            late.give_up = Notice(code="TIMED_OUT", message=f"{self.summary()}: timed out with {late.detail}.")
        return late
