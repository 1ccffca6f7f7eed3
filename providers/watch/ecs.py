"""The watch of an ECS service."""

from providers.aws.ecs.health import AwaitEcsServiceHealthy
from providers.server_groups import HealthGoal
from providers.watch.steps import WatchRelease


class WatchEcsService(WatchRelease):
    ecs_cluster: str

    def health_wait(self, goal: HealthGoal) -> AwaitEcsServiceHealthy:
        return AwaitEcsServiceHealthy(at=self.at, ecs_cluster=self.ecs_cluster, group=self.group, goal=goal)
