"""Java's `matches`, `replaceAll`, `replaceFirst` and `split`, run by RE2 and paid for from the budget."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import re2

from orchestrator.pipelines.expressions.budget import spend
from orchestrator.pipelines.expressions.java_types import Array, utf16_safe
from orchestrator.pipelines.expressions.regex_syntax import LINE_ENDS, Translation, translate
from orchestrator.pipelines.expressions.syntax import ExpressionError
from orchestrator.pipelines.expressions.values import within_limit

# At worst a search takes one step for each byte of the text and each character of the pattern.
STEPS_PER_UNIT = 16
WORK_PER_SEARCH = 15
WORK_TO_COMPILE = 10
PLAIN_PATTERN = re.compile(r"(?:\\[^\w\s]|[^\\.^$|?*+()\[\]{}])+")
REFERENCE = re.compile(r"\\(?P<escaped>.)|\$(?P<number>[0-9]+)|\$\{(?P<name>\w+)\}|(?P<text>[^\\$]+)|.", re.DOTALL)


@lru_cache(maxsize=64)
def compiled(pattern: str) -> tuple[Any, Translation]:
    translation = translate(pattern)
    options = re2.Options()
    options.log_errors, options.max_mem = False, 2 * 1024 * 1024
    try:
        return re2.compile(translation.pattern.encode(), options), translation
    except re2.error:
        raise ExpressionError(f"{pattern[:60]!r} is not a valid regular expression, or repeats too much") from None


class Search:
    """One pattern against one text. Positions count the bytes of its UTF-8, which is what RE2 reads."""

    def __init__(self, text: str, pattern: str) -> None:
        spend(WORK_TO_COMPILE * len(pattern))
        self.regex, translation = compiled(pattern)
        # Whether or not it was cached, since a replay must reach the same verdict.
        spend(WORK_TO_COMPILE * translation.size)
        if translation.has_end_anchor and text.endswith(tuple(LINE_ENDS)):
            raise ExpressionError("`$` is unclear in text that ends with a line break. Use trim() first")
        if translation.ascii_only and not text.isascii():
            raise ExpressionError(r"`\b` and `(?i)` are supported only in ASCII text")
        self.data = text.encode()
        self._has_unclear_loop = translation.has_unclear_loop
        self._steps_per_byte = translation.size * (1 + self.regex.groups // 4)
        # A search for plain text reads no further than its match.
        self._is_plain = bool(PLAIN_PATTERN.fullmatch(pattern))

    def matches(self) -> bool:
        self._pay(0)
        return self.regex.fullmatch(self.data) is not None

    def find_all(self) -> Iterator[Any]:
        if self._has_unclear_loop:
            raise ExpressionError("only `matches` can repeat a group that can match nothing, or that holds a capture")
        place = 0
        while place <= len(self.data):
            self._pay(len(self.data) if self._is_plain and place else place)
            if not (found := self.regex.search(self.data, place)):
                return
            yield found
            place = found.end()
            if found.start() == place:
                following = self.data[place : place + 4].decode(errors="ignore")[:1]
                place += len(utf16_safe(following).encode()) or 1

    def _pay(self, place: int) -> None:
        spend(WORK_PER_SEARCH + (len(self.data) - place) * self._steps_per_byte // STEPS_PER_UNIT)


def matches(text: str, pattern: str) -> bool:
    return Search(text, pattern).matches()


def replace(text: str, pattern: str, replacement: str, limit: int | None = None) -> str:
    search = Search(text, pattern)
    template = list(_template(replacement, search.regex))
    result, place = bytearray(), 0
    for found in islice(search.find_all(), limit):
        spend(2 * len(template))
        result += search.data[place : found.start()]
        for part in template:
            result += part if isinstance(part, bytes) else found.group(part) or b""
            within_limit(len(result))
        place = found.end()
    return (result + search.data[place:]).decode()


def split(text: str, pattern: str, limit: int = 0) -> Array:
    search = Search(text, pattern)
    parts, place = Array(), 0
    # An empty match at the very start makes no empty first part.
    separators = (found for found in search.find_all() if found.end())
    for found in islice(separators, limit - 1 if limit > 0 else None):
        parts.append(search.data[place : found.start()].decode())
        place = found.end()
    parts.append(search.data[place:].decode())
    while limit == 0 and place and parts and not parts[-1]:
        parts.pop()
    return parts


def _template(replacement: str, regex: Any) -> Iterator[bytes | int]:
    """A replacement's plain text, and the numbers of the groups that it refers to."""
    spend(2 * len(replacement))
    for part in REFERENCE.finditer(replacement):
        if plain := part["escaped"] or part["text"]:
            yield plain.encode()
        elif part["name"] and part["name"].encode() in regex.groupindex:
            yield regex.groupindex[part["name"].encode()]
        elif (digits := part["number"]) and int(digits[0]) <= regex.groups:
            # Java reads on for as long as the digits name a group.
            length = 1
            while length < min(len(digits), 9) and int(digits[: length + 1]) <= regex.groups:
                length += 1
            yield from (int(digits[:length]), digits[length:].encode())
        else:
            raise ExpressionError(f"`{part[0][:20]}` in the replacement names no group. Write \\$ for a dollar sign")
