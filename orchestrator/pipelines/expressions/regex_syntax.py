"""Translates a Java regular expression for RE2, whose time is linear in the text.

Only what means the same in both is let through. Anything else is refused, so that no answer differs from Java's.
"""

import re
from dataclasses import dataclass

from orchestrator.pipelines.expressions.syntax import ExpressionError

MAX_PATTERN_LENGTH = 1000
# In characters to match, with each repetition written out.
MAX_SIZE = 5000

LINE_ENDS = "\n\r\x85\u2028\u2029"
SPACE = r"\t-\r "
# As they are written inside brackets.
CLASSES = {
    **{rf"\{letter}": rf"\{letter}" for letter in "dDwW"},
    r"\s": SPACE,
    r"\S": r"\x00-\x08\x0e-\x1f!-\x{10ffff}",
    **{
        rf"\p{{{name}}}": f"[:{name.lower()}:]"
        for name in ("Lower", "Upper", "Alpha", "Digit", "Alnum", "Punct", "XDigit", "Space", "Blank", "ASCII")
    },
}
CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
ASSERTIONS = {"^": "^", "$": "$", r"\A": r"\A", r"\z": r"\z", r"\Z": r"\z", r"\b": r"\b", r"\B": r"\B"}
ESCAPE = r"\\(?:p\{\w+\}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)"
TOKEN = re.compile(
    rf"""(?P<quoted>\\Q.+?(?:\\E|\Z))
    |(?P<set>\[(?:\\.|[^\\\[\]])++\])
    |(?P<open>\((?!\?)|\(\?:|\(\?<[A-Za-z][A-Za-z0-9]*>)
    |(?P<repeat>(?:[*+?]|\{{(?P<least>[0-9]{{1,4}})(?:,(?P<most>[0-9]{{0,4}}))?\}})\??)
    |(?P<other>{ESCAPE}|[^\\\[{{(])""",
    re.VERBOSE | re.DOTALL,
)
SET_ITEM = re.compile(f"{ESCAPE}|.", re.DOTALL)
FLAGS = re.compile(r"\(\?([is]{1,2})\)")


@dataclass(frozen=True)
class Translation:
    pattern: str
    size: int
    # Java's `$` also matches before a final line break, and RE2's does not.
    has_end_anchor: bool
    # Beyond ASCII, the two disagree on `\b` and on ignoring case.
    ascii_only: bool
    # It repeats a group that can match nothing, or that holds a capture. The two then agree only on whole matches.
    has_unclear_loop: bool


@dataclass
class _Group:
    """What is known of a group while its inside is being read."""

    size: int = 0
    # Whether an earlier alternative, and the present one short of its last item, can match nothing.
    has_empty_branch: bool = False
    empty_so_far: bool = True
    # The last item, while a repetition may still follow it.
    last_size: int = 0
    last_may_be_empty: bool = True
    last_captures: bool = False
    captures_inside: bool = False
    captures: bool = False
    has_unclear_loop: bool = False

    def add(self, size: int, may_be_empty: bool = False, captures: bool = False) -> None:
        self.empty_so_far &= self.last_may_be_empty
        self.size += size
        self.last_size, self.last_may_be_empty, self.last_captures = size, may_be_empty, captures

    def end_branch(self) -> None:
        self.has_empty_branch |= self.empty_so_far and self.last_may_be_empty
        self.empty_so_far, self.last_size, self.last_may_be_empty = True, 0, True

    def repeat(self, least: int, most: int | None) -> None:
        if not self.last_size:
            raise _unsupported("a repetition of a repetition, or of nothing,")
        self.has_unclear_loop |= most != 1 and (self.last_may_be_empty or self.last_captures)
        self.size += self.last_size * max(least, most or 1)
        self.last_size, self.last_may_be_empty = 0, self.last_may_be_empty or least == 0


def translate(java: str) -> Translation:
    if len(java) > MAX_PATTERN_LENGTH:
        raise ExpressionError(f"a regular expression may have at most {MAX_PATTERN_LENGTH} characters")
    flagged = FLAGS.match(java)
    flags, place = (flagged[1], flagged.end()) if flagged else ("", 0)
    parts, groups = ["(?i)" if "i" in flags else ""], [_Group()]
    while place < len(java):
        if not (token := TOKEN.match(java, place)):
            raise _unsupported(f"`{java[place : place + 4]}`")
        parts.append(_translated(token, groups, dot_matches_all="s" in flags))
        place = token.end()
    if len(groups) > 1:
        raise ExpressionError("the regular expression has a `(` that is never closed")
    if groups[0].size > MAX_SIZE:
        raise ExpressionError("the regular expression repeats too much")
    if "i" in flags and (not java.isascii() or re.search(r"\\[uxp]", java)):
        raise _unsupported("ignoring the case of more than plain ASCII")
    return Translation(
        "".join(parts),
        groups[0].size + 1,
        has_end_anchor="$" in parts or r"\Z" in java,
        ascii_only="i" in flags or r"\b" in parts or r"\B" in parts,
        has_unclear_loop=groups[0].has_unclear_loop,
    )


def _translated(token: re.Match[str], groups: list[_Group], dot_matches_all: bool) -> str:
    text, group = token[0], groups[-1]
    if token["quoted"]:
        characters = text[2:].removesuffix(r"\E")
        for _ in characters:
            group.add(1)
        return "".join(map(_literal, characters))
    if token["open"]:
        groups.append(_Group(captures=text != "(?:"))
        return text.replace("(?<", "(?P<")
    if token["repeat"]:
        if token["least"]:
            least = int(token["least"])
            group.repeat(least, least if token["most"] is None else int(token["most"]) if token["most"] else None)
            return re.sub(r"\b0+(?=[0-9])", "", text)
        group.repeat(int(text[0] == "+"), 1 if text[0] == "?" else None)
        return text
    if text == ")":
        if len(groups) == 1:
            raise ExpressionError("the regular expression has a `)` that nothing opened")
        groups.pop().end_branch()
        groups[-1].add(group.size + 1, group.has_empty_branch, group.captures_inside)
        groups[-1].has_unclear_loop |= group.has_unclear_loop
        groups[-1].captures_inside |= group.captures or group.captures_inside
        return text
    if text == "|":
        group.end_branch()
        group.size += 1
        return text
    if text in ASSERTIONS:
        group.add(1, may_be_empty=True)
        return ASSERTIONS[text]
    group.add(1)
    if token["set"]:
        return _set(text)
    if text == ".":
        return "(?s:.)" if dot_matches_all else f"[^{''.join(map(_literal, LINE_ENDS))}]"
    return f"[{CLASSES[text]}]" if text in CLASSES else _literal(_character(text))


def _set(text: str) -> str:
    if "&&" in text:
        raise _unsupported("`&&`")
    negated = text.startswith("[^")
    items, parts = SET_ITEM.findall(text[1 + negated : -1]), []
    while items:
        first = items.pop(0)
        if first in CLASSES:
            parts.append(CLASSES[first])
        elif len(items) > 1 and items[0] == "-":
            parts.append(f"{_literal(_character(first))}-{_literal(_character(items[1]))}")
            del items[:2]
        else:
            parts.append(_literal(_character(first)))
    if not parts:
        raise _unsupported(f"`{text}`")
    return f"[{'^' * negated}{''.join(parts)}]"


def _character(token: str) -> str:
    """The one character that a token stands for."""
    if len(token) == 1:
        return token
    if token[1] in "xu" and len(token) > 2 and not 0xD800 <= int(token[2:], 16) <= 0xDFFF:
        return chr(int(token[2:], 16))
    if len(token) == 2 and (token[1] in CONTROLS or not token[1].isalnum()):
        return CONTROLS.get(token[1], token[1])
    raise _unsupported(f"`{token}`")


def _literal(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"


def _unsupported(what: str) -> ExpressionError:
    return ExpressionError(f"{what} is not supported in regular expressions")
