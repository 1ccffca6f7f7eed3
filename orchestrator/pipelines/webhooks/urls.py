"""Fills in a URL's expressions so that no value can leave its place."""

import re
from typing import Any
from urllib.parse import quote, unquote

from orchestrator.pipelines.expressions.evaluation import Scope, render
from orchestrator.pipelines.expressions.syntax import ExpressionError, split
from orchestrator.pipelines.expressions.values import as_text

# A value may be encoded already, as a branch's name often is.
IN_A_PATH = "%/:@!$&'()*+,;="
IN_A_QUERY_VALUE = "%/:@!$'()*,"
# Some servers decode a path before they resolve it, and Tomcat reads "..;" as "..".
DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?(?=$|[/\\;?#])")


def render_url(written: Any, scope: Scope) -> Any:
    """Evaluates a URL. An expression at its start may give any part of it, and any other is kept to its own part."""
    if not isinstance(written, str) or len(parts := split(written.strip())) == 1:
        return render(written, scope)
    url = parts[0]
    # The same with each value that is in the path left out.
    plain = url
    for source, after in zip(parts[1::2], parts[2::2], strict=True):
        value = as_text(render(f"${{{source}}}", scope))
        placed = _placed(value, url, after) if url else value
        if placed is None:
            raise ExpressionError(f"${{{source[:100]}}}: it is part of the URL's host, and its value is no host's name")
        plain += ("x" if url and placed else placed) + after
        url += placed + after
    if _dot_segments(url) > _dot_segments(plain):
        raise ExpressionError("a value would take the URL out of its path, with . or ..")
    return url


def _placed(value: str, before: str, after: str) -> str | None:
    if "?" in before or "#" in before:
        whole_pairs = before.endswith(("?", "&")) and after[:1] in ("", "&", "#")
        return quote(value, safe=IN_A_QUERY_VALUE + "&=+" * whole_pairs, errors="replace")
    in_host = before.count("/") < 3 and (before.endswith("/") or not value.startswith("/"))
    if in_host:
        return value if re.fullmatch(r"[\w.:\[\]-]*", value) else None
    return quote(value, safe=IN_A_PATH, errors="replace")


def _dot_segments(url: str) -> int:
    return len(DOT_SEGMENT.findall(unquote(unquote(url.partition("?")[0]))))
