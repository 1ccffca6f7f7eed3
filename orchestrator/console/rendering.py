"""Fills in the templates. Everything is escaped, and control and direction characters are spelt out."""

import hashlib
import operator
import re
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from orchestrator.console import wording
from orchestrator.history.entries import unshipped_image

STATIC = Path(__file__).with_name("static")
UTC_TIME = re.compile(r"(?:([0-9]{4}-[0-9]{2}-[0-9]{2}) )?([0-9]{2}:[0-9]{2}(?::[0-9]{2})?) UTC")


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
    """Exact enough for a limit such as 99.95."""
    return "" if value is None else f"{value:,.0f}" if 100_000 <= abs(value) < 1e15 else f"{value:,.6g}"


def short_number(value: float) -> str:
    """At most six characters or so, for an axis."""
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e15 or (size > 1e3 and size <= abs(value) < 1e15):
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}" if abs(value) >= 1 else f"{value:.2g}"


def _visible(value: Any) -> Any:
    if value is None:
        return ""
    if not isinstance(value, str) or value.isprintable():
        return value
    text = "".join(char if char.isprintable() or char.isspace() else ascii(char)[1:-1] for char in value)
    return Markup(text) if isinstance(value, Markup) else text


def _prose(text: str) -> Markup:
    """Messages put commands between backticks, and give times in UTC."""
    parts = str(text).split("`")
    if len(parts) % 2 == 0:
        return _with_times(text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if n % 2 else _with_times(part) for n, part in enumerate(parts)
    )


def _with_times(text: str) -> Markup:
    now = datetime.now(UTC)

    def local(found: re.Match[str]) -> str:
        try:
            moment = datetime.fromisoformat(f"{found[1] or now.date()}T{found[2]}Z")
        except ValueError:
            return found[0]
        # A time with no date is the nearest such time.
        days = timedelta(days=0 if found[1] else round((now - moment) / timedelta(days=1)))
        return when(moment + days, "clock" if found[1] else "seconds")

    return Markup(UTC_TIME.sub(local, str(Markup.escape(text))))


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
    "short_number": short_number,
    "prose": _prose,
    "short_digest": lambda image: image and re.sub(r"(@sha256:[0-9a-f]{12})[0-9a-f]{52}", r"\1…", image),
    "merged": operator.or_,
    "lookup_in": lambda key, mapping: mapping[key],
    "fingerprint": lambda value: hashlib.sha256(repr(value).encode()).hexdigest()[:12],
    "title_of": wording.title,
    "operation_name": wording.operation_name,
    "for_a_page": wording.for_a_page,
    "unshipped_image": unshipped_image,
}
templates.tests["numbered"] = re.compile(r"[0-9]+\. ").match


def render(request: Request, template: str, status: int = 200, /, **context: Any) -> Response:
    defaults: dict[str, Any] = {"caller": None, "gaps": {}, "every": None, "no_worker": False, "waiting_count": 0}
    here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    context = defaults | {"path": request.url.path, "here": here, "now": datetime.now(UTC)} | context
    return HTMLResponse(templates.get_template(template).render(context), status)


def message_page(request: Request, heading: str, text: str, code: str | None = None, status: int = 200) -> Response:
    """For someone who is not signed in."""
    return render(request, "message.html", status, heading=heading, text=text, code=code, again=False)
