"""Takes a release through its regions. Every operation that deploys or goes back runs here."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cloud_ops.core.branches import all_or_none, side_by_side
from cloud_ops.core.context import Context
from cloud_ops.core.saga import Action, CleanupTask
from cloud_ops.release.approach import approach_of
from cloud_ops.release.error_comparison import WatchTripped
from cloud_ops.release.model import ReleaseResult
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.strategies.unchanged import confirm_serving
from cloud_ops.release.target import Target
from cloud_ops.release.watch_and_shift import WatchReport
from providers.outcomes import OperationFailed
from providers.steps import Location


@dataclass(frozen=True)
class RegionRelease:
    """One service in one region. To share a wave with others, its target needs a branch of the context to itself."""

    target: Target[Any]
    # It is called when the region's turn has come, which may be hours after the start.
    start: Callable[[], Awaitable[Rollout[Any]]]
    # Where it copies from. Old groups there must last until it has.
    copies_from: Location | None = None
    # Whether it only restores service, and so passes a freeze.
    restores: bool = False
    # It may add to a failure what the undo is about to take away, such as where the log is.
    explain: Callable[[Rollout[Any], OperationFailed], Awaitable[None]] | None = None


@dataclass
class Report:
    """How far a release got. By target."""

    started: list[Target[Any]] = field(default_factory=list)
    committed: dict[Target[Any], ReleaseResult] = field(default_factory=dict)
    tripped: dict[Target[Any], WatchReport] = field(default_factory=dict)
    failure: Exception | None = None

    def raise_failure(self) -> None:
        """For the caller to call once it has made its output, which a failed run has too."""
        if self.failure:
            raise self.failure


async def run_waves(
    context: Context,
    waves: Sequence[Sequence[RegionRelease]],
    *,
    between: Action | None = None,
    finally_: Sequence[CleanupTask] = (),
) -> Report:
    """The regions of a wave go side by side, and each commits or is undone by itself. A failure stops later waves.

    The services that a wave has in one region go in its order, and commit together or not at all.
    """
    run = _Run(context, [each for wave in waves for each in wave], waited=bool(finally_))
    try:
        for number, wave in enumerate(waves):
            if number:
                await (between or context.checkpoint)()
            await _together(context, [run.in_one_region(each) for each in _by_region(wave)])
        await context.finish([*finally_, *run.postponed])
        await _together(context, [(each.context, partial(run.confirm, each)) for each in run.rollouts])
    except Exception as error:
        run.report.failure = error
    return run.report


def _by_region(wave: Sequence[RegionRelease]) -> list[list[RegionRelease]]:
    places = dict.fromkeys(each.target.at.region for each in wave)
    return [[each for each in wave if each.target.at.region == place] for place in places]


async def _together(context: Context, parts: Sequence[tuple[Context, Action]]) -> None:
    if all(branch is context for branch, _ in parts):
        for _, work in parts:
            await work()
    else:
        await side_by_side(context, parts)


class _Run:
    def __init__(self, context: Context, regions: list[RegionRelease], *, waited: bool) -> None:
        self.report = Report()
        self.rollouts: list[Rollout[Any]] = []
        self.postponed: list[CleanupTask] = []
        # Whether anything has taken time since the first region was last seen healthy.
        self.waited = waited or len(regions) > 1
        self._context, self._regions = context, regions
        # Those that have come as far as their commit.
        self._passed: dict[Target[Any], tuple[Rollout[Any], ReleaseResult]] = {}

    async def confirm(self, rollout: Rollout[Any]) -> None:
        unpinned = self.report.committed[rollout.target].unpinning
        waited = self.waited or bool(unpinned and not rollout.just_confirmed)
        await rollout.confirm(waited=waited)
        # A rollback is asked only now, after its commit. Its undo would bring the bad version back.
        if rollout.target.rolling_back or (waited and not rollout.context.planning):
            await rollout.require_traffic()

    def in_one_region(self, services: list[RegionRelease]) -> tuple[Context, Action]:
        if len(services) == 1:
            return services[0].target.context, partial(self._alone, services[0])
        branch = self._context.branch()
        if all(each.target.rolling_back for each in services):
            # One that cannot go back must not keep the others on the bad version, or return them to it.
            parts = [(each.target.context, partial(self._alone, each)) for each in services]
            return branch, partial(side_by_side, branch, parts, in_turn=True)
        return branch, partial(self._as_one, branch, services)

    async def _alone(self, region: RegionRelease) -> None:
        with region.target.context.recovering(region.restores):
            await self._roll_out(region)
            await region.target.context.finish(self._commit(region))

    async def _as_one(self, branch: Context, services: list[RegionRelease]) -> None:
        async def roll_out_all() -> None:
            for each in services:
                await self._roll_out(each)
            # The last may have taken an hour, and may be what broke them.
            for each in [] if branch.planning else services[:-1]:
                rollout, result = self._passed[each.target]
                await confirm_serving(rollout, result.group, result.capacity.desired, result.version)
                await rollout.require_traffic()

        await all_or_none(branch, [each.target.context for each in services], roll_out_all)
        owed = [(each.target.context, self._commit(each)) for each in services]
        await side_by_side(branch, [(context, partial(context.finish, tasks)) for context, tasks in owed])

    async def _roll_out(self, region: RegionRelease) -> None:
        target = region.target
        self.report.started.append(target)
        rollout = await region.start()
        if target.context.planning:
            target.context.approach += approach_of(rollout)
        try:
            await target.journal.mend()
            await target.journal.shield_followers(rollout.release)
            result = await target.journal.verified(await rollout.roll_out())
            if not (target.rolling_back or target.context.planning):
                with target.context.moment.reusing_reads():
                    await rollout.require_traffic()
        except OperationFailed as error:
            if isinstance(error, WatchTripped):
                self.report.tripped[target] = error.report
            if region.explain:
                await region.explain(rollout, error)
            await target.journal.failing(error)
            raise
        self._passed[target] = rollout, result

    def _commit(self, region: RegionRelease) -> list[CleanupTask]:
        """Reports it as committed, and returns what follows that."""
        target = region.target
        rollout, result = self._passed[target]
        self.report.committed[target] = result
        self.rollouts.append(rollout)
        recording, mending = target.journal.closing(result), target.journal.putting_back(result)
        clean_up = list(result.clean_up)
        self.waited |= bool(mending or clean_up)
        if any(later.copies_from == target.at for later in self._regions[self._regions.index(region) + 1 :]):
            self.postponed += self._context.postpone(clean_up)
            clean_up = []
        return [*result.unpinning, *recording, *mending, *clean_up]
