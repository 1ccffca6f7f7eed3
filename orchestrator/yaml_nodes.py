"""Parses YAML into nodes, in time that grows no faster than the text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import yaml

from runner.limits import MAX_DEPTH

CORE_TAG = "tag:yaml.org,2002:"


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
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error):
            raise RecursionError from None
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if "cannot start any token" in str(error):
            raise ValueError(f"found a tab in the indentation, or a ` or @ that needs quotes,{where}") from None
        raise ValueError(" ".join(filter(None, [error.problem, error.context])) + where) from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None


def _composed(events: Iterable[Any]) -> list[Node]:
    """PyYAML's own composer would not say which tags the text gave, and it recurses without a limit."""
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
