"""Reads a composite alarm's rule (botocore, PutCompositeAlarm.AlarmRule)."""

import re
from collections.abc import Callable

from moto.cloudwatch.exceptions import ValidationError

TOKEN = re.compile(
    r'\s*(?:(ALARM|OK|INSUFFICIENT_DATA)\s*\(\s*(?:"([^"]*)"|([^)]*?))\s*\)|(AND|OR|NOT|TRUE|FALSE|[()]))'
)
MOST_ELEMENTS = 500


def children(rule: str) -> list[str]:
    """The names of the alarms that the rule refers to."""
    return [_name(found) for found in TOKEN.finditer(rule) if found[1]]


def holds(rule: str, state_of: Callable[[str], str]) -> bool:
    words = [found[4] or str(state_of(_name(found)) == found[1]).upper() for found in TOKEN.finditer(rule)]
    invalid = ValidationError("Error in AlarmRule: it is not a valid expression.")
    if TOKEN.sub("", rule).strip() or words.count("(") + words.count("NOT") > MOST_ELEMENTS // 2:
        raise invalid
    words.reverse()

    def takes(word: str) -> bool:
        return words[-1:] == [word] and bool(words.pop())

    def either() -> bool:
        value = both()
        while takes("OR"):
            value |= both()
        return value

    def both() -> bool:
        value = single()
        while takes("AND"):
            value &= single()
        return value

    def single() -> bool:
        if takes("NOT"):
            return not single()
        if takes("("):
            value = either()
            if takes(")"):
                return value
        elif words[-1:] in (["TRUE"], ["FALSE"]):
            return words.pop() == "TRUE"
        raise invalid

    value = either()
    if words:
        raise invalid
    return value


def _name(found: re.Match[str]) -> str:
    return (found[2] or found[3] or "").rpartition(":alarm:")[2]
