"""How big a request may be."""

import json
from typing import Any

MAX_REQUEST_BYTES = 256 * 1024
# For Clouddriver: all that `cloudops serve` takes in a body, with the caller's headers.
MAX_FORWARDED_BYTES = 1152 * 1024
MAX_DEPTH = 32


def excess(document: Any, max_bytes: int = MAX_REQUEST_BYTES) -> str | None:
    """Says which limit the document is past, as compact JSON.

    A part that appears twice counts twice, and the walk stops at the limit, so YAML aliases cannot make it slow.
    """
    size = 0
    unvisited = [(document, 1)]
    while unvisited:
        value, depth = unvisited.pop()
        if isinstance(value, dict | list):
            if depth > MAX_DEPTH:
                return f"nested more than {MAX_DEPTH} deep"
            children = [*value, *value.values()] if isinstance(value, dict) else value
            size += 1 + max(len(children), 1)
            unvisited += [(child, depth + 1) for child in children]
        else:
            size += len(json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace"))
        if size > max_bytes:
            return f"over {max_bytes // 1024} KiB"
    return None
