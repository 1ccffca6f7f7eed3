"""Which runs of a listing stand by themselves, and which of those a person should look at."""

from datetime import datetime, timedelta

from cloud_ops.core.execution import Status
from orchestrator.client.views import RunSummary

FAILURES_SHOWN_FOR = timedelta(hours=24)


def top_level(runs: list[RunSummary]) -> list[RunSummary]:
    """Leaves out the operations of pipelines that are themselves listed."""
    pipelines = {run.operation_id for run in runs if run.is_pipeline}
    return [run for run in runs if run.part_of not in pipelines]


def troubled(runs: list[RunSummary], now: datetime) -> list[RunSummary]:
    """Of runs given newest first: those that left something behind, then recent failures that nothing has answered."""
    recent = [
        run
        for place, run in enumerate(runs)
        if run.failed and run.ended and now - run.ended < FAILURES_SHOWN_FOR
        if not (run.needs_attention or run.acknowledged_by or any(_answers(later, run) for later in runs[:place]))
    ]
    return [run for run in runs if run.needs_attention] + recent


def _answers(later: RunSummary, failure: RunSummary) -> bool:
    """Whether it is another attempt, or the same kind of change to at least the same places."""
    if later.operation_id == failure.operation_id:
        return True
    covers = not later.regions or bool(failure.regions and set(failure.regions) <= set(later.regions))
    return covers and (later.failed or later.status == Status.SUCCEEDED) and _subject(later) == _subject(failure)


def _subject(run: RunSummary) -> tuple[object, ...]:
    """A service's deploys are alike whatever their strategies."""
    kind = run.summary.split()[0] if run.services and not run.is_pipeline else run.summary
    return kind, run.services, run.accounts
