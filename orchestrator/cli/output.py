"""Everything that is printed goes through here, so that no one's text can drive a terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from orchestrator.cli import catalogue
from orchestrator.cli.variables import is_standalone

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
VerboseFlag = Annotated[bool, typer.Option("--verbose", "-v", help="Show every write.")]


def plain(text: object) -> str:
    """One line, with control and direction characters spelt out."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in str(text))


def _for_this_session(line: str) -> str:
    """A command that is suggested under --standalone would reach another Temporal without the flag, or none."""
    if not is_standalone():
        return line
    clients = "|".join(name for name in catalogue.SUMMARIES if name not in catalogue.NOT_CLIENTS)
    return re.sub(rf"(^ *|`|: )cloudops (?=({clients})\b(?! validate))", r"\1cloudops --standalone ", line)


def show(*lines: object) -> None:
    """The answer, on stdout."""
    for line in lines:
        print(_for_this_session(plain(line)), flush=True)


def tell(*lines: object) -> None:
    """Progress and complaints, on stderr."""
    for line in lines:
        print(_for_this_session(plain(line)), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(document), indent=2), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lays rows out in columns.

    Never wraps or cuts a cell, so that ids can be copied and lines can be searched.
    """
    cells = [[plain("-" if cell is None else cell) for cell in row] for row in [headings, *rows]]
    widths = [max(len(row[column]) for row in cells) for column in range(len(headings))]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def on_terminal() -> bool:
    """Whether there is someone to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def agrees(question: str) -> bool:
    print(f"{plain(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
