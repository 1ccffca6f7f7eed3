"""Picks a service's groups out of a region's names, or the names that may have been meant."""

import re
from collections.abc import Iterable

from pydantic import BaseModel

from providers.suggestions import close_names

SUGGESTIONS = 3
# Out of 100. It lets a slip of two letters through, and a name that is part of another.
LIKENESS = 75


class NameSearch(BaseModel):
    service: str
    # Matches the names of the service's groups.
    pattern: str
    # Matches the ending that a group's name has and its service's lacks.
    suffix: str

    def among(self, names: Iterable[str]) -> "NamesFound":
        listed = list(names)
        if groups := sorted(name for name in listed if re.fullmatch(self.pattern, name)):
            return NamesFound(groups=groups)
        services = sorted({re.sub(rf"{self.suffix}\Z", "", name) for name in listed})
        return NamesFound(near=close_names(self.service, services, likeness=LIKENESS, or_part=True)[:SUGGESTIONS])


def no_such_service(service: str, where: str, near: Iterable[str]) -> str:
    choices = list(dict.fromkeys(near))[:SUGGESTIONS]
    advice = f"Did you mean {' or '.join(choices)}?" if choices else "`cloudops clusters` lists the services."
    return f"There is no service {service} in {where}. {advice}"


class NamesFound(BaseModel):
    groups: list[str] = []
    near: list[str] = []
    # On ECS, those that have any of the groups.
    ecs_clusters: list[str] = []
