"""Spinnaker's names: a cluster is app-stack-detail, and a server group is a cluster with a -vNNN."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from providers.outcomes import OperationFailed
from providers.server_groups import target_group_name

PART = r"[A-Za-z0-9._]"
DETAIL = r"[A-Za-z0-9._~^-]"
SUFFIX = r"-v([0-9]{3,6})"
SEQUENCES = 1000


@dataclass(frozen=True)
class ParsedName:
    cluster: str
    application: str
    stack: str | None
    detail: str | None
    sequence: int | None


def parse_name(name: str) -> ParsedName | None:
    versioned = re.fullmatch(f"(.*){SUFFIX}", name)
    cluster = versioned[1] if versioned else name
    parts = re.fullmatch(f"({PART}+)(?:-({PART}*)(?:-({DETAIL}*))?)?", cluster)
    if parts is None:
        return None
    return ParsedName(cluster, parts[1], parts[2] or None, parts[3] or None, int(versioned[2]) if versioned else None)


def cluster_of(group: str) -> str:
    """A group whose name follows no convention is a cluster of one."""
    return re.sub(rf"{SUFFIX}\Z", "", group)


def cluster_name(application: str, stack: str | None, detail: str | None) -> str:
    if detail:
        return f"{application}-{stack or ''}-{detail}"
    return f"{application}-{stack}" if stack else application


def group_name(cluster: str, sequence: int) -> str:
    return f"{cluster}-v{sequence:03d}"


def cluster_pattern(cluster: str) -> str:
    """Matches exactly the names whose `cluster_of` is this cluster."""
    bare_name_belongs = cluster_of(cluster) == cluster
    return f"{re.escape(cluster)}(?:{SUFFIX}){'?' if bare_name_belongs else ''}"


def application_pattern(application: str | None) -> str:
    return f"{re.escape(application)}(?:-.*)?" if application else ".*"


def sequence_of(group: str) -> int:
    versioned = re.search(rf"{SUFFIX}\Z", group)
    return int(versioned[1]) if versioned else 0


def next_name(cluster: str, names: Sequence[str]) -> str:
    """The first free name after the last of `names`."""
    start = sequence_of(names[-1]) + 1 if names else 0
    taken = set(names)
    for step in range(SEQUENCES):
        if (name := group_name(cluster, (start + step) % SEQUENCES)) not in taken:
            return name
    raise OperationFailed("NAME_TAKEN", f"All {SEQUENCES} names in {cluster} are in use. Destroy some old groups.")


def twin_name(group: str, place: str) -> str:
    """The same in every run and plan. `place` tells apart namesakes, whose twins' alarms would share a region."""
    return _twin(group[:200], f"{place}/{group}")


def twin_target_group_name(arn: str) -> str:
    """A target group's name has at most 32 characters."""
    return _twin(target_group_name(arn)[:20].rstrip("-"), arn)


def twin_of(name: str) -> str | None:
    """The group that this one stands in for, if it has the name of a twin."""
    found = re.fullmatch(r"(.+)-twin-[0-9a-f]{6}", name)
    return found[1] if found else None


def _twin(start: str, identity: str) -> str:
    return f"{start}-twin-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"
