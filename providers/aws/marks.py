"""How a server group's marks are kept in its tags, on EC2 and on ECS."""

import re
from collections.abc import Mapping
from typing import ClassVar

from providers.aws.steps import Write
from providers.outcomes import Change

MARK_PREFIX = "cloudops:mark:"
# AWS allows 50. The run's own tag takes one, and ECS needs another to disable a service.
TAGS_BESIDE_OURS = 48


def marks_in(tags: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(MARK_PREFIX): value for key, value in tags.items() if value and is_mark(key)}


def is_mark(tag: str) -> bool:
    return tag.startswith(MARK_PREFIX)


def as_tags(marks: Mapping[str, str]) -> dict[str, str]:
    """Spells the marks as tags. A character that ECS would refuse becomes an underscore."""
    return {MARK_PREFIX + key: re.sub(r"[^\w +\-=.:/@]", "_", value)[:256] for key, value in marks.items()}


def with_marks(tags: Mapping[str, str], marks: Mapping[str, str]) -> dict[str, str]:
    """The tags of a new group. It goes without its marks if there is no room for them."""
    return {**tags, **(as_tags(marks) if len(tags) + len(marks) <= TAGS_BESIDE_OURS else {})}


class MarksWrite(Write[None]):
    only_marks: ClassVar[bool] = True

    group: str
    marks: dict[str, str]
    removed: list[str] = []

    def change(self) -> Change:
        # Values are left out: they hold times and names, and the plan of a change should read the same each time.
        parts = [f"{verb} {', '.join(keys)}" for verb, keys in (("set", self.marks), ("removed", self.removed)) if keys]
        return self.at.change("serverGroupTags", self.group, f"marks: {'; '.join(parts)}")
