"""Puts values such as a group's name into a query, so that each stays one value whatever it holds."""

import re
from collections.abc import Callable, Mapping

from providers.outcomes import INVALID_INPUT, OperationFailed

# $name, ${name}, and Kayenta's $\{name}. $$ is a dollar sign.
_VARIABLE = re.compile(r"\$(?:\$|\\?\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))")
# A comment, a string with the regular expression operator that may come before it, or a variable.
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)|(?P<regex>[=!]~\s*)?(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)|"""
    + _VARIABLE.pattern
)
_BARE_VALUE = re.compile(r"[A-Za-z0-9_:.]+")


def fill_text(template: str, variables: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    """Replaces each variable. An unknown one is refused, since it would match nothing and so guard nothing."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        if name and name not in variables:
            known = ", ".join(f"${each}" for each in variables)
            raise OperationFailed(INVALID_INPUT, f"${name} has no value here. Use {known}, or $$ for a dollar sign.")
        return escape(variables[name]) if name else "$"

    return _VARIABLE.sub(value, template)


def fill_query(template: str, variables: Mapping[str, str]) -> str:
    """Replaces each variable in PromQL, escaped for the string or the regular expression that it stands in."""

    def token(found: re.Match[str]) -> str:
        if found["comment"]:
            return found[0]
        if not found["string"]:
            return fill_text(found[0], variables, _bare)
        quote = found["string"][0]
        return fill_text(found[0], variables, lambda value: _in_string(value, quote, bool(found["regex"])))

    return _TOKEN.sub(token, template)


def _bare(value: str) -> str:
    if not _BARE_VALUE.fullmatch(value):
        raise OperationFailed(INVALID_INPUT, f"{value!r} can go into a query only between quotes.")
    return value


def _in_string(value: str, quote: str, regex: bool) -> str:
    if regex:
        value = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value)
    if quote != "`":
        return value.replace("\\", "\\\\").replace(quote, f"\\{quote}").replace("\n", "\\n")
    if quote in value:
        raise OperationFailed(INVALID_INPUT, f"{value!r} cannot go between backticks. Use double quotes.")
    return value
