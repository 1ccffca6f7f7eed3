"""Replaces ${var.NAME} in a document. Any other ${...} is a shell's or a program's, and stays."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

REFERENCE = re.compile(r"\$\{\s*var\.([^{}]*)\}")
# All that a request may hold.
MAX_FILLED_IN = 256 * 1024


def variables_problem(document: Any, variables: Mapping[str, str]) -> str | None:
    """A sentence that says why the document's variables cannot be replaced."""
    names = list(_names_in(document))
    if unknown := sorted(set(names) - set(variables)):
        listed = ", ".join(f"${{var.{name[:100]}}}" for name in unknown[:20])
        return f"{listed} {'has' if len(unknown) == 1 else 'have'} no value. Give --var NAME=VALUE, or variables."
    if sum(len(variables[name]) for name in names) > MAX_FILLED_IN:
        return f"the variables' values come to over {MAX_FILLED_IN // 1024} KiB. Make them smaller."
    return None


def with_variables(document: Any, variables: Mapping[str, str]) -> Any:
    """It works on parsed text, so no value can add a field, whatever quotes it holds."""
    if isinstance(document, str):
        return REFERENCE.sub(lambda found: variables.get(found[1].rstrip(), found[0]), document)
    if isinstance(document, dict):
        return {with_variables(key, variables): with_variables(each, variables) for key, each in document.items()}
    return [with_variables(each, variables) for each in document] if isinstance(document, list) else document


def _names_in(document: Any) -> Iterator[str]:
    if isinstance(document, str):
        yield from map(str.rstrip, REFERENCE.findall(document))
    elif isinstance(document, dict | list):
        for each in [*document, *document.values()] if isinstance(document, dict) else document:
            yield from _names_in(each)
