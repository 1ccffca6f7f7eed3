"""Lengths and points of time, as flags take them."""

import re
from datetime import UTC, date, datetime, time, timedelta

from orchestrator.errors import Refused
from providers.durations import parse_duration

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}
MAX_DAYS = 100 * 366


def duration(flag: str, text: str) -> timedelta:
    """A duration as anywhere else, or in weeks, or in several units: 90, 1.5h, 2w, 1h30m."""
    if re.fullmatch(r"([0-9]{1,4}[smhdw]){1,5}", text):
        seconds: float = sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", text))
    else:
        try:
            seconds = parse_duration(text)
        except ValueError:
            raise Refused("USAGE", f"{flag} takes a time such as 30m, 12h or 2d, not {text!r}.") from None
    return timedelta(seconds=min(seconds, MAX_DAYS * UNITS["d"]))


def point_in_time(flag: str, text: str, *, end_of_day: bool = False) -> datetime:
    """A date, a date and time, or a duration before now. Without an offset, it is in this machine's time zone."""
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return datetime.combine(date.fromisoformat(text) + timedelta(days=end_of_day), time()).astimezone(UTC)
        if re.match(r"\d{4}-", text):
            return datetime.fromisoformat(text).astimezone(UTC)
        # A bare number is more likely a year than a count of seconds.
        if not text.strip().isdigit():
            return datetime.now(UTC) - duration(flag, text)
    except (ValueError, OverflowError, Refused):
        pass
    raise Refused("USAGE", f"{flag} takes 2026-07-01, 2026-07-01T09:30 or a time ago such as 90d, not {text!r}.")
