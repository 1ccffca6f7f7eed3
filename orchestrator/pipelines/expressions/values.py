"""Conversions and operators, on JSON values."""

import json
import math
import operator
import re
from typing import Any

from orchestrator.pipelines.expressions.budget import spend_on
from orchestrator.pipelines.expressions.syntax import ExpressionError

MAX_TEXT = 256 * 1024
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
WORDS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}


def kind(value: Any) -> str:
    return KINDS.get(type(value), "null")


def as_text(value: Any) -> str:
    if value is None:
        raise ExpressionError("it is null. Give a default with ?:")
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    size = spend_on(value)
    within_limit(size.items + size.characters)
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    within_limit(len(text))
    return text


def within_limit(size: int) -> int:
    if size > MAX_TEXT:
        raise ExpressionError(f"its value is over {MAX_TEXT // 1024} KiB")
    return size


def as_boolean(value: Any) -> bool:
    if not isinstance(read := as_literal(value), bool):
        raise ExpressionError(f"it needs true or false, not {kind(value)}")
    return read


def as_number(value: Any) -> int | float:
    read = as_literal(value)
    if kind(read) != "a number":
        raise ExpressionError(f"it needs a number, not {kind(value)}")
    return read  # type: ignore[no-any-return]


def as_integer(value: Any) -> int:
    number = as_number(value)
    if number != int(number):
        raise ExpressionError("it needs a whole number")
    return int(number)


def as_literal(value: Any) -> Any:
    """Text that spells a number or a boolean becomes one."""
    text = value.strip().lower() if isinstance(value, str) else ""
    if re.fullmatch(r"[+-]?[0-9]{1,18}(\.[0-9]{1,18})?", text):
        return float(text) if "." in text else int(text)
    return {"true": True, "false": False}.get(text, value)


def equal(left: Any, right: Any) -> bool:
    if kind(left) == kind(right):
        return as_json(left) == as_json(right) or left == right
    # SpEL says that '3' is not 3, which silently turns off a stage that tests a parameter.
    if kind(as_literal(left)) == kind(as_literal(right)) and as_literal(left) == as_literal(right):
        raise ExpressionError(f"it compares {kind(left)} with {kind(right)}. Convert one with #toInt or #toBoolean")
    return False


def apply(symbol: str, left: Any, right: Any) -> Any:
    symbol = WORDS.get(symbol.lower(), symbol)
    if symbol in ("==", "!="):
        return equal(left, right) == (symbol == "==")
    if symbol == "+" and str in (type(left), type(right)):
        return as_text(left) + as_text(right)
    kinds = {kind(left), kind(right)}
    if symbol in ORDERINGS and kinds in ({"text"}, {"a number"}):
        return ORDERINGS[symbol](left, right)
    if kinds != {"a number"}:
        raise ExpressionError(f"{symbol} cannot take {kind(left)} and {kind(right)}. #toInt makes a number of text")
    if symbol in "/%" and right == 0:
        raise ExpressionError("it divides by zero")
    result = _arithmetic(symbol, left, right)
    if not abs(result) < 2**63:
        raise ExpressionError("the number is too large")
    return result


def _arithmetic(symbol: str, left: Any, right: Any) -> Any:
    if symbol in "+-*":
        return {"+": operator.add, "-": operator.sub, "*": operator.mul}[symbol](left, right)
    if float in (type(left), type(right)):
        return left / right if symbol == "/" else math.fmod(left, right)
    # Java rounds towards zero.
    quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return quotient if symbol == "/" else left - quotient * right
