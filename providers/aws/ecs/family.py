"""Finds the services that run a task definition family."""

from typing import ClassVar

from providers.aws.client.clients import Aws
from providers.aws.ecs.services import services_matching
from providers.aws.ecs.tasks import last_part
from providers.aws.ecs.versions import family_of
from providers.aws.steps import Read
from providers.aws.version_store import BRIEFLY_SECONDS


class FindEcsServicesOfFamily(Read[list[tuple[str, str]]]):
    """Each one's ECS cluster and name."""

    retry_limit_seconds: ClassVar[float | None] = BRIEFLY_SECONDS

    family: str
    # The others are listed only if this one has none.
    ecs_cluster: str

    def summary(self) -> str:
        return f"Look for the services that run {self.family} in {self.at}"

    def run(self, aws: Aws) -> list[tuple[str, str]]:
        return self._in(aws, self.ecs_cluster) or self._in(aws, None)

    def _in(self, aws: Aws, ecs_cluster: str | None) -> list[tuple[str, str]]:
        return [
            (last_part(raw["clusterArn"]), raw["serviceName"])
            for raw in services_matching(aws, ".+", ecs_cluster)
            if family_of(raw.get("taskDefinition", "")) == self.family
        ]
