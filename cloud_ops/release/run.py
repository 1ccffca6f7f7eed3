"""Takes a release through its regions. Every operation that deploys or goes back runs here."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cloud_ops.core.branches import side_by_side
from cloud_ops.core.context import Context
from cloud_ops.core.saga import Action, CleanupTask
from cloud_ops.release.error_comparison import WatchTripped
from cloud_ops.release.model import ReleaseResult
from cloud_ops.release.rollout import Rollout
from cloud_ops.release.target import Target
from cloud_ops.release.watch_and_shift import WatchReport
from providers.outcomes import OperationFailed
from providers.steps import Location


@dataclass(frozen=True)
class RegionRelease:
    """To share a wave with others, its target needs a branch of the context to itself."""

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
    """How far a release got. By region."""

    started: list[str] = field(default_factory=list)
    committed: dict[str, ReleaseResult] = field(default_factory=dict)
    tripped: dict[str, WatchReport] = field(default_factory=dict)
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
    """The regions of a wave go side by side, and each commits or is undone by itself. A failure stops later waves."""
    run = _Run(context, [each for wave in waves for each in wave], waited=bool(finally_))
    try:
        for number, wave in enumerate(waves):
            if number:
                await (between or context.checkpoint)()
            await _together(context, [(each.target.context, partial(run.release, each)) for each in wave])
        await context.finish([*finally_, *run.postponed])
        await _together(context, [(each.context, partial(run.confirm, each)) for each in run.rollouts])
    except Exception as error:
        run.report.failure = error
    return run.report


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

    async def confirm(self, rollout: Rollout[Any]) -> None:
        await rollout.confirm(waited=self.waited)
        # A rollback is asked only now, after its commit. Its undo would bring the bad version back.
        if rollout.target.rolling_back or (self.waited and not rollout.context.planning):
            await rollout.require_traffic()

    async def release(self, region: RegionRelease) -> None:
        target = region.target
        self.report.started.append(target.at.region)
        with target.context.recovering(region.restores):
            rollout = await region.start()
            try:
                await target.journal.mend()
                result = await target.journal.verified(await rollout.roll_out())
                if not (target.rolling_back or target.context.planning):
                    await rollout.require_traffic()
            except OperationFailed as error:
                if isinstance(error, WatchTripped):
                    self.report.tripped[target.at.region] = error.report
                if region.explain:
                    await region.explain(rollout, error)
                await target.journal.failing(error)
                raise
            self.report.committed[target.at.region] = result
            self.rollouts.append(rollout)
            recording, clean_up = target.journal.closing(result), list(result.clean_up)
            self.waited |= bool(clean_up or result.unpinning)
            if any(later.copies_from == target.at for later in self._regions[self._regions.index(region) + 1 :]):
                self.postponed += self._context.postpone(clean_up)
                clean_up = []
            await target.context.finish([*result.unpinning, *recording, *clean_up])
