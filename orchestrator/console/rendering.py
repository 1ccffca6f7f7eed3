"""Fills in the templates. Everything is escaped, and control and direction characters are spelt out."""

import hashlib
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from orchestrator.history.entries import unshipped_image

STATIC = Path(__file__).with_name("static")


def link(path: str, **query: object) -> str:
    """Ids and names go in the query string, where a slash or a dot in them means nothing."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


@cache
def static(name: str) -> str:
    """The address changes with the file, so a browser can keep it for good."""
    return link(f"/static/{name}", v=hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10])


def when(moment: datetime | None, style: str = "clock") -> Markup:
    """The script rewrites it in the viewer's own time zone: as a `clock` time, or as how long `ago`."""
    if moment is None:
        return Markup()
    utc = moment.astimezone(UTC)
    tag = Markup('<time datetime="{}" data-style="{}">{}</time>')
    return tag.format(utc.isoformat(timespec="seconds"), style, f"{utc:%Y-%m-%d %H:%M} UTC")


def length(span: timedelta) -> str:
    minutes, seconds = divmod(max(0, round(span.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def _visible(value: Any) -> Any:
    if value is None:
        return ""
    if not isinstance(value, str) or value.isprintable():
        return value
    text = "".join(char if char.isprintable() or char.isspace() else ascii(char)[1:-1] for char in value)
    return Markup(text) if isinstance(value, Markup) else text


def _with_code(text: str) -> Markup:
    """Messages put commands between backticks."""
    parts = str(text).split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"link": link, "static": static}
templates.filters |= {
    "when": when,
    "length_of": length,
    "number": number,
    "prose": _with_code,
    "unshipped_image": unshipped_image,
}


def render(request: Request, template: str, status: int = 200, /, **context: Any) -> Response:
    defaults: dict[str, Any] = {"caller": None, "gaps": {}, "every": None, "no_worker": False, "waiting_count": 0}
    here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    context = defaults | {"path": request.url.path, "here": here, "now": datetime.now(UTC)} | context
    return HTMLResponse(templates.get_template(template).render(context), status)


def message_page(request: Request, heading: str, text: str, code: str | None = None, status: int = 200) -> Response:
    """For someone who is not signed in."""
    return render(request, "message.html", status, heading=heading, text=text, code=code)
