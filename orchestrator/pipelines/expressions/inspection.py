"""What can be known of an expression before it is evaluated."""

from dataclasses import dataclass, field
from typing import Any

from lark import Tree

from orchestrator.pipelines.expressions.library import FUNCTIONS, STAGE_FUNCTIONS
from orchestrator.pipelines.expressions.methods import METHOD_NAMES, PATTERN_METHODS
from orchestrator.pipelines.expressions.regex_syntax import translate
from orchestrator.pipelines.expressions.run_functions import RUN_FUNCTIONS
from orchestrator.pipelines.expressions.syntax import ExpressionError, blame, parse, string_of

FUNCTION_NAMES = frozenset([*FUNCTIONS, *STAGE_FUNCTIONS, *RUN_FUNCTIONS])


@dataclass
class Uses:
    # The paths, such as ("parameters", "size") or ("#stage", "Bake", "status"), that it reads with no default.
    paths: list[tuple[str, ...]] = field(default_factory=list)
    optional_paths: list[tuple[str, ...]] = field(default_factory=list)
    # (function, argument) for each stage that it names.
    stages: list[tuple[str, str]] = field(default_factory=list)


def inspect(source: str) -> Uses:
    """Raises ExpressionError if it could never be evaluated."""
    uses = Uses()
    try:
        _visit(parse(source), uses, optional=False)
    except ExpressionError as error:
        raise blame(source, error) from None
    uses.paths = [path for path in uses.paths if path not in uses.optional_paths]
    return uses


def _visit(node: Any, uses: Uses, optional: bool) -> None:
    if not isinstance(node, Tree):
        return
    rule = node.data
    children: list[Any] = node.children
    if path := _path(node):
        if path[0].startswith("#"):
            uses.stages.append((path[0][1:], path[1]))
        safe = any(each.children[0] == "?." for each in node.find_data("dot"))
        (uses.optional_paths if optional or safe else uses.paths).append(path)
        return
    if rule == "bare_call" or (rule == "function" and children[0][1:] not in FUNCTION_NAMES):
        raise ExpressionError(f"{children[0]}() is not supported")
    if rule == "variable" and children[0] not in ("#this", "#root"):
        raise ExpressionError(f"{children[0]} is not known")
    if rule == "method" and children[2] not in METHOD_NAMES:
        raise ExpressionError(f"the method {children[2]}() is not supported")
    if (pattern := _pattern(node)) is not None:
        translate(pattern)
    last = string_of(children[-1]) if children else None
    if rule == "function" and children[0][1:] in STAGE_FUNCTIONS and last is not None:
        uses.stages.append((children[0][1:], last))
    if rule == "method" and children[2] == "containsKey" and last is not None and (owner := _path(children[0])):
        uses.optional_paths.append((*owner, last))
    against_null = rule == "binary" and "null" in (children[0].data, children[2].data)
    guards_first = rule == "default" or (rule == "method" and children[1].children[0] == "?.")
    for place, child in enumerate(children[:1] if rule == "selection" else children):
        _visit(child, uses, optional or against_null or (guards_first and place == 0))
    if rule == "selection":
        # Names in there are the item's, not the pipeline's.
        _visit(children[2], Uses(stages=uses.stages), optional)


def _pattern(node: Any) -> str | None:
    """The regular expression that the node uses, if it is written out."""
    if node.data == "binary" and node.children[1].children[0].lower() == "matches":
        return string_of(node.children[2])
    takes_one = node.data == "method" and node.children[2] in PATTERN_METHODS and len(node.children) > 3
    return string_of(node.children[3]) if takes_one else None


def _path(node: Any) -> tuple[str, ...] | None:
    if node.data == "name":
        return (str(node.children[0]),)
    if node.data == "function" and node.children[0] in ("#stage", "#stageByRefId") and len(node.children) == 2:
        named = string_of(node.children[1])
        return None if named is None else (str(node.children[0]), named)
    if node.data not in ("property", "index"):
        return None
    key = str(node.children[2]) if node.data == "property" else string_of(node.children[1])
    owner = _path(node.children[0])
    return (*owner, key) if owner and key is not None else None
