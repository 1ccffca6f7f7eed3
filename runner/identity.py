"""Who is asking, and whether a policy's list of names takes them in."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool

GROUP = "group:"
# What the command line adds to a name in a CI job.
CI_JOB = re.compile(r" \((github|gitlab|jenkins) .*")


class Identity(BaseModel):
    """A person or a CI job: `ana@example.com`, `github:acme/shop`."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    name: Annotated[str, Field(min_length=1, max_length=300)]
    groups: Annotated[list[Annotated[str, Field(max_length=300)]], Field(max_length=1000)] = []
    # Whether `cloudops serve` vouched for it. Only then do the groups count.
    verified: StrictBool = False


def identity_of(vouched: Identity | None, typed: str | None) -> Identity:
    """The identity that a request or decision carries, or else the name that its sender typed."""
    return vouched or Identity(name=(typed or "").strip()[:300] or "unknown")


def asker(actor: str, verified: bool) -> str:
    return actor if verified else f"{actor} (unverified)"


def person(name: str) -> str:
    """Reduces a name to the person behind it, ignoring case and the CI job that they act through."""
    return CI_JOB.sub("", unicodedata.normalize("NFKC", name).casefold())


def matches(who: Identity, patterns: Iterable[str]) -> bool:
    """Whether any pattern names them or, after `group:`, one of their groups. Case is ignored, and `*` is any text."""
    groups = who.groups if who.verified else []
    for pattern in patterns:
        wanted = _lower_ascii(pattern)
        # Not `person`: two accounts of an issuer must not pass for one because their names look alike.
        names = groups if wanted.startswith(GROUP) else [who.name if who.verified else CI_JOB.sub("", who.name)]
        glob = re.sub(r"[\[?]", r"[\g<0>]", wanted.removeprefix(GROUP))
        if any(fnmatchcase(_lower_ascii(name), glob) for name in names):
            return True
    return False


def matches_exactly(pattern: str, text: str) -> bool:
    """Case counts, and `*` is any text."""
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), text))


def _lower_ascii(text: str) -> str:
    return text.encode(errors="replace").lower().decode()
