"""Compares the settings of two versions without giving a secret away."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

MAX_DIFFERENCES = 50
HIDDEN = "(value hidden)"
# Their keys are anyone's choice, so a key says nothing of its value.
FREE_FORM = (".environment.", ".dockerLabels.", ".tags.")


def fingerprint(settings: Mapping[str, Any]) -> str:
    """The same for settings that differ only in how AWS lists them. It is stored, so it must never change."""
    return hashlib.sha256(json.dumps(_canonical(settings), sort_keys=True, default=str).encode()).hexdigest()[:12]


def _canonical(value: Any) -> Any:
    value = _by_name(value)
    if isinstance(value, dict):
        return {key: each for key, given in value.items() if (each := _canonical(given)) not in (None, [], {})}
    return [_canonical(each) for each in value] if isinstance(value, list) else value


def differences(before: Mapping[str, Any], after: Mapping[str, Any], shown: frozenset[str]) -> list[str]:
    """One line for each setting that differs. Any value may be a secret, so only those of `shown` keys appear."""
    lines = list(_differences(before, after, "", shown))
    if len(lines) <= MAX_DIFFERENCES:
        return lines
    # No number of variables may push a new role out of sight.
    lines.sort(key=lambda line: (line.endswith(HIDDEN), "." in line.partition(":")[0]))
    return [*lines[:MAX_DIFFERENCES], f"and {len(lines) - MAX_DIFFERENCES} more settings"]


def _differences(before: Any, after: Any, path: str, shown: frozenset[str]) -> Iterator[str]:
    before, after = _by_name(before), _by_name(after)
    if isinstance(before, dict | None) and isinstance(after, dict | None):
        for key in sorted({*(before or {}), *(after or {})}):
            yield from _differences((before or {}).get(key), (after or {}).get(key), f"{path}.{key}", shown)
    elif before != after and path.rpartition(".")[2] in shown and not any(each in f".{path}" for each in FREE_FORM):
        yield f"{path[1:]}: {_spelt(before)} -> {_spelt(after)}"
    elif before != after:
        yield f"{path[1:]}: {'added' if before is None else 'removed' if after is None else 'changed'} {HIDDEN}"


def _spelt(value: Any) -> str:
    return "none" if value in (None, "", {}) else value if isinstance(value, str) else json.dumps(value, default=str)


def _by_name(value: Any) -> Any:
    """A list of named things, such as containers or variables, as a dictionary."""
    if isinstance(value, list) and all(isinstance(each, dict) and "name" in each for each in value):
        named = {each["name"]: {key: part for key, part in each.items() if key != "name"} for each in value}
        return {name: each["value"] if list(each) == ["value"] else each for name, each in named.items()}
    return value
