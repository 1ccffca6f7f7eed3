"""Makes every HTTP client of ours, so that certificates, proxies and timeouts are settled in one place."""

import ssl
from functools import cache
from pathlib import Path
from typing import Any

import httpx

Timeout = float | httpx.Timeout | None


def async_client(
    timeout: Timeout, *, tls: ssl.SSLContext | None = None, proxies: bool = True, **options: Any
) -> httpx.AsyncClient:
    """It follows no redirect. With `proxies`, it heeds HTTPS_PROXY and its kin."""
    return httpx.AsyncClient(timeout=timeout, verify=tls or _public_authorities(), trust_env=proxies, **options)


def client(timeout: Timeout, *, tls: ssl.SSLContext | None = None) -> httpx.Client:
    return httpx.Client(timeout=timeout, verify=tls or _public_authorities())


def private_tls(ca_file: Path | None, certificate: Path | None = None) -> ssl.SSLContext:
    """For a team's own server: it trusts that file, or else the system's authorities. Raises `OSError`."""
    context = ssl.create_default_context(cafile=ca_file)
    if certificate:
        context.load_cert_chain(certificate)
    return context


@cache
def _public_authorities() -> ssl.SSLContext:
    """Loading their certificates takes longer than most calls."""
    return httpx.create_ssl_context()
