"""Turns a run that has ended into its rows, and rows into an announcement."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from cloud_ops.core.execution import Status
from providers.versions import Source
from runner.contract import ChangeNote, ChangeTarget, ServiceState, WorkflowResult
from runner.history.contract import EntryKind, HistoryEntry
from runner.identity import asker
from runner.outcome.summing_up import service_output
from runner.policy.roles import SERVICE_OPERATIONS

MAX_LEFT_BEHIND = 20
MAX_ANNOUNCED = 10
ROLLBACKS = ("rollbackCluster", "rollbackService")


def entries_of(note: ChangeNote, result: WorkflowResult, run_id: str, ended: datetime) -> list[HistoryEntry]:
    """Each row's id depends only on the run, which is what makes a second write harmless."""
    targets = note.targets or [ChangeTarget()]
    shared = note.model_dump(by_alias=False, exclude={"targets", "shipped"})
    regions = {target.region for target in targets}
    shipped = ", ".join(note.shipped) if result.succeeded else None
    # A promotion learns these from its source.
    output = service_output(result)
    sources: dict[tuple[str | None, str | None], dict[str, Any]] = {
        (service.service, each.region): each.source.model_dump()
        for service in (output.each_service if output else [])
        for each in service.regions
        if each.source
    }
    entries = []
    for number, target in enumerate(targets):
        before, after = target.before or ServiceState(), target.after or ServiceState(image=shipped or None)
        left = [
            f"{each.type} {each.name}: {each.detail}"[:300]
            for each in result.left_behind
            if each.region == target.region or each.region not in regions
        ]
        if len(left) > MAX_LEFT_BEHIND:
            left[MAX_LEFT_BEHIND:] = [f"and {len(left) - MAX_LEFT_BEHIND} more"]
        entries.append(
            HistoryEntry(
                **shared | sources.get((target.service, target.region), {}),
                id=f"{run_id}/{number}",
                time=ended,
                kind=EntryKind.BREAK_GLASS if note.break_glass else EntryKind.CHANGE,
                service=target.service,
                region=target.region,
                status=result.status,
                error=result.errors[0].code if result.errors else None,
                image_before=before.image,
                image_after=after.image,
                size_before=before.size,
                size_after=after.size,
                left_behind=left,
                operation_id=result.operation_id,
            )
        )
    return entries


def transition(before: object, after: object) -> str | None:
    if before == after or before is None:
        return None if after is None else str(after)
    return f"{before} -> {'?' if after is None else after}"


def image_change(entry: HistoryEntry) -> str | None:
    """An image that is missing from a service of size 0 is not unknown: there is none."""
    emptied = entry.image_before and entry.size_after == 0
    return transition(entry.image_before, entry.image_after or ("none" if emptied else None))


def unshipped_image(entry: HistoryEntry) -> str | None:
    """The image that was asked for, where the row's image after the change does not already say it."""
    after = entry.image_after or ""
    return (
        None if entry.image_asked in re.split(r"[ ,()]+", f"{after} {after.replace('@', ' ')}") else entry.image_asked
    )


def source_of(entry: HistoryEntry) -> str:
    return str(Source(build=entry.build, commit=entry.commit, link=entry.link))


def is_trouble(entry: HistoryEntry) -> bool:
    return entry.status != Status.SUCCEEDED or entry.operation_type in ROLLBACKS


def announcement(entries: list[HistoryEntry]) -> Iterator[str]:
    first = entries[0]
    ending = f"{first.status} ({first.error})" if first.error else first.status
    yield f"{first.operation_type} in {first.account} by {asker(first.actor, first.verified)}: {ending}."
    # The run's outcome follows that line. Of Spinnaker's operations, only the record has the image and the size.
    for entry in entries[:MAX_ANNOUNCED] if first.operation_type not in SERVICE_OPERATIONS else []:
        facts = {"image": image_change(entry), "size": transition(entry.size_before, entry.size_after)}
        where = " in ".join(filter(None, (entry.service, entry.region)))
        yield ", ".join(filter(None, [where, *(f"{label} {value}" for label, value in facts.items() if value)]))
    details = {
        "Image asked for": unshipped_image(first),
        "From": source_of(first),
        "Approved by": first.approved_by,
        "Denied by": first.denied_by,
        "Decision typed by": first.decision_submitted_by,
        "Reason for the decision": first.decision_reason,
        "Break-glass": first.break_glass,
        "Skipped stages": ", ".join(first.skipped_stages),
        "Reason": first.reason,
        "Id": first.operation_id,
    }
    yield from (f"{label}: {value}" for label, value in details.items() if value)
