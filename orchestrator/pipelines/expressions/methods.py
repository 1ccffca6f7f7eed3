"""Every method that an expression can call, each with the value that Java gives. Nothing else is reachable."""

from collections.abc import Callable
from typing import Any

from orchestrator.pipelines.expressions import regex
from orchestrator.pipelines.expressions.budget import spend_on
from orchestrator.pipelines.expressions.java_types import (
    INT_LIMIT,
    Character,
    CollectionView,
    equals,
    to_string,
    utf16_safe,
)
from orchestrator.pipelines.expressions.syntax import ExpressionError
from orchestrator.pipelines.expressions.values import within_limit

# What `trim` removes. Python's `strip` has another idea of white space.
CONTROL_CHARACTERS_AND_SPACE = "".join(map(chr, range(33)))


def last_index_of(text: str, part: str, start: int | None = None, end: int | None = None) -> int:
    """Searches forwards in the reversed text, because `str.rfind` can take quadratic time."""
    if not isinstance(part, str) or len(part) < 2:
        return text.rfind(part, start, end)
    first, last, _ = slice(start, end).indices(len(text))
    place = text[first:last][::-1].find(part[::-1])
    return -1 if place < 0 else last - place - len(part)


def substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    if not 0 <= start <= end <= len(text):
        raise ExpressionError(f"substring({start}, {end}) is outside text of {len(text)} characters")
    return text[start:end]


def replace(text: str, old: str, new: str) -> str:
    within_limit(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _index_of(text: str, part: str, start: int = 0) -> int:
    return utf16_safe(text).find(part, min(max(start, 0), len(text)))


def _last_index_from(text: str, part: str, start: int = INT_LIMIT) -> int:
    return -1 if start < 0 else last_index_of(utf16_safe(text), part, 0, start + len(part))


def _starts_with(text: str, part: str, start: int = 0) -> bool:
    return start >= 0 and (utf16_safe(text) if start else text).startswith(part, start)


def _item(items: str | list[Any], place: int) -> Any:
    if not 0 <= place < len(items):
        raise ExpressionError(f"there is no item {place} among {len(items)}")
    return items[place]


def _compare(text: str, other: str) -> int:
    pairs = zip(utf16_safe(text), utf16_safe(other), strict=False)
    return next((ord(ours) - ord(theirs) for ours, theirs in pairs if ours != theirs), len(text) - len(other))


def _equals_ignoring_case(text: str, other: str) -> bool:
    """Java changes the case of one character at a time, so 'ß' is not 'ss'."""

    def folded(character: str) -> str:
        return (character.upper() if len(character.upper()) == 1 else character).lower()[0]

    if len(text) != len(other) or (text.isascii() and other.isascii()):
        return len(text) == len(other) and text.lower() == other.lower()
    spend_on(list(text))
    return list(map(folded, text)) == list(map(folded, other))


def _place_in(items: list[Any], wanted: Any) -> int:
    return next((place for place, each in enumerate(items) if equals(each, wanted)), -1)


def _contains_all(items: list[Any], wanted: list[Any]) -> bool:
    if not isinstance(wanted, list):
        raise TypeError
    spend_on([items] * len(wanted))
    return all(_place_in(items, each) >= 0 for each in wanted)


def _sub_list(items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise ExpressionError(f"subList({start}, {end}) is outside a list of {len(items)} items")
    return items[start:end]


def _int_value(number: float) -> int:
    if not -INT_LIMIT <= number < INT_LIMIT:
        raise ExpressionError("the number is too large for intValue()")
    return int(number)


def _on_texts(method: Callable[..., Any], texts: int) -> Callable[..., Any]:
    """Holds a method of text to arguments that are text, as many as `texts`, and then whole numbers."""

    def checked(text: str, *arguments: Any) -> Any:
        if any(type(each) is not (str if place < texts else int) for place, each in enumerate(arguments)):
            raise TypeError
        return method(text, *arguments)

    return checked


_ANY: dict[str, Callable[..., Any]] = {"toString": to_string, "equals": equals}
_NUMBER = _ANY | {"intValue": _int_value}
_SIZED: dict[str, Callable[..., Any]] = _ANY | {"isEmpty": lambda value: not value, "size": len}
METHODS: dict[type, dict[str, Callable[..., Any]]] = {
    bool: _ANY,
    int: _NUMBER,
    float: _NUMBER,
    list: {
        **_SIZED,
        "contains": lambda items, item: _place_in(items, item) >= 0,
        "containsAll": _contains_all,
        "get": _item,
        "indexOf": _place_in,
        "subList": _sub_list,
    },
    dict: {
        **_SIZED,
        "containsKey": lambda entries, key: key in entries,
        "containsValue": lambda entries, value: _place_in(list(entries.values()), value) >= 0,
        "get": lambda entries, key: entries.get(key),
        "getOrDefault": lambda entries, key, default: entries.get(key, default),
        "keySet": lambda entries: CollectionView(entries),
        "values": lambda entries: CollectionView(entries.values()),
    },
    str: {
        **_SIZED,
        "length": lambda text: len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2,
        "trim": lambda text: text.strip(CONTROL_CHARACTERS_AND_SPACE),
        "toLowerCase": str.lower,
        "toUpperCase": str.upper,
        "contains": lambda text, part: part in text,
        "startsWith": _on_texts(_starts_with, 1),
        "endsWith": lambda text, part: text.endswith(part),
        "equalsIgnoreCase": _on_texts(_equals_ignoring_case, 1),
        "compareTo": _on_texts(_compare, 1),
        "indexOf": _on_texts(_index_of, 1),
        "lastIndexOf": _on_texts(_last_index_from, 1),
        "charAt": _on_texts(lambda text, place: Character(_item(utf16_safe(text), place)), 0),
        "concat": lambda text, more: text + more,
        "substring": lambda text, *bounds: substring(utf16_safe(text), *bounds),
        "replace": _on_texts(lambda text, old, new: replace(text if old else utf16_safe(text), old, new), 2),
        "matches": _on_texts(regex.matches, 1),
        "replaceAll": _on_texts(lambda text, pattern, new: regex.replace(text, pattern, new), 2),
        "replaceFirst": _on_texts(lambda text, pattern, new: regex.replace(text, pattern, new, limit=1), 2),
        "split": _on_texts(regex.split, 1),
    },
}
# These look at no more than one entry, so they cost nothing however big their owner is.
CONSTANT_TIME_METHODS = frozenset({"isEmpty", "size", "length", "containsKey", "get", "getOrDefault"})
# The first argument of each is a regular expression.
PATTERN_METHODS = frozenset({"matches", "replaceAll", "replaceFirst", "split"})
METHOD_NAMES = frozenset(name for methods in METHODS.values() for name in methods)
