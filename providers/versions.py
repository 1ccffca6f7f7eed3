"""What every provider can say about the version that a group runs, and about why one did not start."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from providers.server_groups import Image

LOG_LINES = 20
LOG_LINE_LENGTH = 500
MAX_DIFFERENCES = 50


class Version(BaseModel):
    """All that instances are made from: a launch template's version, or a task definition."""

    # Finds it again, and fits in a tag.
    reference: str
    image: Image
    # What the image's tag stood for, where the platform says.
    digest: str | None = None
    # The container that the image belongs to.
    container: str | None = None

    def is_called(self, name: str) -> bool:
        """Whether `name` is its image's id, name, address or digest."""
        by_digest = self.digest is not None and name.rpartition("@")[2] == self.digest
        return by_digest or name in (self.image.id, self.image.name)

    @property
    def identity(self) -> str:
        """The same in every region that runs this image."""
        return self.digest or self.image.name


class RunningVersion(Version):
    # Whether every instance has this image, and so will the next to launch.
    uniform: bool


class LogExcerpt(BaseModel):
    """Where to read what a task or an instance printed."""

    source: str
    reason: str | None = None
    # A shell command that prints the log.
    command: str | None = None
    lines: list[str] = []

    def __str__(self) -> str:
        stopped = f"{self.source} stopped: {self.reason.rstrip('.')}." if self.reason else f"{self.source} failed."
        return f"{stopped} Its log: {self.command}" if self.command else f"{stopped} It has no log that we can name."


def last_lines(lines: Iterable[str]) -> list[str]:
    return [line[:LOG_LINE_LENGTH] for line in list(lines)[-LOG_LINES:]]


def differences(before: Mapping[str, Any], after: Mapping[str, Any], shown: frozenset[str]) -> list[str]:
    """One line for each setting that differs. Any value may be a secret, so only those of `shown` keys appear."""
    return list(_differences(before, after, "", shown))[:MAX_DIFFERENCES]


def _differences(before: Any, after: Any, path: str, shown: frozenset[str]) -> Iterator[str]:
    before, after = _by_name(before), _by_name(after)
    if isinstance(before or {}, dict) and isinstance(after or {}, dict):
        for key in sorted({*(before or {}), *(after or {})}):
            yield from _differences((before or {}).get(key), (after or {}).get(key), f"{path}.{key}", shown)
    elif before != after and path.rpartition(".")[2] in shown and ".environment." not in path:
        yield f"{path[1:]}: {before or 'none'} -> {after or 'none'}"
    elif before != after:
        yield f"{path[1:]}: {'added' if before is None else 'removed' if after is None else 'changed'} (value hidden)"


def _by_name(value: Any) -> Any:
    """A list of named things, such as containers or variables, as a dictionary."""
    if isinstance(value, list) and all(isinstance(each, dict) and "name" in each for each in value):
        named = {each["name"]: {key: part for key, part in each.items() if key != "name"} for each in value}
        return {name: each["value"] if list(each) == ["value"] else each for name, each in named.items()}
    return value
