"""The token that a client shows to `cloudops serve`."""

import hashlib
import os
import re
import tempfile
import time
from pathlib import Path

import httpx

from orchestrator.errors import Refused, Unavailable
from providers.http import async_client
from runner.auth_settings import origin_of

NOT_SIGNED_IN = "NOT_SIGNED_IN"
# GitHub's tokens last a few minutes, and a deploy lasts longer.
JOB_TOKEN_SECONDS = 60


def server_url(text: str) -> str:
    try:
        return origin_of(text)
    except ValueError as error:
        raise Refused("BAD_SETTINGS", f"CLOUDOPS_URL {error}.") from None


def configured_url() -> str:
    if not (url := os.environ.get("CLOUDOPS_URL", "").strip()):
        raise Refused("USAGE", "Set CLOUDOPS_URL to the address of `cloudops serve`, as in https://deploy.example.com.")
    return server_url(url)


class BearerToken:
    """Takes CLOUDOPS_TOKEN, or else a GitHub Actions job's own token, or else what `cloudops login` saved."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self._url = url
        self._given = token or os.environ.get("CLOUDOPS_TOKEN", "").strip()
        self._job_token = ""
        self._job_token_expires = 0.0

    async def token(self, timeout: httpx.Timeout) -> str | None:
        if self._given:
            token = self._given
        elif "ACTIONS_ID_TOKEN_REQUEST_URL" in os.environ:
            token = await self._from_github(timeout)
        else:
            token = saved_token(self._url)
        if not re.fullmatch(r"[ -~]*", token):
            # An HTTP library's own complaint would quote the token.
            raise Refused(NOT_SIGNED_IN, "The token has characters that no token has. Check CLOUDOPS_TOKEN.")
        return token or None

    async def _from_github(self, timeout: httpx.Timeout) -> str:
        if time.monotonic() >= self._job_token_expires:
            url = httpx.URL(os.environ["ACTIONS_ID_TOKEN_REQUEST_URL"]).copy_merge_params({"audience": self._url})
            headers = {"Authorization": f"Bearer {os.environ.get('ACTIONS_ID_TOKEN_REQUEST_TOKEN', 'none')}"}
            try:
                async with async_client(timeout) as http:
                    self._job_token = str((await http.get(url, headers=headers)).raise_for_status().json()["value"])
            except (httpx.HTTPError, ValueError, KeyError) as error:
                message = f"GitHub gave this job no token ({type(error).__name__}). Try again."
                raise Unavailable("NO_JOB_TOKEN", message) from None
            self._job_token_expires = time.monotonic() + JOB_TOKEN_SECONDS
        return self._job_token


def token_file(url: str) -> Path:
    """One file for each server, so that no server is sent another's token."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "cloudops"
    return folder / f"token-{hashlib.sha256(url.encode()).hexdigest()[:16]}"


def saved_token(url: str) -> str:
    try:
        return token_file(url).read_text(errors="replace").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Refused("BAD_SETTINGS", f"Cannot read {token_file(url)}: {error.strerror}.") from None


def save_token(url: str, token: str) -> None:
    """Replaces the file whole, with one that only its owner can read."""
    file = token_file(url)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as new:
            new.write(token)
        os.replace(new.name, file)
    except OSError as error:
        raise Refused("BAD_SETTINGS", f"Cannot write {file}: {error.strerror}. Set XDG_CONFIG_HOME.") from None


def forget_token(url: str) -> bool:
    """Says whether there was one."""
    try:
        token_file(url).unlink()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise Refused("BAD_SETTINGS", f"Cannot delete {token_file(url)}: {error.strerror}.") from None
    return True
