"""Keeps an older build from replacing a newer one."""

from cloud_ops.operations.service.region import Region
from cloud_ops.release.history import Verdict
from cloud_ops.release.model import ServiceState
from providers.outcomes import OperationFailed
from providers.versions import Source


def build_in_service(state: ServiceState) -> int | None:
    """A version with no number, as after a change of one variable, has that of the last one that served before it."""
    history = state.history
    if (entry := history.entry(state.current) or history.entry(history.in_service)) is None:
        return None
    earlier = [each for each in history.entries[: history.entries.index(entry)] if each.verdict is Verdict.SERVED]
    builds = (each.source.build for each in [entry, *reversed(earlier)] if each.source)
    return next((each for each in builds if each is not None), None)


def refuse_stale_build(region: Region, build: int | None) -> None:
    if build is not None and (serving := build_in_service(region.state)) is not None and build < serving:
        message = (
            f"Build {serving} serves {region.state.service} in {region.target.at}, so build {build} is not deployed. "
            "To go back, use rollback --to. If the numbers have started again, add --force once."
        )
        if not region.context.force:
            raise OperationFailed("STALE_BUILD", message, "build")


def credit_build(region: Region, source: Source | None) -> None:
    """For a build whose version serves already. One that is still on its way must find that it is older."""
    journal, serving = region.journal, build_in_service(region.state)
    entry = journal.history.entry(region.state.current)
    if (
        entry
        and source
        and source.build is not None
        and (serving is None or source.build > serving or region.context.force)
    ):
        journal.history = journal.history.judging(entry, source=source)
