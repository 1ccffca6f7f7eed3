"""The monitoring interface, for CloudWatch and Prometheus. EC2 and ECS share it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from cloud_ops.core.context import Context
from cloud_ops.release.capabilities import Monitoring, TwinCover
from cloud_ops.targets.aws.twin_cover import TwinCoverer
from providers.server_groups import HealthGoal, ServerGroup
from providers.steps import Location
from providers.watch.alarm_definitions import ReadAlarmDefinitions
from providers.watch.steps import CheckWatchSources, ReadComparedErrors, ReadWatchedValues, WatchRelease
from providers.watching import ComparedErrors, Comparison, Phase, Reading, Sources

WATCH_READS = ("cloudwatch:DescribeAlarmHistory", "cloudwatch:DescribeAlarms", "cloudwatch:GetMetricData")


@dataclass(frozen=True)
class AwsMonitoring(Monitoring):
    context: Context
    at: Location
    group: str
    # Makes the provider's own step, which knows how to read the group's health.
    watch_step: Callable[..., WatchRelease]

    async def check(self, sources: Sources) -> list[str]:
        return await self.context.read(CheckWatchSources(at=self.at, sources=sources))

    async def watch(
        self, goal: HealthGoal, sources: Sources, phase: Phase, comparison: Comparison | None = None
    ) -> None:
        step = self.watch_step(
            at=self.at, group=self.group, goal=goal, sources=sources, phase=phase, comparison=comparison
        )
        late = comparison.delay_seconds if comparison and phase.evidence_from else 0
        await self.context.wait(step, lasting_seconds=(phase.end - phase.start).total_seconds() + late)

    async def values(self, sources: Sources, start: datetime) -> list[Reading]:
        return await self.context.read(ReadWatchedValues(at=self.at, sources=sources, start=start))

    async def cover(self, sources: Sources, original: ServerGroup, sides: Mapping[str, str]) -> TwinCover:
        read = ReadAlarmDefinitions(at=self.at, names=sources.alarms)
        definitions = await self.context.read(read) if sources.alarms else {}
        return TwinCoverer(self.at, original, self.group, sides).cover(sources, definitions)

    async def errors(self, comparison: Comparison, *, strict: bool = False) -> list[ComparedErrors]:
        return await self.context.read(ReadComparedErrors(at=self.at, comparison=comparison, strict=strict))
