"""Finds the expressions in a text and parses them."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

MAX_LENGTH = 4096
MAX_NESTING = 60

GRAMMAR = r"""
?start: or | or "?" start ":" start -> choice | or "?:" start -> default
?or: and | or ("||" | "or"i) and -> either
?and: comparison | and ("&&" | "and"i) comparison -> both
?comparison: sum | sum comparator sum -> binary
?sum: product | sum adder product -> binary
?product: power | product multiplier power -> binary
?power: unary | unary raiser unary -> binary
?unary: path | ("!" | "not"i) unary -> negation | "-" unary -> minus | "+" unary -> plus
?path: atom
    | path dot NAME -> property
    | path dot NAME "(" _items? ")" -> method
    | path "[" start "]" -> index
    | path SELECT start "]" -> selection
?atom: STRING -> string
    | NUMBER -> number
    | "true"i -> true
    | "false"i -> false
    | "null"i -> null
    | NAME -> name
    | NAME "(" _items? ")" -> bare_call
    | VARIABLE -> variable
    | VARIABLE "(" _items? ")" -> function
    | "(" start ")"
    | "{" _items? "}" -> array
    | "{" (":" | pair ("," pair)*) "}" -> object
pair: atom ":" start
_items: start ("," start)*
!comparator: "==" | "!=" | "<" | "<=" | ">" | ">=" | "eq"i | "ne"i | "lt"i | "le"i | "gt"i | "ge"i
    | "matches"i | "between"i
!adder: "+" | "-"
!multiplier: "*" | "/" | "%" | "div"i | "mod"i
!raiser: "^"
!dot: "." | "?."
SELECT: /\??\.[?!^$]\[/
NAME: /[A-Za-z_][A-Za-z0-9_]*/
VARIABLE: /#[A-Za-z_][A-Za-z0-9_]*/
STRING: /'(?:[^']|'')*'/ | /"(?:[^"]|"")*"/
NUMBER: /0x[0-9a-f]{1,15}l?|[0-9]{1,18}(l(?![te])|(\.[0-9]{1,18})?(e[+-]?[0-9]{1,2})?(f|d(?!i))?)/i
%ignore /\s+/
"""
QUOTED = r"""'[^']*'|"[^"]*\""""
QUOTED_OR_BRACE = re.compile(f"{QUOTED}|[{{}}]")
JAVA = re.compile(r"\bnew\s+[\w.]+|\bT\s*\(|\sinstanceof\b")

Node = Tree[Token]


class ExpressionError(Exception):
    """The expression cannot be parsed, or has no value."""


class Ternary(str):
    """The source of the expression that a condition comes to. `written` is the condition as its author wrote it."""

    written: str


def blame(source: str, error: object) -> ExpressionError:
    """An error that begins by showing the expression."""
    shown = source.written[:100] if isinstance(source, Ternary) else f"${{{source[:100]}}}"
    return ExpressionError(f"{shown}: {error}")


@cache
def parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr")


def parse(source: str) -> Node:
    # A long expression's tree takes a megabyte, so few of those are kept.
    return _parse_short(source) if len(source) <= 200 else _parse_long(source)


def _parse(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise ExpressionError(f"it is over {MAX_LENGTH} characters long")
    if java := JAVA.search(re.sub(QUOTED, "''", source)):
        raise ExpressionError(f"`{java[0].strip()}` needs Java, which is not available")
    try:
        tree = parser().parse(source)
    except UnexpectedInput as error:
        ended = getattr(error, "token", None) is not None and error.token.type == "$END"  # type: ignore[attr-defined]
        where = "it ends too soon" if ended else f"syntax error at character {(error.pos_in_stream or 0) + 1}"
        raise ExpressionError(where) from None
    level = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise ExpressionError(f"it is nested more than {MAX_NESTING} deep")
    return tree


_parse_short = lru_cache(maxsize=2048)(_parse)
_parse_long = lru_cache(maxsize=64)(_parse)


def split(text: str) -> list[str]:
    """Splits a text into plain text at the even places and the source of an expression at each odd one."""
    parts, position = [], 0
    while (opening := text.find("${", position)) >= 0:
        depth = 0
        for found in QUOTED_OR_BRACE.finditer(text, opening + 1):
            depth += {"{": 1, "}": -1}.get(found[0], 0)
            if depth == 0:
                break
        else:
            raise ExpressionError(f"{text[opening:][:60]} has no closing brace. For a literal, write ${{'${{'}}")
        parts += [text[position:opening], text[opening + 2 : found.start()]]
        position = found.end()
    return [*parts, text[position:]]


def condition_source(text: str) -> str:
    """One expression for a condition, written with `${}` or without.

    Spinnaker pastes the values into `'${a}' == 'b'` and evaluates the result. Here they stay values.
    """
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"{text[:100]}: it is over {MAX_LENGTH} characters long")
    source, quote = "", None
    for place, part in enumerate(split(text)):
        if place % 2:
            parse(part)
            source += f"{quote} + ({part}) + {quote}" if quote else f"#toLiteral({part})"
            continue
        source += part
        for character in re.findall("['\"]", part):
            quote = None if character == quote else quote or character
    condition = Ternary(source)
    condition.written = text
    return condition


def texts_in(value: Any) -> Iterator[str]:
    """Every string, key or value, that holds an expression."""
    if isinstance(value, str) and "${" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from texts_in(each)


def has_expression(value: Any) -> bool:
    return next(texts_in(value), None) is not None


def string_of(node: Any) -> str | None:
    """The text of a string literal."""
    if not isinstance(node, Tree) or node.data != "string":
        return None
    token = str(node.children[0])
    return token[1:-1].replace(token[0] * 2, token[0])
