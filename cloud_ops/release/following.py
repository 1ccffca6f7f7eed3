"""Brings a follower's record up to date from that of the service whose newest version it runs.

A release of that service changes what the follower runs, and neither locks it nor writes its record.
"""

from cloud_ops.release.history import KNOWN_BAD, Event, History, Kind, Origin, Outcome, Verdict
from providers.versions import Version

# A follower is held back from any other.
PASSED = (Verdict.SERVED, Verdict.SKIPPED, Verdict.UNVERIFIED, Verdict.ROLLED_BACK)


def with_changes_of(leader: History, history: History, running: Version, group: str) -> History:
    """Takes in the deploys and the rollback that the leader has had since the follower's last event."""
    last, in_step = history.last, running.same_as(leader.in_service)
    if history.unfinished or leader.last is None or (running.same_as(history.in_service) and not in_step):
        return history

    def is_news(origin: Origin) -> bool:
        return last is None or (origin.at > last.at and not (origin.run and origin.run == last.run))

    def after(history: History, kind: Kind, version: Version, origin: Origin) -> History:
        # A release of several services takes back only what it gave the follower by name.
        credit = origin.model_dump(include=set(Origin.model_fields) - {"together", "group"})
        before = history.in_service
        left = before if kind is Kind.ROLLBACK else None
        event = Event(kind=kind, version=version, before=before, left=left, group=group, **credit)
        return history.begun(event).finished(version, origin.at, healthy=True)

    for entry in leader.entries:
        if entry.verdict in PASSED and is_news(entry):
            history = after(history, Kind.DEPLOY, entry.version, entry)
    serving, back = leader.in_service, leader.last
    if serving and in_step and history.last and is_news(back) and not serving.same_as(history.in_service):
        # Once a later deploy has failed, the record no longer says who went back.
        known = back.kind is Kind.ROLLBACK and back.outcome is Outcome.DONE
        history = after(
            history, Kind.ROLLBACK, leader.as_deployed(serving), back if known else Origin(at=back.at, by="")
        )
    return history


def with_verdicts_of(leader: History, history: History) -> History:
    """What failed for the leader, or was rolled back, is nothing for the follower to go back to."""
    for entry in history.entries:
        verdict = leader.verdict(entry.version)
        spared = entry.verdict in KNOWN_BAD or entry.version.same_as(history.in_service)
        if verdict in (*KNOWN_BAD, Verdict.FAILED) and not spared:
            history = history.judging(entry, verdict=verdict)
    return history
