"""Decides where a webhook may go. It opens no connection."""

import re
from collections.abc import Iterable

import httpx

from providers.outcomes import INVALID_INPUT, OperationFailed
from runner.settings import Pipelines, Secret

REFUSED = "HOST_NOT_ALLOWED"
DEFAULT_PORTS = {"http": 80, "https": 443}


def parsed(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Parses a URL with the HTTP client's own parser, so that the host that is checked is the one that is called."""
    try:
        url = base.join(text.strip()) if base else httpx.URL(text.strip())
        valid = url.scheme in DEFAULT_PORTS and bool(url.host) and 0 < (url.port or 1) < 65536
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise OperationFailed(INVALID_INPUT, "The URL should be http:// or https://, then a host.", "url")
    if url.userinfo:
        raise OperationFailed(INVALID_INPUT, "Take the user and password out of the URL, and use secretHeaders.", "url")
    return url


def host_of(url: httpx.URL) -> str:
    """The URL's host, as the settings name it. The rest of a URL may be secret, so messages give only this."""
    return url.netloc.decode().lower()


def is_among(url: httpx.URL, patterns: Iterable[str]) -> bool:
    """A pattern is host, *.domain, host:port or host:*. With no port, it means the scheme's own."""
    host = host_of(url.copy_with(port=None))
    # Other software reads a backslash as the end of the host, so such a name is never inside a domain.
    if not re.fullmatch(r"[a-z0-9._-]+|\[[0-9a-f:.]+\]", host):
        return False
    for pattern in map(str.lower, patterns):
        name, colon, port = pattern.rpartition(":")
        if not colon or port.endswith("]"):
            name, port = pattern, str(DEFAULT_PORTS[url.scheme])
        same_host = host == name or (name.startswith("*.") and host.endswith(name[1:]))
        if same_host and port in ("*", str(url.port or DEFAULT_PORTS[url.scheme])):
            return True
    return False


def require_allowed(url: httpx.URL, patterns: Iterable[str]) -> None:
    if not is_among(url, patterns):
        message = f"Webhooks may not go to {host_of(url)}. Add it to pipelines.webhook_hosts in the worker's settings."
        raise OperationFailed(REFUSED, message, "url")


def secret_for(settings: Pipelines, name: str, url: httpx.URL) -> Secret:
    if (secret := settings.secrets.get(name)) is None:
        message = f"There is no secret {name!r} under pipelines.secrets in the worker's settings."
        raise OperationFailed("SECRET_MISSING", message, "secretHeaders")
    if not is_among(url, secret.hosts):
        message = f"The secret {name!r} may not go to {host_of(url)}, only to {', '.join(secret.hosts)}."
        raise OperationFailed(REFUSED, message, "secretHeaders")
    return secret
