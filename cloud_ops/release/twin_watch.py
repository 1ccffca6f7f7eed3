"""The watch over a twin. Alarms and checks that name the original are held to the twin too."""

from datetime import timedelta

from cloud_ops.core.naming import cluster_of
from cloud_ops.release.capabilities import TwinCover
from cloud_ops.release.watch import MINUTE, Watcher
from providers.durations import format_duration
from providers.outcomes import OperationFailed
from providers.server_groups import HealthGoal, ServerGroup

# The last step is made longer for an alarm that looks this far back, and no further unless `watch.duration` says so.
LONGEST_LOOK_BACK = 3600


class TwinWatcher(Watcher):
    """After `prepare`, call `cover`. `begin` writes the copies of the alarms, which go when the twin does."""

    _cover = TwinCover()

    async def cover(self, original: ServerGroup) -> None:
        """Refuses what cannot be made to see the twin, and writes nothing."""
        if not self.watch:
            return
        self.sources.variables["cluster"] = cluster_of(original.name)
        sides = {shift.source: shift.destination for shift in self.shifts}
        self._cover = await self._monitoring.cover(self.sources, original, sides)
        for name, each in self._cover.alarms.items():
            if each.looks_back > max(LONGEST_LOOK_BACK, self.watch.duration):
                message = (
                    f"The alarm {name} in {self.target.at} fires on too little, so it can judge a new version only "
                    f"after {format_duration(each.looks_back)} with all the traffic. Leave it out, or raise "
                    "watch.duration."
                )
                raise OperationFailed("CONSTRAINT_NOT_MET", message, "watch.alarms")

    async def begin(self) -> None:
        await super().begin()
        for step in self._cover.copies:
            await self.context.write(step)
        self._look_at(whole=False)

    async def hold_step(self, goal: HealthGoal, seconds: float, percentages: list[int], percentage: int) -> None:
        if percentage == 100:
            seconds = max(seconds, self._look_at(whole=True))
        await super().hold_step(goal, seconds, percentages, percentage)

    async def look_after_hand_back(self, goal: HealthGoal) -> None:
        """The twin is idle, as the original was until just now, so only alarms that fire on too much count."""
        self._look_at(whole=False)
        self.sources.thresholds, self.compares_errors, self._comparison = [], False, None
        await self.hold(goal, 0, "before the commit")

    def _look_at(self, *, whole: bool) -> float:
        """Chooses what counts while the twin has part of the traffic, or all. Returns the seconds until it all does."""
        now, sources, timing = self.context.now(), self.sources, self.context.timing
        settled = now + timedelta(seconds=max(shift.settling_seconds for shift in self.shifts))
        alarms, sources.old_side, sources.counted_from = [], [], {}
        for name, each in self._cover.alarms.items():
            # It would fire because the original is idle.
            if not (each.blind and each.looks_back):
                alarms.append(name)
                sources.old_side += [name] if each.blind else []
            if name in self._already_firing:
                continue
            alarms += each.early
            sources.counted_from |= {copy: self._began for copy in each.early if copy != name}
            for late in [copy for copy in each.late if whole and copy not in each.early]:
                alarms.append(late)
                # Alarms are evaluated once a minute, on data that is late.
                waited = timedelta(seconds=each.looks_back + timing.metric_delay_seconds) + MINUTE
                sources.counted_from[late] = settled + waited
        sources.alarms = list(dict.fromkeys(alarms))
        sources.thresholds, sources.all_traffic_from = self._cover.thresholds, settled if whole else None
        return (max([now, *sources.counted_from.values()]) - now).total_seconds()
