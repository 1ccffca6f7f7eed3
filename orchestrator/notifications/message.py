"""What is sent, and in what form."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from pydantic import BaseModel

MAX_LINE = 1500
# The hook that takes whatever has no hook of its own.
DEFAULT_CHANNEL = ""


class EndedRun(BaseModel):
    id: str
    run_id: str


class Message(BaseModel):
    # The same on every attempt, so that a receiver can drop a repeat.
    id: str
    channel: str
    lines: list[str]
    # The console's page for it. It is linked to where the settings say how `serve` is reached.
    page: str | None = None
    # The run that it is about. Its outcome goes after the first line, once it has ended.
    about: EndedRun | None = None


class Channels(BaseModel):
    names: list[str]


def run_page(id: str) -> str:
    return f"/run?{urlencode({'id': id}, errors='replace')}"


def approval_page(key: str) -> str:
    return f"/approval?{urlencode({'key': key})}"


def tidy(lines: Iterable[str]) -> list[str]:
    """Puts users' text on one line and shortens it, so that it cannot forge a line or make a message too long."""
    printable = ("".join(each if each.isprintable() else " " for each in line[: MAX_LINE + 1]) for line in lines)
    return [line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}…" for line in printable if line.strip()]


def slack_body(message: Message, console: str | None = None) -> dict[str, Any]:
    link = [console + message.page] if console and message.page else []
    text = "\n".join([*message.lines, *link]).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {"text": text, "mrkdwn": False, "unfurl_links": False}
