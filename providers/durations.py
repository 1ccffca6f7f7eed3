"""Lengths of time as people write them: seconds, or a number with s, m, h or d."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
MAX_DURATION_SECONDS = 30 * UNIT_SECONDS["d"]

_DURATION = re.compile(r"([0-9]{1,10}(?:\.[0-9]{1,9})?) ?([smhd]?)")


def parse_duration(text: str) -> float:
    """Returns the seconds in `90`, `15m` or `1.5h`. Anything else is a ValueError that says what would do."""
    if found := _DURATION.fullmatch(text.strip()):
        return float(found[1]) * UNIT_SECONDS[found[2] or "s"]
    raise ValueError("should be seconds, or a number with s, m, h or d, such as 15m")


def format_duration(seconds: float) -> str:
    """Writes the time in its two largest units, such as `1h 30m`."""
    left, parts = round(seconds), []
    for unit, size in UNIT_SECONDS.items():
        count, left = divmod(left, size)
        parts += [f"{count}{unit}"] if count else []
    return " ".join(parts[:2]) or "0s"


def _in_seconds(value: Any) -> Any:
    return parse_duration(str(value)) if isinstance(value, str | bool) else value


# A model's field, held in seconds. It is at most 30 days.
Duration = Annotated[
    float,
    Field(ge=0, le=MAX_DURATION_SECONDS, allow_inf_nan=False),
    BeforeValidator(_in_seconds, json_schema_input_type=float | str),
]
