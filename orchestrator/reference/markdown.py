"""What the pages have in common."""

import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def glossary(file: str) -> dict[str, dict[str, list[str]]]:
    """One of the TOML files in this folder: by heading, then by name, the other cells of a row."""
    return tomllib.loads(Path(__file__).with_name(file).read_text(encoding="utf-8"))


def sections(file: str, level: str, headings: Sequence[str]) -> Iterator[str]:
    for heading, entries in glossary(file).items():
        yield f"{level} {heading}"
        yield table(headings, ([f"`{name}`", *cells] for name, cells in entries.items()))
