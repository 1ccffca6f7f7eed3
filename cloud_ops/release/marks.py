"""What a group's marks say about its past, and so which groups are worth keeping.

Marks are short texts in a group's tags. `ServerGroup.marks` holds them and `GroupTarget.mark` writes them. A clone
never inherits them. A group with none, such as one that Spinnaker made, is taken to have served well.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum

from cloud_ops.core.naming import cluster_of, twin_of
from providers.server_groups import ServerGroup

VERDICT = "verdict"
# When it last took over the cluster's traffic.
SINCE = "since"
# When a rollback began to take it out of service.
UNTIL = "until"
# Who last put it into service.
DEPLOYED_BY = "by"
# On a temporary twin, the group that it stands in for.
TWIN_OF = "twin-of"


class GroupVerdict(StrEnum):
    # From its creation until its deploy commits. One that is preempted or terminated leaves it so.
    DEPLOYING = "deploying"
    SERVED = "served"
    FAILED = "failed"
    ROLLED_BACK = "rolled-back"


def serving_from(now: datetime) -> dict[str, str]:
    """The marks of a group that has just taken over."""
    return {VERDICT: GroupVerdict.SERVED, SINCE: now.isoformat(timespec="milliseconds")}


def rolled_back_at(now: datetime) -> dict[str, str]:
    """The marks of a group that a rollback is leaving."""
    return {VERDICT: GroupVerdict.ROLLED_BACK, UNTIL: now.isoformat(timespec="milliseconds")}


def served_well(group: ServerGroup) -> bool:
    return group.marks.get(VERDICT, GroupVerdict.SERVED) == GroupVerdict.SERVED


def serving_since(group: ServerGroup) -> datetime:
    return max(group.created, marked_time(group, SINCE) or group.created)


def marked_time(group: ServerGroup, mark: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        marked = datetime.fromisoformat(group.marks.get(mark, ""))
        return marked if marked.tzinfo else marked.replace(tzinfo=UTC)
    return None


def worst_first(groups: Iterable[ServerGroup]) -> list[ServerGroup]:
    """Orders groups, given oldest first, by how much they are worth keeping."""
    return sorted(groups, key=lambda group: (served_well(group), serving_since(group)))


def last_good(groups: Sequence[ServerGroup]) -> ServerGroup | None:
    """The one that most recently served well."""
    return next(filter(served_well, reversed(worst_first(groups))), None)


def service_of(group: ServerGroup) -> str:
    """A twin belongs to the service that it stands in for."""
    original = twin_of(group.name) if TWIN_OF in group.marks else None
    return cluster_of(original or group.name)
