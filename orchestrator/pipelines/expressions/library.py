"""Every function and method that an expression can call. Nothing else is reachable."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from orchestrator.pipelines.expressions.budget import spend
from orchestrator.pipelines.expressions.syntax import ExpressionError
from orchestrator.pipelines.expressions.values import (
    as_boolean,
    as_integer,
    as_json,
    as_literal,
    as_number,
    as_text,
    within_limit,
)

# Reading YAML is slow, and a workflow task must be brief.
MAX_YAML = 16 * 1024
# These need the running pipeline, which supplies them.
STAGE_FUNCTIONS = ("stage", "stageByRefId", "stageExists", "currentStage", "judgment", "judgement")


def read_json(text: str) -> Any:
    value = json.loads(text)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


def _read_yaml(text: str) -> Any:
    if len(text) > MAX_YAML:
        raise ExpressionError(f"#readYaml takes at most {MAX_YAML // 1024} KiB")
    # The scanner is slow for each token, and looks back over every open bracket for each.
    tokens, brackets = len(re.findall(r"[-?:,\[\]{}\n]", text)), text.count("[") + text.count("{")
    spend(1000 + 3 * len(text) + tokens * (100 + brackets // 2))
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _PayingConstructor
    try:
        value = yaml.load(text)
    except (ExpressionError, RecursionError):
        raise
    except Exception:
        # A value that does not suit its tag raises anything from KeyError to AssertionError.
        raise ExpressionError("#readYaml was not given YAML") from None
    return read_json(as_json(value))


class _PayingConstructor(SafeConstructor):
    """Pays for what each merge key copies, since mappings that merge one another double at every level."""

    def flatten_mapping(self, node: Any) -> Any:
        super().flatten_mapping(node)
        spend(10 * len(node.value))


def _last_index_of(text: str, part: str, start: int | None = None, end: int | None = None) -> int:
    """Searches forwards in the reversed text, because `str.rfind` can take quadratic time."""
    if not isinstance(part, str) or len(part) < 2:
        return text.rfind(part, start, end)
    first, last, _ = slice(start, end).indices(len(text))
    place = text[first:last][::-1].find(part[::-1])
    return -1 if place < 0 else last - place - len(part)


def _substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    if not 0 <= start <= end <= len(text):
        raise ExpressionError(f"substring({start}, {end}) is outside text of {len(text)} characters")
    return text[start:end]


def _replace(text: str, old: str, new: str) -> str:
    within_limit(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _literal_pattern(pattern: str) -> str:
    """Java takes a regular expression, but one that backtracks could stall a worker."""
    if not re.fullmatch(r"(?:\\\W|[^\\.^$|?*+()\[\]{}])+", pattern):
        raise ExpressionError("regular expressions are not supported, only plain or escaped characters")
    return re.sub(r"\\(\W)", r"\1", pattern)


def _split(text: str, pattern: str) -> list[str]:
    parts = text.split(_literal_pattern(pattern))
    while text and parts and not parts[-1]:
        parts.pop()
    return parts


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "toInt": as_integer,
    "toFloat": lambda value: float(as_number(value)),
    "toBoolean": lambda value: value != "" and as_boolean(value),
    "toLiteral": as_literal,
    "toJson": as_json,
    "readJson": read_json,
    "readYaml": _read_yaml,
    "toBase64": lambda text: base64.b64encode(as_text(text).encode()).decode(),
    "fromBase64": lambda text: base64.b64decode(text, validate=True).decode(),
    "alphanumerical": lambda text: re.sub("[^A-Za-z0-9]", "", as_text(text)),
}

_ANY: dict[str, Callable[..., Any]] = {"toString": as_text, "equals": lambda a, b: type(a) is type(b) and a == b}
_SIZED: dict[str, Callable[..., Any]] = _ANY | {"isEmpty": lambda value: not value, "size": len}
METHODS: dict[type, dict[str, Callable[..., Any]]] = {
    bool: _ANY,
    int: _ANY | {"intValue": int},
    float: _ANY | {"intValue": int},
    list: _SIZED | {"contains": lambda items, item: item in items},
    dict: _SIZED
    | {
        "containsKey": lambda entries, key: key in entries,
        "get": lambda entries, key: entries.get(key),
        "getOrDefault": lambda entries, key, default: entries.get(key, default),
        "keySet": lambda entries: list(entries),
        "values": lambda entries: list(entries.values()),
    },
    str: _SIZED
    | {
        "length": len,
        "trim": lambda text: text.strip(),
        "toLowerCase": str.lower,
        "toUpperCase": str.upper,
        "contains": lambda text, part: part in text,
        "startsWith": str.startswith,
        "endsWith": str.endswith,
        "equalsIgnoreCase": lambda text, other: text.lower() == str.lower(other),
        "indexOf": str.find,
        "lastIndexOf": _last_index_of,
        "concat": lambda text, more: text + more,
        "substring": _substring,
        "replace": _replace,
        "replaceAll": lambda text, pattern, new: _replace(text, _literal_pattern(pattern), new),
        "split": _split,
    },
}
# These look at no more than one entry, so they cost nothing however big their owner is.
CONSTANT_TIME_METHODS = frozenset({"isEmpty", "size", "length", "containsKey", "get", "getOrDefault"})
METHOD_NAMES = frozenset(name for methods in METHODS.values() for name in methods)
