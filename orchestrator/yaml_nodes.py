"""Parses YAML into nodes, in time that grows no faster than the text.

It takes two parsers to read what people write. libyaml, through PyYAML, refuses a few forms of YAML 1.2, such as a dot
in an anchor's name. ruamel.yaml reads those, but refuses a tab between or after words, and is 35 times slower.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import yaml

from runner.limits import MAX_DEPTH

CORE_TAG = "tag:yaml.org,2002:"
# Past this size ruamel.yaml can take more than a second.
MAX_SECOND_READING_BYTES = 48 * 1024


@dataclass(slots=True)
class Node:
    """A scalar, a sequence or a mapping. An alias is the very node that it names, so nodes can form a cycle."""

    kind: Literal["scalar", "sequence", "mapping"]
    line: int
    # None unless the text gives one.
    tag: str | None
    text: str = ""
    # Whether a scalar has neither quotes nor a block indicator.
    plain: bool = False
    # A sequence's items, or a mapping's keys and values in turn.
    children: "list[Node] | tuple[()]" = ()

    @property
    def is_merge_key(self) -> bool:
        return self.tag == f"{CORE_TAG}merge" or (self.plain and self.tag is None and self.text == "<<")

    def pairs(self) -> Iterable[tuple["Node", "Node"]]:
        return zip(self.children[::2], self.children[1::2], strict=True)


def parse_yaml(data: bytes) -> list[Node]:
    """Returns each document's root. Raises ValueError for bad syntax, and RecursionError for too deep a nesting."""
    try:
        return _composed(yaml.parse(data, yaml.CSafeLoader))
    except yaml.YAMLError as error:
        if "nesting depth" in str(error):
            raise RecursionError from None
        refusals: list[Exception] = [error]
    if len(data) <= MAX_SECOND_READING_BYTES:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            return _composed(YAML(typ="safe", pure=True).parse(data))
        except (YAMLError, AssertionError, OverflowError) as error:
            # The last two are for a version of YAML, or an escape, that does not exist.
            refusals.append(error)
    # Text that is copied from a web page has these. They cannot be seen, and the parsers stop at a later line.
    before, pasted, _ = data.partition(":\N{NO-BREAK SPACE}".encode())
    advice = f", and line {len((before + pasted).splitlines())} has a no-break space after a colon" if pasted else ""
    # The parser that stopped first may have stopped at valid YAML.
    raise ValueError(_in_words(max(refusals, key=_line_of)) + advice)


def _line_of(error: Exception) -> int:
    mark = getattr(error, "problem_mark", None)
    return mark.line + 1 if mark else 0


def _in_words(error: Any) -> str:
    if not (line := _line_of(error)):
        return str(error).partition("\n")[0]
    if "cannot start any token" in str(error):
        return f"found a tab in the indentation, or a ` or @ that needs quotes, at line {line}"
    return f"{' '.join(filter(None, [error.problem, error.context]))} at line {line}"


def _composed(events: Iterable[Any]) -> list[Node]:
    """Takes either parser's events. Their own composers would not say which tags the text gave, and have no limit."""
    roots: list[Node] = []
    unclosed = [roots]
    anchors: dict[str, Node] = {}
    for event in events:
        name, line = type(event).__name__, event.start_mark.line + 1
        if name == "ScalarEvent":
            node = Node("scalar", line, _tag(event), event.value, plain=not event.style)
            unclosed[-1].append(node)
        elif name in ("SequenceStartEvent", "MappingStartEvent"):
            if len(unclosed) > MAX_DEPTH * 2:
                # Merge keys nest in the text and not in the data, so the exact limit is the caller's to apply.
                raise RecursionError
            children: list[Node] = []
            node = Node("mapping" if name == "MappingStartEvent" else "sequence", line, _tag(event), children=children)
            unclosed[-1].append(node)
            unclosed.append(children)
        else:
            if name in ("SequenceEndEvent", "MappingEndEvent"):
                unclosed.pop()
            elif name == "AliasEvent":
                if event.anchor not in anchors:
                    raise ValueError(f"found undefined alias {event.anchor[:100]!r} at line {line}")
                unclosed[-1].append(anchors[event.anchor])
            continue
        if event.anchor:
            anchors[event.anchor] = node
    return roots


def _tag(event: Any) -> str | None:
    return None if event.tag in (None, "!") else str(event.tag)
